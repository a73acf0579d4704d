// What the analysis costs: each preset on one core, a snapshot, and reading a file ten times as long.
#include <cmath>
#include <random>

#include <benchmark/benchmark.h>

#include "analysis/series_table.hpp"
#include "analysis/summary.hpp"
#include "command.hpp"

namespace {

using namespace ringtap;

// Like a latency, a gradient norm or the loss late in a run.
std::vector<double> noise(std::size_t count) {
  std::mt19937_64 random{1};
  std::vector<double> values(count);
  for (double& value : values) value = std::lognormal_distribution{1.0, 0.1}(random);
  return values;
}

// The detector alone, in the consumer's batches; and with all else that a series' samples go through.
void preset(benchmark::State& state, const char* name, Preset preset) {
  const std::vector<double> values = noise(std::size_t{1} << 20U);
  const Options options{.rules = {{"*", preset}}};
  const auto detector = analysis::make_detector(analysis::choose_watch({name, {}}, {}, options),
                                                simd::kernels(), options.window);
  analysis::SeriesTable table{options, simd::kernels()};
  const analysis::SeriesIndex series = table.find_or_add({name, {}}, {});
  std::vector<detect::Alarm> alarms;
  std::int64_t step = 0;

  timing::Pairs pairs;
  for ([[maybe_unused]] auto iteration : state) {
    const double alone = timing::seconds_for([&] {
      constexpr std::size_t batch = analysis::SeriesState::max_batch;
      for (std::size_t at = 0; detector && at != values.size(); at += batch)
        detector->scan({&values[at], batch}, alarms);
    });
    pairs.add(timing::seconds_for([&] {
                for (const double value : values) table.append(series, value, ++step, 0);
              }),
              alone);
    alarms.clear();
    table.take_anomalies();
  }
  const double millions = static_cast<double>(values.size()) / 1e6;
  state.counters["M_per_s"] = millions / pairs.subject();
  state.counters["detector_M_per_s"] = detector ? millions / pairs.baseline() : 0;
}

// Of full windows that share their steps, with all patterns.
void snapshot(benchmark::State& state) {
  const Options options;
  const auto count = static_cast<std::size_t>(state.range(0));
  const std::vector<double> values = noise(count * options.window);
  analysis::SeriesTable table{options, simd::kernels()};
  for (std::size_t i = 0; i != count; ++i) {
    const analysis::SeriesIndex series = table.find_or_add({"series_" + std::to_string(i), {}}, {});
    for (std::size_t step = 0; step != options.window; ++step)
      table.append(series, values[i * options.window + step], static_cast<std::int64_t>(step), 0);
  }
  table.settle();
  for ([[maybe_unused]] auto iteration : state) {
    Snapshot result;
    analysis::summarise(table.copy("*"), simd::kernels(), result);
  }
}

void ten_times_the_file(benchmark::State& state, bool is_json) {
  constexpr std::size_t rows = 300'000;
  const perf::Directory directory;
  const auto write = [&](std::size_t count) {
    std::string path = directory.path() + '/' + std::to_string(count);
    std::ofstream file{path};
    const std::vector<double> values = noise(2 * count);
    file << (is_json ? "" : "step,loss,step_ms\n");
    for (std::size_t step = 0; step != count; ++step) {
      file << (is_json ? R"({"step": )" : "") << step << (is_json ? R"(, "loss": )" : ",") << values[2 * step]
           << (is_json ? R"(, "step_ms": )" : ",") << values[2 * step + 1] << (is_json ? "}\n" : "\n");
    }
    return path;
  };
  const std::array paths{write(rows), write(10 * rows)};
  timing::Pairs pairs;
  for ([[maybe_unused]] auto iteration : state) {
    const perf::Cost once = perf::cost_of_analyze(state, paths[0], directory);
    const perf::Cost ten_times = perf::cost_of_analyze(state, paths[1], directory);
    pairs.add(ten_times.seconds, once.seconds);
    state.counters["peak_MiB"] = once.peak_mebibytes;
    state.counters["peak_MiB_10x"] = ten_times.peak_mebibytes;
  }
  state.counters["time_ratio"] = pairs.ratio();
  state.counters["M_rows_per_s"] = 10 * rows / pairs.subject() / 1e6;
}

BENCHMARK_CAPTURE(preset, loss, "loss", Preset::loss)->Iterations(30);
BENCHMARK_CAPTURE(preset, general, "value", Preset::general)->Iterations(30);
BENCHMARK_CAPTURE(preset, latency, "latency", Preset::latency)->Iterations(30);
BENCHMARK_CAPTURE(preset, gradient_norm, "grad_norm", Preset::latency)->Iterations(30);
BENCHMARK_CAPTURE(preset, none, "value", Preset::none)->Iterations(30);
BENCHMARK_CAPTURE(preset, zscore, "value", Preset::zscore)->Iterations(3);
BENCHMARK(snapshot)->ArgName("series")->Arg(10)->Arg(100)->Arg(10'000)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(ten_times_the_file, csv, false)->Iterations(5)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(ten_times_the_file, json_lines, true)->Iterations(5)->Unit(benchmark::kSecond);

}  // namespace

BENCHMARK_MAIN();
