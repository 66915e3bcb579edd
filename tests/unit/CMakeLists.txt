find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# An archive, so that each test links only the objects that it uses.
file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.c)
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

# The errands call the plugin's functions, so these have it inside.
foreach(name IN ITEMS endurance fork guest out_of_memory races)
  target_sources(test_${name} PRIVATE $<TARGET_OBJECTS:plait_pjrt>)
endforeach()
target_link_options(test_out_of_memory PRIVATE LINKER:--wrap=malloc,--wrap=posix_memalign,--wrap=free)

include(races.cmake)

# Open MPI leaks by design; the test counts Plait's own allocations.
foreach(name IN ITEMS test_comm test_graph_mesh)
  add_test(NAME ${name}_mpi
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun_here.sh -n 4 $<TARGET_FILE:${name}>)
  set_tests_properties(${name}_mpi PROPERTIES TIMEOUT 600
                       ENVIRONMENT "ASAN_OPTIONS=detect_leaks=0;PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache")
endforeach()

# Optimizing an instrumented kernel takes long, and can only hide a fault from the sanitizers.
if(PLAIT_SANITIZE)
  set_tests_properties(test_huge_arrays PROPERTIES DISABLED ON)
  set_tests_properties(test_random_graphs PROPERTIES ENVIRONMENT
                       PLAIT_CC=${PROJECT_SOURCE_DIR}/tests/fuzz/quick_cc.sh)
else()
  add_test(NAME test_random_graphs_opencl COMMAND test_random_graphs)
  set_tests_properties(test_random_graphs_opencl PROPERTIES ENVIRONMENT
                       "PLAIT_DEVICES=opencl;PLAIT_ISA=generic;PLAIT_RANDOM_COUNT=4")
endif()
