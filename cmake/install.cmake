# What `make install` leaves. No file names the prefix, so it may be chosen late, or moved.
include(CMakePackageConfigHelpers)

add_custom_target(installed)
add_dependencies(installed plait_shared plait_static plait_pjrt plait_cli)

install(TARGETS plait_shared plait_static EXPORT plait)
install(TARGETS plait_pjrt plait_cli)
install(DIRECTORY include/ TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(EXPORT plait NAMESPACE plait:: FILE plait-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_BINARY_DIR}/plait-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(WRITE ${CMAKE_BINARY_DIR}/plait.pc
     "libdir=\${pcfiledir}/..\n"
     "includedir=\${libdir}/${headers_from_libraries}\n\n"
     "Name: plait\n"
     "Description: A fusing tensor compiler and runtime for StableHLO\n"
     "Version: ${PROJECT_VERSION}\n"
     "Cflags: -I\${includedir}\n"
     "Libs: -L\${libdir} -lplait\n"
     "Libs.private: -pthread -ldl -lm\n")
install(FILES ${CMAKE_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
