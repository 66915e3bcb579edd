# What the wheel holds beside python/plait.
install(TARGETS plait_pjrt LIBRARY DESTINATION plait)
install(TARGETS plait_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})

# xxHash is compiled in, and its licence, which opens its header, must go along.
file(READ ${XXHASH_INCLUDE_DIR}/xxhash.h header LIMIT 4096)
string(FIND "${header}" "*/" length)
string(SUBSTRING "${header}" 0 ${length} licence)
file(WRITE ${CMAKE_BINARY_DIR}/xxHash.txt "${licence}*/\n")
install(FILES ${CMAKE_BINARY_DIR}/xxHash.txt DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
