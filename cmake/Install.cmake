# The installed package: headers, library, command, and files for find_package and pkg-config.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  # A wheel holds no links, and a copy of the library would be a second runtime. The linker follows this.
  install(TARGETS ringtap EXPORT ringtap-targets LIBRARY NAMELINK_SKIP)
  file(GENERATE OUTPUT link/libringtap.so CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:ringtap>)\n")
  install(FILES "${PROJECT_BINARY_DIR}/link/libringtap.so" TYPE LIB)
else()
  install(TARGETS ringtap EXPORT ringtap-targets)
endif()
install(DIRECTORY sdk/include/ backends/include/ TYPE INCLUDE)
install(FILES LICENSE THIRD_PARTY_NOTICES.md DESTINATION "${CMAKE_INSTALL_DOCDIR}")
if(RINGTAP_NETWORK AND NOT RINGTAP_STATIC)
  install(TARGETS ringtap_net DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
if(TARGET ringtap_command)
  file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(ringtap_command PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")  # for ringtap_net
  install(TARGETS ringtap_command)
  # The command must start where FTXUI is not installed, so a shared one goes with it.
  if(ftxui_FOUND)
    get_target_property(type ftxui::component TYPE)
    if(type STREQUAL "SHARED_LIBRARY")
      install(IMPORTED_RUNTIME_ARTIFACTS ftxui::component ftxui::dom ftxui::screen
              LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/ringtap")
      set_property(TARGET ringtap_command APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}/ringtap")
    endif()
  endif()
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ringtap")
install(EXPORT ringtap-targets NAMESPACE ringtap:: DESTINATION "${package_dir}")
# Source written for one release builds with every later one.
write_basic_package_version_file(ringtap-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/ringtap-config.cmake.in ringtap-config.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ringtap-config.cmake" "${PROJECT_BINARY_DIR}/ringtap-config-version.cmake"
        DESTINATION "${package_dir}")

# Relative to the file itself, so that `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
if(RINGTAP_STATIC)
  set(pc_static_libraries "${RINGTAP_ZSTD_FLAG} ${RINGTAP_ZLIB_FLAG} -ldl")
  if(RINGTAP_NETWORK)
    string(APPEND pc_static_libraries " -lcurl")
  endif()
endif()
configure_file(cmake/ringtap.pc.in ringtap.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ringtap.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
