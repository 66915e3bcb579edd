# libplait, shared and static, and an example of its use.
include(GNUInstallDirs)

add_library(plait_shared SHARED $<TARGET_OBJECTS:plait_core>)
add_library(plait_static STATIC ${CMAKE_BINARY_DIR}/plait_whole.o)
set_target_properties(plait_shared plait_static PROPERTIES OUTPUT_NAME plait LINKER_LANGUAGE C)
set_target_properties(plait_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME plait)
set(library_exports ${PROJECT_SOURCE_DIR}/src/api/exports.map)
target_link_options(plait_shared PRIVATE LINKER:--version-script=${library_exports}
                                         LINKER:-Bsymbolic-functions)
set_target_properties(plait_shared PROPERTIES LINK_DEPENDS ${library_exports})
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

if(PLAIT_TESTS)
  enable_testing()
  add_executable(schedule_example examples/schedule.c)
  target_link_libraries(schedule_example PRIVATE plait_shared)
  add_test(NAME schedule_example COMMAND schedule_example)
  set_tests_properties(schedule_example PROPERTIES
                       PASS_REGULAR_EXPRESSION "for task 2:.*row norms: 10 30\n$"
                       ENVIRONMENT PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache)
endif()
