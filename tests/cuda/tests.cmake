# One library doubles for all of NVIDIA's. It has each of their names in cuda_double/.
set(double_source ${CMAKE_CURRENT_LIST_DIR}/double)
set(double_folder ${CMAKE_BINARY_DIR}/cuda_double)
file(GLOB double_sources CONFIGURE_DEPENDS ${double_source}/*.c)
if(NOT has_nccl)
  list(FILTER double_sources EXCLUDE REGEX "/nccl[a-z_]*\\.c$")
endif()
add_library(cuda_double SHARED ${double_sources})
set_target_properties(cuda_double PROPERTIES C_VISIBILITY_PRESET default
                                             LIBRARY_OUTPUT_DIRECTORY ${double_folder}/library)
# The sanitizers know nothing of its fibers.
target_compile_options(cuda_double PRIVATE ${cuda_includes} -O2 -fno-sanitize=all -Wno-missing-prototypes)
target_compile_definitions(cuda_double PRIVATE SHIM_PATH="${double_source}/shim.hpp"
                                               REAL_NVRTC_PATH="${PLAIT_NVRTC}")
target_link_libraries(cuda_double PRIVATE ${PLAIT_CUBLASLT} Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_options(cuda_double PRIVATE LINKER:-Bsymbolic)

file(STRINGS ${PLAIT_CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
string(REGEX REPLACE ".* ([0-9]+)[0-9][0-9][0-9]$" "\\1" cuda_major "${cuda_version}")
file(MAKE_DIRECTORY ${double_folder}/real_compiler)
file(CREATE_LINK ${PLAIT_NVRTC} ${double_folder}/real_compiler/libnvrtc.so.${cuda_major} SYMBOLIC)
foreach(name libcuda.so.1 libnvrtc.so.${cuda_major} libcublasLt.so.${cuda_major} libnccl.so.2)
  file(CREATE_LINK ${double_folder}/library/libcuda_double.so ${double_folder}/${name} SYMBOLIC)
endforeach()

set(with_double PLAIT_CUDA_PATH=${double_folder} PLAIT_CACHE_DIR=${CMAKE_BINARY_DIR}/cache)
add_executable(test_cuda ${CMAKE_CURRENT_LIST_DIR}/test_cuda.c)
target_link_libraries(test_cuda PRIVATE plait_test_support cuda_double)
target_compile_definitions(test_cuda PRIVATE HAS_NCCL=$<BOOL:${has_nccl}>)
add_test(NAME test_cuda COMMAND test_cuda)
set_tests_properties(test_cuda PROPERTIES ENVIRONMENT "${with_double}")

# The sanitizers would learn nothing more from these, which are slow.
if(NOT PLAIT_SANITIZE)
  add_test(NAME cuda_sync_cases COMMAND test_sync_cases --on-device)
  add_test(NAME cuda_random_graphs COMMAND test_random_graphs)
  set(on_double ${with_double} PLAIT_DEVICES=cuda CUDA_DOUBLE_ALSO_REAL=1 NVIDIA_TF32_OVERRIDE=0
                PLAIT_RANDOM_COUNT=5)
  set_tests_properties(cuda_sync_cases cuda_random_graphs PROPERTIES ENVIRONMENT "${on_double}")
endif()
