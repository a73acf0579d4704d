// What the C interface's emits cost, each beside a bare read of the CPU's counter. They are calls into the
// shared library, just as a C program makes them.
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <ringtap/ringtap.h>

#include "timing/bursts.hpp"

namespace {

using namespace ringtap;

template <class Call>
void time_beside_the_clock(benchmark::State& state, Call call) {
  Monitor monitor{Options::defaults()};
  const auto quiet = monitor.on_anomaly([](const Anomaly&) {});  // of the host's noise in the timings
  timing::Bursts bursts{monitor};
  for ([[maybe_unused]] auto round : state) state.SetIterationTime(bursts.time(call));
  if (!bursts.delivered_all()) state.SkipWithError("events were lost");
  constexpr double to_ns_a_call = 1e9 / timing::Bursts::length;
  state.counters = {{"ns", bursts.pairs().subject() * to_ns_a_call},
                    {"clock_ns", bursts.pairs().baseline() * to_ns_a_call},
                    {"ratio", bursts.pairs().ratio()},
                    {"ratio_p10", bursts.pairs().ratio(0.1)},
                    {"ratio_p90", bursts.pairs().ratio(0.9)}};
}

void value(benchmark::State& state) {
  time_beside_the_clock(state, [](std::int64_t, double x) { ringtap_value("queue_depth", x); });
}

void value_with_a_long_name(benchmark::State& state) {
  time_beside_the_clock(
      state, [](std::int64_t, double x) { ringtap_value("decoder.layers.11.attention.output.norm", x); });
}

void value_of_64_names_in_turn(benchmark::State& state) {
  constexpr std::size_t count = 64;
  std::vector<std::string> names(count);
  for (std::size_t i = 0; i != count; ++i) names[i] = "queue_depth_" + std::to_string(i);
  time_beside_the_clock(state, [name = names.data()](std::int64_t call, double x) {
    ringtap_value(name[static_cast<std::size_t>(call) % count].c_str(), x);
  });
}

void training_step(benchmark::State& state) {
  time_beside_the_clock(state, [](std::int64_t step, double x) { ringtap_training_step(step, x); });
}

void scope(benchmark::State& state) {
  time_beside_the_clock(state, [](std::int64_t, double) {
    ringtap_scope load;
    ringtap_scope_begin(&load, "load_batch");
    ringtap_scope_end(&load);
  });
}

void request(benchmark::State& state) {
  time_beside_the_clock(state, [](std::int64_t, double) {
    const ringtap_pair tenant{"tenant", "acme"};
    ringtap_request chat;
    ringtap_request_begin(&chat, "llama", "req-8f3a", &tenant, 1);
    ringtap_request_end(&chat);
  });
}

void in_bursts(benchmark::internal::Benchmark* each) {
  each->Iterations(3000)->UseManualTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK(value)->Apply(in_bursts);
BENCHMARK(value_with_a_long_name)->Apply(in_bursts);
BENCHMARK(value_of_64_names_in_turn)->Apply(in_bursts);
BENCHMARK(training_step)->Apply(in_bursts);
BENCHMARK(scope)->Apply(in_bursts);
BENCHMARK(request)->Apply(in_bursts);

}  // namespace

BENCHMARK_MAIN();
