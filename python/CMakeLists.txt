# ringtap._native. It links the shared library, so that C++ extensions in the process have the same runtime.
if(RINGTAP_STATIC)
  message(FATAL_ERROR "ringtap's Python module needs the shared library: leave RINGTAP_STATIC off")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# STABLE_ABI takes effect only with that last component, which the setting wheel.py-api=cp312 asks for.
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ringtap
  native/event_builder.cpp
  native/events.cpp
  native/files.cpp
  native/gc.cpp
  native/host_tensors.cpp
  native/module.cpp
  native/monitor.cpp
  native/options.cpp
  native/sending.cpp
  native/span.cpp
  native/span_types.cpp
  native/tags.cpp
  native/threads.cpp
  native/values.cpp
  native/watch.cpp
  native/whereabouts.cpp)
ringtap_configure(_native)
target_compile_definitions(_native PRIVATE RINGTAP_VERSION="${PROJECT_VERSION}")
target_include_directories(_native PRIVATE ../backends ../sdk)
target_link_libraries(_native PRIVATE ringtap::ringtap ${CMAKE_DL_LIBS})
set_target_properties(_native PROPERTIES UNITY_BUILD ${RINGTAP_UNITY} UNITY_BUILD_BATCH_SIZE 0
                      INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
install(TARGETS _native DESTINATION .)
