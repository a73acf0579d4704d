# All but the last two use the library as a program does.
ringtap_add_program(bench_emit SOURCES emit.cpp LIBRARIES ringtap::ringtap benchmark::benchmark)
ringtap_add_program(bench_throughput SOURCES throughput.cpp
  LIBRARIES ringtap::ringtap ringtap_dep_boost benchmark::benchmark)
ringtap_add_program(bench_recording SOURCES recording.cpp LIBRARIES ringtap::ringtap benchmark::benchmark)
ringtap_add_program(bench_exporters SOURCES exporters.cpp LIBRARIES ringtap::ringtap benchmark::benchmark)
ringtap_add_program(bench_kernels SOURCES kernels.cpp
  LIBRARIES ringtap_scalar ringtap_internal benchmark::benchmark)
ringtap_add_program(bench_analysis SOURCES analysis.cpp LIBRARIES ringtap_internal benchmark::benchmark)
