# The C that kernels are built from (see src/emit/helpers.h). The emitter holds all of it as text,
# and the library compiles the math functions too.
set(helpers_folder ${CMAKE_BINARY_DIR}/helpers)
target_include_directories(plait_core PRIVATE ${helpers_folder})

# Leaves an unchanged file alone, so that nothing is rebuilt.
function(write_helper_file name content)
  file(WRITE ${helpers_folder}/${name}.new "${content}")
  configure_file(${helpers_folder}/${name}.new ${helpers_folder}/${name} COPYONLY)
endfunction()

file(GLOB helper_sources CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/src/math/*.inc ${PROJECT_SOURCE_DIR}/src/emit/*/*.inc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${helper_sources})

set(helper_texts "")
foreach(source IN LISTS helper_sources)
  get_filename_component(name ${source} NAME_WE)
  file(READ ${source} text)

  if(source MATCHES "/src/math/[^/]*$")
    set(instances "")
    file(RELATIVE_PATH origin ${CMAKE_BINARY_DIR} ${source}) # so that ccache serves any checkout
    foreach(width 32 64)
      string(REGEX REPLACE "([fiu])W" "\\1${width}" instance "${text}")
      string(REPLACE WIDTH ${width} instance "${instance}")
      string(APPEND instances "#line 1 \"${origin}\"\n${instance}")
    endforeach()
    write_helper_file(instances/${name}.inc "${instances}")
  endif()

  string(REPLACE "\\" "\\\\" text "${text}")
  string(REPLACE "\"" "\\\"" text "${text}")
  string(REPLACE "\n" "\\n\"\n\"" text "${text}")
  string(APPEND helper_texts "static const char ${name}_text[] =\n\"${text}\";\n")
endforeach()
write_helper_file(helper_texts.inc "${helper_texts}")

if(PLAIT_TESTS)
  add_executable(sweep_math tools/sweep_math.c tools/sweep_reference.c)
  target_link_libraries(sweep_math PRIVATE plait_test_support)
  # A sweep takes minutes only if its loops vectorize. None of these flags changes a result.
  target_compile_options(sweep_math PRIVATE -O3 -fno-math-errno -fno-trapping-math)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT CMAKE_CROSSCOMPILING)
    target_compile_options(sweep_math PRIVATE -march=native)
  endif()
  add_test(NAME sample_math COMMAND sweep_math sample 8192)
  set_tests_properties(sample_math PROPERTIES ENVIRONMENT PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache)
endif()
