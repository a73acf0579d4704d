# Under AddressSanitizer the rooms that read files have libFuzzer's counters, in every program of that build.
string(REGEX MATCH "-fsanitize=address" has_asan "${CMAKE_CXX_FLAGS}")
if(has_asan)
  foreach(room import opmodel recording)
    target_compile_options(ringtap_${room} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()

set(spool_arguments -max_len=30)
set(recording_arguments -max_len=2000 "${PROJECT_SOURCE_DIR}/tests/recording/format1/run"
                        "${PROJECT_SOURCE_DIR}/tests/recording/format2/run")
set(table_arguments -max_len=400 "${CMAKE_CURRENT_SOURCE_DIR}/tables")
foreach(name recording spool table)
  ringtap_add_program(${name}_fuzzer SOURCES ${name}_fuzzer.cpp LIBRARIES ringtap_internal)
  target_include_directories(${name}_fuzzer PRIVATE ..)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  if(NOT has_asan)
    set_target_properties(${name}_fuzzer PROPERTIES EXCLUDE_FROM_ALL ON)
    continue()
  endif()
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${name}_corpus")
  add_test(NAME Fuzz.${name} COMMAND ${name}_fuzzer -seed=1 -max_total_time=15 -timeout=20 -len_control=0
           ${name}_corpus ${${name}_arguments})
endforeach()
