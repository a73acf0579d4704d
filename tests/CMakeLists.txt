include(GoogleTest)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

string(REGEX MATCH "-fsanitize" is_sanitized "${CMAKE_CXX_FLAGS}")

function(ringtap_add_test_program name)
  add_executable(${name} ${ARGN})
  ringtap_configure(${name})
  target_include_directories(${name} PRIVATE .)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${name} PRIVATE -O1)  # -O2 takes much longer over test macros
  endif()
  target_link_libraries(${name} PRIVATE GTest::gmock)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.cpp support/*.cpp)
list(REMOVE_ITEM unit_tests sdk/allocation_test.cpp)
ringtap_add_test_program(ringtap_tests ${unit_tests})
target_link_libraries(ringtap_tests PRIVATE ringtap_scalar ringtap_internal rapidcheck)
target_link_options(ringtap_tests PRIVATE "LINKER:--wrap=pwrite")  # for test::FaultyDisk
target_compile_definitions(ringtap_tests PRIVATE RINGTAP_IS_SANITIZED=$<BOOL:${is_sanitized}>)

# Again with the other choices that a process makes once.
add_test(NAME WithTheSystemClock COMMAND ringtap_tests --gtest_filter=Events.*:Rings.*:Monitor.*)
set_tests_properties(WithTheSystemClock PROPERTIES ENVIRONMENT RINGTAP_CLOCK=system)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

function(ringtap_add_python_test name script)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}" -v)
  set_property(TEST ${name} PROPERTY ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support"
    "RINGTAP_BUILD=${PROJECT_BINARY_DIR}" "RINGTAP_SOURCE=${PROJECT_SOURCE_DIR}" "CXX=${CMAKE_CXX_COMPILER}"
    "RINGTAP_FLAGS=${CMAKE_CXX_FLAGS_RELEASE}")
endfunction()

ringtap_add_program(test_host SOURCES tools/host.cpp LIBRARIES ringtap::ringtap)
ringtap_add_python_test(Command.Analyze tools/test_analyze.py)
ringtap_add_python_test(Import.Exports import/test_exports.py)
ringtap_add_python_test(Command.Overhead tools/test_overhead.py)
ringtap_add_python_test(Command.Predict tools/test_predict.py)
ringtap_add_python_test(Job.Replay job/test_replay.py)
ringtap_add_python_test(Command.Run tools/test_run.py)
ringtap_add_python_test(StoredData recording/test_stored_data.py)
ringtap_add_python_test(Examples examples/test_examples.py)

ringtap_add_program(export_host SOURCES sinks/host.cpp LIBRARIES ringtap::ringtap)
add_library(mock_nvml MODULE system/mock_nvml.cpp)
ringtap_configure(mock_nvml)
target_compile_options(mock_nvml PRIVATE -fno-sanitize=all)  # as the real one, which is C
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1 CXX_VISIBILITY_PRESET default)
ringtap_add_python_test(Render.Perfetto render/test_perfetto.py)
ringtap_add_python_test(Render.Report render/test_report.py)
ringtap_add_python_test(System.Sampler system/test_sampler.py)
ringtap_add_python_test(Sinks.TensorBoard sinks/test_tensorboard.py)
if(RINGTAP_NETWORK)
  ringtap_add_python_test(Sinks.Otlp sinks/test_otlp.py)
  ringtap_add_python_test(Sinks.Prometheus sinks/test_prometheus.py)
  ringtap_add_python_test(Sinks.Webhook sinks/test_webhook.py)
endif()

if(RINGTAP_BUILD_SERVER)
  ringtap_add_python_test(Server examples/test_server.py)
endif()

# A sanitizer has its own malloc, and its library links only into programs built the same way.
if(NOT is_sanitized)
  ringtap_add_test_program(allocation_tests sdk/allocation_test.cpp)
  target_link_libraries(allocation_tests PRIVATE ringtap::ringtap GTest::gmock_main)
  ringtap_add_python_test(Package package/test_package.py)
  set_tests_properties(Package PROPERTIES TIMEOUT 900)
  ringtap_add_python_test(Model model/test_model.py)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(fuzz)
endif()
