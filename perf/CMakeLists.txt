function(ringtap_add_benchmark name)
  add_executable(${name} ${ARGN})
  ringtap_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  target_link_libraries(${name} PRIVATE benchmark::benchmark)
endfunction()

# These two use the library as a program does.
ringtap_add_benchmark(bench_emit emit.cpp)
target_link_libraries(bench_emit PRIVATE ringtap::ringtap)

ringtap_add_benchmark(bench_throughput throughput.cpp)
target_link_libraries(bench_throughput PRIVATE ringtap::ringtap ringtap_dep_boost)

ringtap_add_benchmark(bench_kernels kernels.cpp)
target_link_libraries(bench_kernels PRIVATE ringtap_scalar ringtap_internal)
