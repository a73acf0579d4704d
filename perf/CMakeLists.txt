# The benchmarks of ringtap's parts. Those that link ringtap::ringtap use it as a program does.
add_library(ringtap_timing INTERFACE)
target_include_directories(ringtap_timing INTERFACE "${PROJECT_SOURCE_DIR}/tools")
foreach(name c_interface exporters operators recording)
  ringtap_add_program(bench_${name} SOURCES ${name}.cpp LIBRARIES ringtap::ringtap ringtap_timing benchmark::benchmark)
endforeach()
ringtap_add_program(bench_kernels SOURCES kernels.cpp ../tests/simd/scalar.cpp
  LIBRARIES ringtap_internal ringtap_timing benchmark::benchmark)
target_include_directories(bench_kernels PRIVATE ../tests)
ringtap_add_program(bench_analysis SOURCES analysis.cpp LIBRARIES ringtap_internal ringtap_timing benchmark::benchmark)

add_subdirectory(compare)
