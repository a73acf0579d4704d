// What each macro costs the thread that calls it, beside a bare read of the CPU's counter.
//
// The Monitor has its default options, and its consumer runs throughout. Bursts of emits alternate with
// bursts of clock reads, at a pace that the consumer can follow; a run that drops an event is an error.
#include <string>

#include <ringtap/ringtap.hpp>

#include "paired.hpp"

namespace {

using namespace ringtap;

constexpr std::int64_t burst = 1024;
constexpr std::int64_t bursts = 4000;
constexpr std::uint64_t most_waiting = 2 * burst;  // events: the next burst waits for the consumer

template <class Call>
[[gnu::noinline]] double time_burst(std::int64_t first, Call call) {
  return perf::seconds_for([&] {
    for (std::int64_t i = first; i != first + burst; ++i) call(i);
  });
}

template <class Call>
void measure(benchmark::State& state, bool is_on, Call call) {
  Monitor monitor{Options{}};
  monitor.set_enabled("training", is_on);
  prepare_thread();
  const auto read_counter = [](std::int64_t) { benchmark::DoNotOptimize(detail::read_cpu_counter()); };

  perf::Pairs pairs;
  std::int64_t next = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const double baseline = time_burst(0, read_counter);
    const double subject = time_burst(next, call);
    next += burst;
    pairs.add(subject, baseline);
    state.SetIterationTime(subject);
    for (Counts counts = monitor.counts(); counts.emitted - counts.dropped - counts.delivered > most_waiting;) {
      time_burst(0, read_counter);
      counts = monitor.counts();
    }
  }

  monitor.flush();
  const Counts counts = monitor.counts();
  if (counts.delivered != (is_on ? static_cast<std::uint64_t>(next) : 0)) state.SkipWithError("events were dropped");
  state.counters["ns"] = pairs.subject() / burst * 1e9;
  state.counters["clock_ns"] = pairs.baseline() / burst * 1e9;
  state.counters["ratio"] = pairs.ratio();
  state.counters["ratio_p90"] = pairs.ratio(0.9);
  state.SetLabel(std::string{monitor.clock()});
}

// A sawtooth: cheap to compute, and not a constant that the compiler could fold.
double wobble(std::int64_t i) { return static_cast<double>(1000 + (i & 15)); }

void emit_step(std::int64_t i) {
  RINGTAP_EMIT(training::Step{.step = i, .epoch = 1, .loss = wobble(i), .grad_norm = wobble(i)});
}

void emit(benchmark::State& state) {
  measure(state, true, [](std::int64_t i) __attribute__((flatten)) { emit_step(i); });
}

void emit_switched_off(benchmark::State& state) {
  measure(state, false, [](std::int64_t i) __attribute__((flatten)) { emit_step(i); });
}

void emit_with_text(benchmark::State& state) {
  measure(state, true, [](std::int64_t) { RINGTAP_EMIT(training::Exception{"out of memory while allocating 2.00 GiB on device 0"}); });
}

void value(benchmark::State& state) {
  measure(state, true, [](std::int64_t i) { RINGTAP_VALUE("queue_depth", wobble(i)); });
}

void series_record(benchmark::State& state) {
  const Series depth{"queue_depth", {{"gpu", "0"}}};
  measure(state, true, [depth](std::int64_t i) { depth.record(wobble(i)); });
}

void sample(benchmark::State& state) {
  measure(state, true, [](std::int64_t i) { RINGTAP_SAMPLE("activation_max", wobble(i)); });
}

void scope(benchmark::State& state) {
  measure(state, true, [](std::int64_t) { RINGTAP_SCOPE("train_step"); });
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
