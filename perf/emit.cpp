// What each macro costs the thread that calls it, beside a bare read of the CPU's counter.
//
// The Monitor has its default options, and its consumer runs throughout. Bursts of emits alternate with
// bursts of clock reads, at a pace that the consumer can follow; a run that drops an event is an error.
#include <array>
#include <random>
#include <string>

#include <ringtap/ringtap.hpp>

#include "paired.hpp"

namespace {

using namespace ringtap;

constexpr std::int64_t burst = 1024;
constexpr std::int64_t bursts = 4000;
constexpr std::uint64_t most_waiting = 2 * burst;  // events: the next burst waits for the consumer

const std::array<double, burst> noise = [] {
  std::mt19937_64 random{1};
  std::array<double, burst> values{};
  for (double& value : values) value = std::normal_distribution{3.0, 0.1}(random);
  return values;
}();

// Flattened, so that the macro stands in the loop itself, as it does in a program.
template <class Call>
[[gnu::noinline, gnu::flatten]] double time_burst(std::int64_t first, Call call) {
  return perf::seconds_for([&] {
    for (std::size_t i = 0; i != burst; ++i) call(first + static_cast<std::int64_t>(i), noise[i]);
  });
}

template <class Call>
void measure(benchmark::State& state, bool is_on, Call call) {
  Monitor monitor{Options{}};
  monitor.set_enabled("training", is_on);
  prepare_thread();
  const auto read_counter = [](std::int64_t, double) {
    benchmark::DoNotOptimize(detail::read_cpu_counter());
  };

  perf::Pairs pairs;
  std::int64_t next = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const double baseline = time_burst(0, read_counter);
    const double subject = time_burst(next, call);
    next += burst;
    pairs.add(subject, baseline);
    state.SetIterationTime(subject);
    for (Counts counts = monitor.counts();
         counts.emitted - counts.dropped - counts.delivered > most_waiting;) {
      time_burst(0, read_counter);
      counts = monitor.counts();
    }
  }

  monitor.flush();
  const Counts counts = monitor.counts();
  if (counts.delivered != (is_on ? static_cast<std::uint64_t>(next) : 0))
    state.SkipWithError("events were dropped");
  state.counters["ns"] = pairs.subject() / burst * 1e9;
  state.counters["clock_ns"] = pairs.baseline() / burst * 1e9;
  state.counters["ratio"] = pairs.ratio();
  state.counters["ratio_p90"] = pairs.ratio(0.9);
  state.SetLabel(std::string{monitor.clock()});
}

constexpr auto emit_step = [](std::int64_t step, double x) {
  RINGTAP_EMIT(training::Step{.step = step, .epoch = 1, .loss = x, .grad_norm = x});
};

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

void in_bursts(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseManualTime()->Iterations(bursts)->Unit(benchmark::kMicrosecond);
}

BENCHMARK(emit)->Apply(in_bursts);
BENCHMARK(value)->Apply(in_bursts);
BENCHMARK(series_record)->Apply(in_bursts);
BENCHMARK(sample)->Apply(in_bursts);
BENCHMARK(scope)->Apply(in_bursts);
BENCHMARK(emit_with_text)->Apply(in_bursts);
BENCHMARK(emit_switched_off)->Apply(in_bursts);

}  // namespace

BENCHMARK_MAIN();
