# The installed package: headers, library, command, and files for find_package and pkg-config.
include(CMakePackageConfigHelpers)

install(TARGETS ringtap EXPORT ringtap-targets)
install(DIRECTORY sdk/include/ backends/include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}")
if(TARGET ringtap_command)
  install(TARGETS ringtap_command)
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ringtap")
install(EXPORT ringtap-targets NAMESPACE ringtap:: DESTINATION "${package_dir}")
# Source written for one release builds with every later one.
write_basic_package_version_file(ringtap-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ringtap-config.cmake "${PROJECT_BINARY_DIR}/ringtap-config-version.cmake"
        DESTINATION "${package_dir}")

# Relative to the file itself, so that `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
if(RINGTAP_STATIC)
  set(pc_static_libraries ${RINGTAP_ZSTD_FLAG})
endif()
configure_file(cmake/ringtap.pc.in ringtap.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ringtap.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
