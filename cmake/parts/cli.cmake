# The `plait` command. Only it reads and writes .npz archives, so only it needs libzip.
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/*.c)
add_executable(plait_cli ${cli_sources})
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait)
target_include_directories(plait_cli PRIVATE ${ZIP_INCLUDE_DIR})
target_link_libraries(plait_cli PRIVATE plait_core ${ZIP_LIBRARY})

include(GNUInstallDirs)
install(TARGETS plait_cli RUNTIME)
