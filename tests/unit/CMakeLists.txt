find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# An archive, so that each test links only the objects that it uses.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(plait_test_support STATIC ${support_sources})
target_include_directories(plait_test_support PUBLIC .)
target_link_libraries(plait_test_support PUBLIC plait_core ${CMOCKA_LIBRARY})

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE plait_test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache)
endforeach()
