# The `plait` command. Only it reads and writes .npz archives, so only it needs minizip.
# The wheel carries its own copy; any machine that runs Python has zlib.
if(SKBUILD)
  find_library(MINIZIP_LIBRARY libminizip.a)
endif()
find_library(MINIZIP_LIBRARY minizip)
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h)
find_package(ZLIB)
require_found(MINIZIP_LIBRARY minizip libminizip-dev)
require_found(MINIZIP_INCLUDE_DIR "minizip's headers" libminizip-dev)
require_found(ZLIB_FOUND zlib zlib1g-dev)

file(GLOB cli_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/*.c)
add_executable(plait_cli ${cli_sources})
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait)
target_include_directories(plait_cli PRIVATE ${MINIZIP_INCLUDE_DIR})
target_link_libraries(plait_cli PRIVATE plait_core ${MINIZIP_LIBRARY} ZLIB::ZLIB)
