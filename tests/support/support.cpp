#include "support/support.hpp"

#include <cmath>
#include <cstdlib>
#include <numeric>
#include <random>
#include <thread>

namespace ringtap::test {
namespace {

struct Stall {
  static constexpr auto schema() { return describe("test.stall"); }
};

}  // namespace

std::optional<std::filesystem::path> data_folder() {
  const char* folder = std::getenv("RINGTAP_TEST_DATA");  // NOLINT(concurrency-mt-unsafe)
  return folder != nullptr && *folder != '\0' ? std::optional<std::filesystem::path>{folder} : std::nullopt;
}

std::vector<double> gaussian(std::size_t count, std::uint64_t seed, double mean, double sigma) {
  std::mt19937_64 random{seed};
  std::normal_distribution distribution{mean, sigma};
  std::vector<double> values(count);
  for (double& value : values) value = distribution(random);
  return values;
}

std::vector<double> loss_curve(std::size_t count, std::uint64_t seed, double sigma) {
  std::vector<double> values = gaussian(count, seed, 2, sigma);
  for (std::size_t i = 0; i != count; ++i) values[i] += 4 * std::exp(-static_cast<double>(i) / 300);
  return values;
}

bool agrees_with(const Statistics& statistics, std::vector<double> values) {
  if (statistics.count != values.size() || values.empty()) return statistics.count == values.size();
  std::ranges::sort(values);
  const auto is_near = [](double actual, double expected, double share) {
    return std::abs(actual - expected) <= share * std::abs(expected) + 1e-9;
  };
  const auto quantile = [&](std::size_t per_mille) {
    return values[(values.size() * per_mille + 999) / 1000 - 1];
  };
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  return is_near(statistics.min, values.front(), 0) && is_near(statistics.max, values.back(), 0) &&
         is_near(statistics.mean, mean, 1e-9) && is_near(statistics.p50, quantile(500), 0.01) &&
         is_near(statistics.p90, quantile(900), 0.01) && is_near(statistics.p95, quantile(950), 0.01) &&
         is_near(statistics.p99, quantile(990), 0.01) && is_near(statistics.p999, quantile(999), 0.01);
}

void wait_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds{100});
}

Replay::Replay(const Options& options, const simd::Kernels& kernels, const domains::OperatorSource& operators)
    : pipeline_{catalogue_, options, kernels, operators} {}

void Replay::value(std::string_view name, double value, Int step) {
  emit(user::Value{detail::Codec<Series>::from_id(catalogue_.add_series(name)), value, step});
}

void Replay::values(std::string_view name, const std::vector<double>& values) {
  for (const double each : values) value(name, each);
}

void Replay::tick(std::int64_t time, bool settles) {
  const core::Record record = core::make_tick(time, settles);
  pipeline_.feed({&record, 1});
}

Snapshot Replay::snapshot() { return pipeline_.snapshot().finish(); }

StalledConsumer::StalledConsumer(Monitor& monitor) {
  const auto entered = std::make_shared<std::promise<void>>();
  std::future<void> inside = entered->get_future();
  subscription_ = monitor.attach<Stall>([entered, resumed = resume_.get_future().share()](const Stall&) {
    entered->set_value();
    resumed.wait();
  });
  std::thread{[] { RINGTAP_EMIT(Stall{}); }}.join();  // so that it takes no room in this thread's ring
  inside.wait();
}

StalledConsumer::~StalledConsumer() { resume_.set_value(); }

}  // namespace ringtap::test
