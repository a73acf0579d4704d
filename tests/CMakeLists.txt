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

# A build for one purpose compiles and runs only the tests that serve it.
set(RINGTAP_TEST_FOLDERS "*" CACHE STRING "The folders of tests/ to build and run")
list(TRANSFORM RINGTAP_TEST_FOLDERS APPEND /*_test.cpp OUTPUT_VARIABLE patterns)
file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${patterns} support/*.cpp simd/scalar.cpp)
list(REMOVE_ITEM unit_tests sdk/allocation_test.cpp)
ringtap_add_test_program(ringtap_tests ${unit_tests})
# One translation unit for each folder. They are in the build, where clang-tidy then looks for its settings.
configure_file(.clang-tidy .clang-tidy COPYONLY)
set_target_properties(ringtap_tests PROPERTIES UNITY_BUILD ${RINGTAP_UNITY} UNITY_BUILD_MODE GROUP)
foreach(file IN LISTS unit_tests)
  cmake_path(GET file PARENT_PATH folder)
  set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_source_files_properties(simd/scalar.cpp PROPERTIES UNITY_GROUP scalar)
target_link_libraries(ringtap_tests PRIVATE ringtap_internal rapidcheck)
target_link_options(ringtap_tests PRIVATE "LINKER:--wrap=pwrite")  # for test::FaultyDisk
target_compile_definitions(ringtap_tests PRIVATE RINGTAP_IS_SANITIZED=$<BOOL:${is_sanitized}>)

# Again with the other choices that a process makes once.
add_test(NAME WithTheSystemClock COMMAND ringtap_tests --gtest_filter=Events.*:Rings.*:Monitor.*)
set_tests_properties(WithTheSystemClock PROPERTIES ENVIRONMENT RINGTAP_CLOCK=system)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# Further arguments are its properties. `.ci/run quick` leaves out those with the label "slow".
function(ringtap_add_python_test name script)
  cmake_path(GET script PARENT_PATH folder)
  if(NOT folder IN_LIST RINGTAP_TEST_FOLDERS AND NOT RINGTAP_TEST_FOLDERS STREQUAL "*")
    return()
  endif()
  add_test(NAME ${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}" -v)
  set_property(TEST ${name} PROPERTY ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support"
    "RINGTAP_BUILD=${PROJECT_BINARY_DIR}" "RINGTAP_SOURCE=${PROJECT_SOURCE_DIR}" "CXX=${CMAKE_CXX_COMPILER}"
    "RINGTAP_FLAGS=${CMAKE_CXX_FLAGS_RELEASE}")
  if(ARGN)
    set_tests_properties(${name} PROPERTIES ${ARGN})
  endif()
endfunction()

ringtap_add_program(test_host SOURCES tools/host.cpp LIBRARIES ringtap::ringtap)
ringtap_add_python_test(Command.Analyze tools/test_analyze.py)
ringtap_add_python_test(Command.Compare tools/test_compare.py)
ringtap_add_python_test(Command.Top tools/test_top.py LABELS slow)
ringtap_add_python_test(Import.Exports import/test_exports.py)
ringtap_add_python_test(Command.Overhead tools/test_overhead.py LABELS slow)
ringtap_add_python_test(Command.Predict tools/test_predict.py)
ringtap_add_python_test(Job.Lines job/test_lines.py)
ringtap_add_python_test(Job.Replay job/test_replay.py)
ringtap_add_python_test(Command.Run tools/test_run.py)
ringtap_add_python_test(StoredData recording/test_stored_data.py)
ringtap_add_python_test(Examples examples/test_examples.py LABELS slow)

ringtap_add_program(export_host SOURCES sinks/host.cpp LIBRARIES ringtap::ringtap)
add_library(mock_nvml MODULE system/mock_nvml.cpp)
ringtap_configure(mock_nvml)
target_compile_options(mock_nvml PRIVATE -fno-sanitize=all)  # as the real one, which is C
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1 CXX_VISIBILITY_PRESET default)
ringtap_add_python_test(Render.Perfetto render/test_perfetto.py LABELS slow)
ringtap_add_python_test(Render.Report render/test_report.py LABELS slow)
ringtap_add_python_test(System.Sampler system/test_sampler.py LABELS slow)
ringtap_add_python_test(Sinks.TensorBoard sinks/test_tensorboard.py LABELS slow)
if(RINGTAP_NETWORK)
  ringtap_add_python_test(Command.Follow tools/test_follow.py LABELS slow)
  ringtap_add_python_test(Sinks.Otlp sinks/test_otlp.py LABELS slow)
  ringtap_add_python_test(Sinks.Prometheus sinks/test_prometheus.py LABELS slow)
  ringtap_add_python_test(Sinks.Scraped sinks/test_scraped.py LABELS slow)
  ringtap_add_python_test(Sinks.Webhook sinks/test_webhook.py LABELS slow)
endif()

if(RINGTAP_BUILD_SERVER)
  ringtap_add_python_test(Server examples/test_server.py LABELS slow)
endif()

# A sanitizer has its own malloc, and its library links only into programs built the same way.
if(NOT is_sanitized)
  ringtap_add_test_program(allocation_tests sdk/allocation_test.cpp)
  target_link_libraries(allocation_tests PRIVATE ringtap::ringtap GTest::gmock_main)
  ringtap_add_python_test(Package package/test_package.py LABELS slow TIMEOUT 900 COST 900)
  ringtap_add_python_test(C c/test_c.py LABELS slow)
  ringtap_add_python_test(Manual examples/test_manual.py LABELS slow)
  if(CMAKE_EXPORT_COMPILE_COMMANDS)
    ringtap_add_python_test(Rooms package/test_rooms.py)
  endif()
  ringtap_add_python_test(Model model/test_model.py LABELS slow)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(fuzz)
endif()
