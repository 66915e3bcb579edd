# Always compiled, so that the harness keeps up with the parsers; only clang can link it.
add_library(fuzz_harness OBJECT parsers.c)
target_link_libraries(fuzz_harness PRIVATE plait_core)

if(CMAKE_C_COMPILER_ID MATCHES Clang AND PLAIT_SANITIZE)
  # No more than the parsers need, since instrumented code is slow to build.
  set(src ${PROJECT_SOURCE_DIR}/src)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${src}/base/*.c ${src}/ir/*.c ${src}/read/*.c
       ${src}/shard/*.c)
  add_executable(fuzz_parsers EXCLUDE_FROM_ALL parsers.c ${sources} ${src}/cli/archive.c
                 ${src}/pjrt/options.c ${src}/runtime/recipe.c ${src}/simplify/inline.c
                 ${src}/simplify/prune.c ${src}/simplify/queries.c)
  target_include_directories(fuzz_parsers PRIVATE ${src} ${XXHASH_INCLUDE_DIR}
                                                  ${MINIZIP_INCLUDE_DIR})
  target_compile_options(fuzz_parsers PRIVATE -O1 -fsanitize=fuzzer)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_parsers PRIVATE ${MINIZIP_LIBRARY} ZLIB::ZLIB m)
endif()
