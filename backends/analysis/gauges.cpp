// The patterns that come from knowing what a device's gauges mean.
#include "analysis/patterns.hpp"

#include <array>
#include <map>

#include "analysis/series_names.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "detect/numbers.hpp"

namespace ringtap::analysis {
namespace {

enum Gauge : std::uint8_t { gpu, memory, power, bandwidth, kernel_time };

struct Known {
  std::string_view name;
  double limit;  // 0: it is no ratio
  double weight;
};

// By Gauge.
constexpr std::array known{Known{"gpu_utilization", 0.90, 2.0}, Known{"memory_usage", 0.85, 1.8},
                           Known{"power_consumption", 0.95, 1}, Known{"bandwidth_utilization", 0.80, 1.4},
                           Known{kernel_time_series, 0, 1.6}};

constexpr double declared_limit = 0.90;
constexpr double most_ratio =
    1.5;  // a card may draw more than its limit, but a larger number is in watts or bytes
constexpr double least_bandwidth = 0.01;  // keeps a magnitude finite

// Also as the last part of a name: "node3.gpu_utilization".
std::optional<Gauge> gauge_of(std::string_view name) {
  const std::string last = core::lower_case(name.substr(name.find_last_of("./") + 1));
  const auto* found = std::ranges::find(known, last, &Known::name);
  return found != known.end() ? std::optional{static_cast<Gauge>(found - known.begin())} : std::nullopt;
}

// A rule is tried on the latest sample, and then on the window's median: a job that has just ended is idle.
struct Reading {
  const SeriesData* data = nullptr;
  std::array<double, 2> values{};
};

std::optional<Reading> read(const SeriesData& data, std::optional<Gauge> gauge) {
  std::vector<double> window = data.window.values();
  if (window.empty()) return std::nullopt;
  double scale = 1;
  if (gauge == kernel_time) {
    scale = SeriesName{data.key.name}.seconds_per_unit(data.unit).value_or(1);
  } else {
    const bool is_large = data.moments.max > most_ratio;
    if (data.unit == "%" || (is_large && (gauge == gpu || gauge == bandwidth || data.ratio_limit)))
      scale = 0.01;
    if (data.moments.max * scale > most_ratio) return std::nullopt;
  }
  const double latest = window.back();
  return Reading{&data, {latest * scale, detect::median_of(window) * scale}};
}

std::optional<Pattern> at_limit(const Reading& reading, double limit) {
  const auto* value =
      std::ranges::find_if(reading.values, [&](double each) { return each >= limit * (1 - 1e-12); });
  if (value == reading.values.end()) return std::nullopt;
  const double excess = std::max(*value - limit, 0.0);
  return describe(*reading.data, PatternType::threshold, Direction::stable, excess,
                  limit < 1 ? std::min(excess / (1 - limit), 1.0) : 1,
                  (value == reading.values.begin() ? " is at " : " has mostly been at ") +
                      core::format_percent(*value) + ", against a limit of " + core::format_percent(limit));
}

struct RuleOfThumb {
  Gauge high;
  double over;
  Gauge low;
  double under;
  const char* hint;
  double confidence;
  double (*magnitude)(double high, double low);
  const char* advice;
};

constexpr std::array rules_of_thumb{
    RuleOfThumb{gpu, 0.8, memory, 0.6, "memory_layout", 0.7,
                [](double high, double low) { return high - low; },
                "another memory layout, or a larger batch, may help"},
    RuleOfThumb{kernel_time, 0.05, bandwidth, 0.5, "memory_access_pattern", 0.6,
                [](double high, double low) { return std::min(high, 1e9) / std::max(low, least_bandwidth); },
                "look at how the kernels access memory"}};

std::optional<Pattern> apply(const RuleOfThumb& rule, const Reading& high, const Reading& low) {
  for (std::size_t i = 0; high.data != nullptr && low.data != nullptr && i != high.values.size(); ++i) {
    if (high.values[i] <= rule.over || low.values[i] >= rule.under) continue;
    Pattern pattern =
        describe(*high.data, PatternType::correlation, Direction::stable,
                 rule.magnitude(high.values[i], low.values[i]), rule.confidence,
                 " is high while " + core::printable(low.data->key.name) + " is low: " + rule.advice);
    pattern.other = low.data->key.name;
    pattern.other_labels = low.data->key.labels;
    pattern.hint = rule.hint;
    return pattern;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Pattern> read_gauges(std::span<const SeriesData> series) {
  std::vector<Pattern> patterns;
  std::map<Labels, std::array<Reading, known.size()>> devices;
  for (const SeriesData& data : series) {
    const std::optional<Gauge> gauge = gauge_of(data.key.name);
    const double limit = data.ratio_limit.value_or(gauge                  ? known[*gauge].limit
                                                   : data.unit == "ratio" ? declared_limit
                                                                          : 0);
    const std::optional<Reading> reading = gauge || limit != 0 ? read(data, gauge) : std::nullopt;
    if (!reading) continue;
    if (gauge) devices[data.key.labels][*gauge] = *reading;
    if (auto pattern = limit != 0 ? at_limit(*reading, limit) : std::nullopt)
      patterns.push_back(std::move(*pattern));
  }
  for (auto& [labels, readings] : devices) {
    // The operators' times name no GPU, and go with each of the sampler's.
    Labels of_process = labels;
    of_process.erase("gpu");
    if (const auto found = devices.find(of_process);
        found != devices.end() && readings[kernel_time].data == nullptr)
      readings[kernel_time] = found->second[kernel_time];
    for (const RuleOfThumb& rule : rules_of_thumb) {
      if (auto pattern = apply(rule, readings[rule.high], readings[rule.low]))
        patterns.push_back(std::move(*pattern));
    }
  }
  return patterns;
}

double series_weight(std::string_view name) {
  const std::optional<Gauge> gauge = gauge_of(name);
  return gauge ? known[*gauge].weight : 1;
}

}  // namespace ringtap::analysis
