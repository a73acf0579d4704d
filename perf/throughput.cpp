// Lossless throughput from one producer, with statistics and default detection on, beside a bare Boost
// queue of the same size that carries the same stamped 64-byte records and does nothing with them.
#include <random>
#include <string>
#include <thread>

#include <boost/lockfree/spsc_queue.hpp>

#include <ringtap/ringtap.hpp>

#include "paired.hpp"

namespace {

using namespace ringtap;

constexpr std::size_t slice = 4'000'000;  // events
constexpr int slices = 9;

const std::vector<double>& noise() {
  static const std::vector<double> values = [] {
    std::mt19937_64 random{1};
    std::vector<double> made(4093);  // a prime, so that every series gets all of them
    for (double& value : made) value = std::normal_distribution{10.0, 1.0}(random);
    return made;
  }();
  return values;
}

// Calls emit(i, value) for a slice.
template <class Emit>
void produce(Emit emit) {
  const std::vector<double>& values = noise();
  for (std::size_t i = 0, at = 0; i != slice; ++i, at = at + 1 == values.size() ? 0 : at + 1)
    emit(i, values[at]);
}

double time_bare_queue() {
  struct Item {
    std::uint64_t time;
    double values[7];
  };
  boost::lockfree::spsc_queue<Item> queue{Options{}.ring_bytes / sizeof(Item)};
  return perf::seconds_for([&] {
    std::thread consumer{[&] {
      double sum = 0;
      for (std::size_t taken = 0; taken != slice;) {
        taken += queue.consume_all([&](const Item& item) { sum += item.values[0]; });
        std::this_thread::sleep_for(std::chrono::microseconds{20});  // spinning would slow its producer
      }
      benchmark::DoNotOptimize(sum);
    }};
    produce([&](std::size_t, double value) {
      const Item item{detail::read_cpu_counter(), {value}};
      while (!queue.push(item)) std::this_thread::yield();
    });
    consumer.join();
  });
}

template <class Emit>
void measure(benchmark::State& state, Emit emit) {
  Monitor monitor{Options{.overflow = Overflow::block}};
  const auto run_slice = [&] {
    produce(emit);
    monitor.flush();
  };
  run_slice();  // makes the series, and fills their windows

  perf::Pairs pairs;
  for ([[maybe_unused]] auto iteration : state) {
    const double baseline = time_bare_queue();
    const double subject = perf::seconds_for(run_slice);
    pairs.add(subject, baseline);
    state.SetIterationTime(subject);
  }
  if (monitor.counts().delivered != (slices + 1) * slice) state.SkipWithError("events were dropped");
  state.counters["M_per_s"] = slice / pairs.subject() / 1e6;
  state.counters["queue_M_per_s"] = slice / pairs.baseline() / 1e6;
  state.counters["of_queue"] = 1 / pairs.ratio();
}

void values(benchmark::State& state) {
  std::vector<Series> series;
  for (std::int64_t i = 0; i != state.range(0); ++i) series.emplace_back("series_" + std::to_string(i));
  std::size_t next = 0;
  measure(state, [&](std::size_t, double value) {
    series[next].record(value);
    next = next + 1 == series.size() ? 0 : next + 1;
  });
}

// Each is two measurements, a derived one, and work for the training handler.
void training_steps(benchmark::State& state) {
  std::int64_t step = 0;
  measure(state, [&](std::size_t, double value) {
    RINGTAP_EMIT(training::Step{.step = ++step, .epoch = 1, .loss = value, .grad_norm = value});
  });
}

void in_slices(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseManualTime()->Iterations(slices)->Unit(benchmark::kMillisecond);
}

BENCHMARK(values)->ArgName("series")->Arg(1)->Arg(100)->Arg(10'000)->Apply(in_slices);
BENCHMARK(training_steps)->Apply(in_slices);

}  // namespace

BENCHMARK_MAIN();
