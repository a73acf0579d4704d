// What several test files need: data, noise, a pipeline to feed by hand, and a way to hold the consumer.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <future>
#include <optional>
#include <vector>

#include <gmock/gmock.h>

#include <ringtap/ringtap.hpp>

#include "core/encode.hpp"
#include "pipeline/pipeline.hpp"

#define REQUIRE_TEST_DATA() \
  if (!::ringtap::test::data_folder()) GTEST_SKIP() << "set RINGTAP_TEST_DATA to the folder of real data"

namespace ringtap::test {

inline constexpr std::int64_t second = 1'000'000'000;  // times are nanoseconds

// A sanitizer makes threads and allocations tens of times dearer, so the largest tests are smaller there.
inline constexpr bool is_sanitized = RINGTAP_IS_SANITIZED;

std::optional<std::filesystem::path> data_folder();

std::vector<double> gaussian(std::size_t count, std::uint64_t seed, double mean = 0, double sigma = 1);

// Falls from 6 towards 2, with noise.
std::vector<double> loss_curve(std::size_t count, std::uint64_t seed, double sigma = 0.02);

// Whether they are the statistics of these values: the count, the ends and the mean, and quantiles within 1%.
bool agrees_with(const Statistics& statistics, std::vector<double> values);

// Polls. A condition that never comes is ended by the test's time limit.
void wait_until(const std::function<bool()>& condition);

// These variables are set while it lives.
// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs
class Environment {
 public:
  explicit Environment(Labels variables) : variables_{std::move(variables)} {
    for (const auto& [name, value] : variables_) setenv(name.c_str(), value.c_str(), 1);
  }
  ~Environment() {
    for (const auto& variable : variables_) unsetenv(variable.first.c_str());
  }

 private:
  Labels variables_;
};
// NOLINTEND(concurrency-mt-unsafe)

// A pipeline with no thread and no clock.
class Replay {
 public:
  explicit Replay(const Options& options = {}, const simd::Kernels& kernels = simd::kernels(),
                  const domains::OperatorSource& operators = {});

  template <class E>
  void emit(const E& event, std::int64_t time = 0, std::string_view experiment = {}) {
    auto encoded = core::EncodedEvent::of(catalogue_.add_event(detail::EventType<E>::schema), event);
    encoded.front().time = static_cast<std::uint64_t>(time);
    encoded.front().experiment = catalogue_.add_experiment(experiment);
    pipeline_.feed(encoded.records());
  }

  Label label(std::string_view text) { return detail::Codec<Label>::from_id(catalogue_.add_label(text)); }
  Tags tags(std::initializer_list<detail::LabelText> pairs) {
    return detail::Codec<Tags>::from_id(catalogue_.add_tags(pairs));
  }
  void value(std::string_view name, double value, Int step = {});
  void values(std::string_view name, const std::vector<double>& values);
  void tick(std::int64_t time, bool settles);
  Snapshot snapshot();

  core::Catalogue& catalogue() { return catalogue_; }
  pipeline::Pipeline& pipeline() { return pipeline_; }

 private:
  core::Catalogue catalogue_;
  pipeline::Pipeline pipeline_;
};

// While it lives, the consumer is inside a handler and drains nothing. That takes one event.
class StalledConsumer {
 public:
  explicit StalledConsumer(Monitor& monitor);
  ~StalledConsumer();

 private:
  std::promise<void> resume_;
  Subscription subscription_;
};

}  // namespace ringtap::test

namespace ringtap::inline RINGTAP_ABI {

inline void PrintTo(const Anomaly& anomaly, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << to_string(anomaly.severity) << ", row " << anomaly.row << ": " << anomaly.message;
}

}  // namespace ringtap::inline RINGTAP_ABI
