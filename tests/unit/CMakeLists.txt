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

# Open MPI leaks by design; the test counts Plait's own allocations.
foreach(name IN ITEMS test_comm test_graph_mesh)
  add_test(NAME ${name}_mpi
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun_here.sh -n 4 $<TARGET_FILE:${name}>)
  set_tests_properties(${name}_mpi PROPERTIES TIMEOUT 600
                       ENVIRONMENT "ASAN_OPTIONS=detect_leaks=0;PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache")
endforeach()

# For ThreadSanitizer, which would otherwise need one more build of the whole library.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB cache_sources CONFIGURE_DEPENDS ${src}/base/*.c ${src}/matmul/*blocking*.c)
add_executable(matmul_cache_alone EXCLUDE_FROM_ALL test_matmul_cache.c support/mock_library.c
               ${cache_sources} ${src}/ir/type.c ${src}/matmul/cache.c ${src}/matmul/descriptor.c
               ${src}/matmul/plan.c)
target_include_directories(matmul_cache_alone PRIVATE . ${src} ${XXHASH_INCLUDE_DIR})
target_link_libraries(matmul_cache_alone PRIVATE Threads::Threads m ${CMOCKA_LIBRARY})
set_target_properties(matmul_cache_alone PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_test(NAME test_random_graphs_opencl COMMAND test_random_graphs)
set_tests_properties(test_random_graphs_opencl PROPERTIES ENVIRONMENT
  "PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache;PLAIT_DEVICES=opencl;PLAIT_ISA=generic;PLAIT_RANDOM_COUNT=2")
