// What each macro costs the thread that calls it, beside a bare read of the CPU's counter.
//
// The Monitor has its default options, and its consumer runs throughout. A run that drops an event is an
// error.
#include <string>

#include "bursts.hpp"

namespace {

using namespace ringtap;
using perf::Bursts;
using perf::emit_step;

constexpr std::int64_t bursts = 4000;

template <class Call>
void measure(benchmark::State& state, bool is_on, Call call, int events_per_call = 1) {
  Monitor monitor{Options{}};
  monitor.set_enabled("training", is_on);
  Bursts timer{monitor};
  for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(timer.time(call));

  if (is_on ? !timer.delivered_all(events_per_call) : monitor.counts().emitted != 0)
    state.SkipWithError("events were dropped");
  perf::Pairs& pairs = timer.pairs();
  state.counters["ns"] = pairs.subject() / Bursts::length * 1e9;
  state.counters["clock_ns"] = pairs.baseline() / Bursts::length * 1e9;
  state.counters["ratio"] = pairs.ratio();
  state.counters["ratio_p90"] = pairs.ratio(0.9);
  state.SetLabel(std::string{monitor.clock()});
}

void emit(benchmark::State& state) { measure(state, true, emit_step); }

void emit_switched_off(benchmark::State& state) { measure(state, false, emit_step); }

void emit_with_text(benchmark::State& state) {
  measure(state, true, [](std::int64_t, double) {
    RINGTAP_EMIT(training::Exception{"out of memory while allocating 2.00 GiB on device 0"});
  });
}

void value(benchmark::State& state) {
  measure(state, true, [](std::int64_t, double x) { RINGTAP_VALUE("queue_depth", x); });
}

void series_record(benchmark::State& state) {
  const Series depth{"queue_depth", {{"gpu", "0"}}};
  measure(state, true, [depth](std::int64_t, double x) { depth.record(x); });
}

void sample(benchmark::State& state) {
  measure(state, true, [](std::int64_t, double x) { RINGTAP_SAMPLE("activation_max", x); });
}

void scope(benchmark::State& state) {
  measure(state, true, [](std::int64_t, double) { RINGTAP_SCOPE("train_step"); });
}

void request_span(benchmark::State& state) {
  const Label model{"model"};
  measure(
      state, true,
      [model](std::int64_t tokens, double) {
        inference::Span {
          { model }
          } -> tokens = tokens;
      },
      2);
}

void in_bursts(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseManualTime()->Iterations(bursts)->Unit(benchmark::kMicrosecond);
}

BENCHMARK(emit)->Apply(in_bursts);
BENCHMARK(value)->Apply(in_bursts);
BENCHMARK(series_record)->Apply(in_bursts);
BENCHMARK(sample)->Apply(in_bursts);
BENCHMARK(scope)->Apply(in_bursts);
BENCHMARK(request_span)->Apply(in_bursts);
BENCHMARK(emit_with_text)->Apply(in_bursts);
BENCHMARK(emit_switched_off)->Apply(in_bursts);

}  // namespace

BENCHMARK_MAIN();
