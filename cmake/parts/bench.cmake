# The sweep of matrix products that `make bench-matmul` runs.
add_executable(matmul_sweep bench/libraries.c bench/ours.c bench/problem.c bench/sweep.c)
target_link_libraries(matmul_sweep PRIVATE plait_core)
if(NOT PLAIT_TESTS)
  set_target_properties(matmul_sweep PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_executable(merge_bench ${PROJECT_SOURCE_DIR}/bench/merge/merge.c)
target_link_libraries(merge_bench PRIVATE plait_core)
if(NOT PLAIT_TESTS)
  set_target_properties(merge_bench PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_executable(call_bench bench/call/call.c)
target_link_libraries(call_bench PRIVATE plait_shared)
if(NOT PLAIT_TESTS)
  set_target_properties(call_bench PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
