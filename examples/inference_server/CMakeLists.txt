find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
find_package(onnxruntime 1.22 CONFIG REQUIRED)
# conda-forge's build keeps the headers a level below where its CMake files say.
find_path(RINGTAP_ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h REQUIRED
  HINTS "${onnxruntime_DIR}/../../../include" PATH_SUFFIXES onnxruntime onnxruntime/core/session)

# The second is the baseline of perf/server_load.py.
foreach(name inference_server inference_server_disabled)
  ringtap_add_program(${name} SOURCES main.cpp model_files.cpp routes.cpp session.cpp tensors.cpp
    LIBRARIES ringtap::ringtap onnxruntime::onnxruntime PkgConfig::httplib ringtap_dep_cli11 ringtap_dep_json)
  target_include_directories(${name} SYSTEM PRIVATE "${RINGTAP_ONNXRUNTIME_INCLUDE_DIR}")
  # The runtime may bring a newer C++ library than the linker's, and finds it when it is loaded.
  target_link_options(${name} PRIVATE "LINKER:--allow-shlib-undefined")
endforeach()
set_target_properties(inference_server_disabled PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(inference_server_disabled PRIVATE -DRINGTAP_DISABLE)
