# libplait, shared and static, and the examples that embed it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_library(plait_shared SHARED $<TARGET_OBJECTS:plait_core>)
add_library(plait_static STATIC ${CMAKE_BINARY_DIR}/plait_whole.o)
set_target_properties(plait_shared plait_static PROPERTIES OUTPUT_NAME plait LINKER_LANGUAGE C)
set_target_properties(plait_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME plait)
foreach(library IN ITEMS plait_shared plait_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE -pthread ${CMAKE_DL_LIBS} m)
endforeach()

# An archive ignores visibility, so names such as `map_get` would collide with the host's. The
# objects are therefore merged into one, in which only the public names stay global.
add_custom_command(
  OUTPUT ${CMAKE_BINARY_DIR}/plait_whole.o
  COMMAND ${CMAKE_LINKER} -r -o plait_whole.o $<TARGET_OBJECTS:plait_core>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden plait_whole.o
  WORKING_DIRECTORY ${CMAKE_BINARY_DIR}
  DEPENDS plait_core $<TARGET_OBJECTS:plait_core>
  COMMAND_EXPAND_LISTS VERBATIM)

# The wheel needs none of this.
if(NOT SKBUILD)
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
  install(TARGETS plait_shared plait_static EXPORT plait)
  install(FILES include/plait.h include/plait_graph.h TYPE INCLUDE)
  install(EXPORT plait NAMESPACE plait:: FILE plait-config.cmake DESTINATION ${package_folder})
  write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${CMAKE_BINARY_DIR}/plait-config-version.cmake DESTINATION ${package_folder})

  # Paths are relative to the file, so that the prefix can be chosen when installing.
  file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(WRITE ${CMAKE_BINARY_DIR}/plait.pc
       "libdir=\${pcfiledir}/..\n"
       "includedir=\${libdir}/${headers_from_libraries}\n\n"
       "Name: plait\n"
       "Description: A fusing tensor compiler and runtime for StableHLO\n"
       "Version: ${PROJECT_VERSION}\n"
       "Cflags: -I\${includedir}\n"
       "Libs: -L\${libdir} -lplait\n"
       "Libs.private: -pthread -ldl -lm\n")
  install(FILES ${CMAKE_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
else()
  set_target_properties(plait_shared plait_static PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(PLAIT_TESTS)
  enable_testing()
  add_executable(schedule_example examples/schedule.c)
  target_link_libraries(schedule_example PRIVATE plait_shared)
  add_test(NAME schedule_example COMMAND schedule_example)
  set_tests_properties(schedule_example PROPERTIES
                       PASS_REGULAR_EXPRESSION "for task 2:.*row norms: 10 30\n$"
                       ENVIRONMENT PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache)
  foreach(kind IN ITEMS shared static)
    add_executable(embed_${kind} examples/embed.c)
    target_link_libraries(embed_${kind} PRIVATE plait_${kind})
    add_test(NAME embed_${kind} COMMAND embed_${kind})
    set_tests_properties(embed_${kind} PROPERTIES
                         PASS_REGULAR_EXPRESSION "row norms: 3 7\n$"
                         ENVIRONMENT "PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache;PLAIT_ENGINE=compiled")
    add_test(NAME exports_${kind}
             COMMAND ${CMAKE_NM} --extern-only --defined-only --format=just-symbols
                     $<TARGET_FILE:plait_${kind}>)
    # Fails on a line that starts with a letter and not with `plait_`.
    set_tests_properties(exports_${kind} PROPERTIES
                         PASS_REGULAR_EXPRESSION "plait_run"
                         FAIL_REGULAR_EXPRESSION "(^|\n)([a-oq-zA-Z]|p[^l]|pl[^a]|pla[^i])")
  endforeach()
endif()
