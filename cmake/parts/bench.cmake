# The sweep of matrix products that `make bench-matmul` runs.
file(GLOB bench_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/*.c)
add_executable(matmul_sweep ${bench_sources})
target_link_libraries(matmul_sweep PRIVATE plait_core)
if(NOT PLAIT_TESTS)
  set_target_properties(matmul_sweep PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
