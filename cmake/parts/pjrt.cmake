# The PJRT plugin. It holds its own copy of the core, and shows only plait.h, for the Python
# package. Its own calls of those functions never bind to a libplait in the same process.
file(GLOB pjrt_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/pjrt/*.c)
set(pjrt_exports ${PROJECT_SOURCE_DIR}/src/pjrt/exports.map)
add_library(plait_pjrt SHARED ${pjrt_sources})
target_link_libraries(plait_pjrt PRIVATE plait_core)
target_link_options(plait_pjrt PRIVATE LINKER:-Bsymbolic LINKER:--version-script=${pjrt_exports})
set_target_properties(plait_pjrt PROPERTIES LINK_DEPENDS ${pjrt_exports})

# The unit tests are defined after the parts.
if(PLAIT_TESTS)
  cmake_language(DEFER CALL target_link_libraries test_pjrt PRIVATE plait_pjrt)
endif()
