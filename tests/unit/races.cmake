# Tests under ThreadSanitizer, which `make sanitize` runs. Only the code that threads share is built
# again for it. The compiler's passes, which touch nothing but their own arenas, come from the usual
# objects; PLAIT_SANITIZE=thread watches those too, and takes four times as long to build.
include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=thread PLAIT_HAS_THREAD_SANITIZER)
if(PLAIT_SANITIZE OR NOT PLAIT_HAS_THREAD_SANITIZER)
  return()
endif()

set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB watched_sources CONFIGURE_DEPENDS
     ${src}/api/*.c ${src}/backend/*.c ${src}/backend/cpu/*.c ${src}/base/*.c ${src}/comm/*.c
     ${src}/comm/local/*.c ${src}/matmul/cache.c ${src}/pjrt/*.c ${src}/runtime/*.c ${src}/trace/*.c
     support/*errands.c support/*_rig.c support/mock_library.c support/unit.c)
add_library(plait_unwatched STATIC $<TARGET_OBJECTS:plait_core>)
add_library(plait_watched OBJECT ${watched_sources})
target_include_directories(plait_watched PUBLIC . $<TARGET_PROPERTY:plait_core,INCLUDE_DIRECTORIES>)
target_compile_options(plait_watched PUBLIC -fsanitize=thread -O0)
target_link_libraries(plait_watched PUBLIC plait_unwatched ${CMOCKA_LIBRARY} Threads::Threads
                                           ${CMAKE_DL_LIBS} m -fsanitize=thread)
set_target_properties(plait_unwatched PROPERTIES LINKER_LANGUAGE C)
set_target_properties(plait_watched PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(name IN ITEMS races matmul_cache)
  add_executable(watched_${name} test_${name}.c)
  target_link_libraries(watched_${name} PRIVATE plait_watched)
  set_target_properties(watched_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
