// What the analysis costs on one core: each preset, whole streams, a snapshot, and a file ten times as long.
#include <cmath>
#include <random>

#include <benchmark/benchmark.h>

#include <ringtap/emit.hpp>

#include "analysis/series_table.hpp"
#include "analysis/summary.hpp"
#include "command.hpp"
#include "core/encode.hpp"
#include "pipeline/pipeline.hpp"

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

// All that the consumer does after the drain, with the default options.
class Stream {
 public:
  core::Catalogue catalogue;

  double next_noise() { return noise_[drawn_++ % noise_.size()]; }

  template <class E>
  void emit(const E& event, std::int64_t time) {
    auto encoded = core::EncodedEvent::of(catalogue.add_event(detail::EventType<E>::schema), event);
    encoded.front().time = static_cast<std::uint64_t>(time_ = time);
    std::ranges::copy(encoded.records(), std::back_inserter(records_));
  }

  // Times only the feeding of what emit_one(number, time) makes, `gap` nanoseconds apart.
  template <class Emit>
  void measure(benchmark::State& state, std::int64_t gap, std::int64_t untimed, Emit emit_one) {
    constexpr std::int64_t per_drain = 256;
    constexpr std::int64_t per_round = 1024 * per_drain;
    std::int64_t number = 0;
    const auto feed = [&](std::int64_t count) {
      double seconds = 0;
      for (const std::int64_t end = number + count; number < end; records_.clear()) {
        for (std::int64_t i = 0; i != per_drain; ++i, ++number)
          emit_one(number, detect::one_second + number * gap);
        if (number % (16 * per_drain) == 0) records_.push_back(core::make_tick(time_, false));
        seconds += timing::seconds_for([&] { pipeline_.feed(records_); });
      }
      return seconds;
    };
    feed(untimed);
    double seconds = 0;
    for ([[maybe_unused]] auto iteration : state) seconds += feed(per_round);
    state.counters["ns_each"] = seconds * 1e9 / static_cast<double>(per_round * state.iterations());
  }

 private:
  pipeline::Pipeline pipeline_{catalogue, {}, simd::kernels()};
  const std::vector<double> noise_ = noise(4093);  // a prime, so that every series gets all
  std::size_t drawn_ = 0;
  std::vector<core::Record> records_;
  std::int64_t time_ = 0;
};

void values(benchmark::State& state) {
  Stream stream;
  std::vector<Series> all(static_cast<std::size_t>(state.range(0)));
  for (std::size_t i = 0; i != all.size(); ++i)
    all[i] = detail::Codec<Series>::from_id(stream.catalogue.add_series("series_" + std::to_string(i)));
  stream.measure(state, 25, 1200 * state.range(0), [&](std::int64_t number, std::int64_t time) {
    stream.emit(user::Value{all[static_cast<std::size_t>(number) % all.size()], stream.next_noise()}, time);
  });
}

void steps(benchmark::State& state) {
  Stream stream;
  stream.measure(state, 100, 10'000, [&](std::int64_t step, std::int64_t time) {
    stream.emit(
        training::Step{
            .step = step, .epoch = 1, .loss = stream.next_noise(), .grad_norm = stream.next_noise()},
        time);
  });
}

// Sixteen are in flight. Each has an id of 36 bytes, and a tenant and a worker for its tags.
void requests(benchmark::State& state) {
  constexpr std::int64_t in_flight = 16;
  Stream stream;
  const Label model = detail::Codec<Label>::from_id(stream.catalogue.add_label("model"));
  std::array<Tags, 40> tags;
  for (std::size_t i = 0; i != tags.size(); ++i) {
    const std::string tenant = std::to_string(i / 4);
    const std::string worker = std::to_string(i % 4);
    const std::array<detail::LabelText, 2> pairs{{{"tenant", tenant}, {"worker", worker}}};
    tags[i] = detail::Codec<Tags>::from_id(stream.catalogue.add_tags(pairs));
  }
  std::mt19937 random{1};
  stream.measure(
      state, detect::one_second / state.range(0), 10'000, [&](std::int64_t number, std::int64_t time) {
        const std::string id = "3f2b8c1e-9d47-4a60-b5e3-" + std::to_string(100'000'000'000 + number);
        stream.emit(inference::Start{model, number + 1, id, tags[random() % tags.size()]}, time);
        if (number < in_flight) return;
        const auto tokens = static_cast<int>(2 + random() % 64);
        const std::chrono::duration<double, std::milli> first{stream.next_noise()};
        stream.emit(inference::Stop{.model = model,
                                    .duration = first + first * stream.next_noise() * tokens / 100,
                                    .tokens = tokens,
                                    .input_tokens = 1 + random() % 512,
                                    .time_to_first_token = first,
                                    .span = number + 1 - in_flight},
                    time);
      });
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
BENCHMARK(values)->ArgName("series")->Arg(1)->Arg(100)->Arg(10'000)->Iterations(40);
BENCHMARK(steps)->Iterations(10);
BENCHMARK(requests)->ArgName("per_s")->Arg(1000)->Arg(1'000'000)->Iterations(3);
BENCHMARK(snapshot)->ArgName("series")->Arg(10)->Arg(100)->Arg(10'000)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(ten_times_the_file, csv, false)->Iterations(5)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(ten_times_the_file, json_lines, true)->Iterations(5)->Unit(benchmark::kSecond);

}  // namespace

BENCHMARK_MAIN();
