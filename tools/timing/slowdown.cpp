#include "timing/slowdown.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <boost/math/distributions/students_t.hpp>

namespace ringtap::timing {
namespace {

// Stricter than the intervals, since each false finding is also a miss of theirs.
constexpr double confidence_of_unevenness = 0.999;

struct Estimate {
  double value;
  double standard_error;
  double degrees_of_freedom;

  Interval at(double level) const {
    const double reach =
        standard_error * quantile(boost::math::students_t{degrees_of_freedom}, (1 + level) / 2);
    return {value, value - reach, value + reach};
  }
};

// The trimmed mean of the ratios' logarithms, with Yuen's standard error, which is from the winsorised
// values.
Estimate trimmed_log_ratio(std::span<const TimedPair> pairs) {
  std::vector<double> logs;
  logs.reserve(pairs.size());
  for (const TimedPair& pair : pairs) logs.push_back(std::log(pair.subject / pair.baseline));
  std::ranges::sort(logs);
  const std::size_t cut = logs.size() / 5;
  const std::span<const double> kept{logs.data() + cut, logs.size() - 2 * cut};
  const auto count = static_cast<double>(kept.size());
  const double mean = std::accumulate(kept.begin(), kept.end(), 0.0) / count;

  for (double& each : logs) each = std::clamp(each, kept.front(), kept.back());
  const double centre = std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
  double squares = 0;
  for (const double each : logs) squares += (each - centre) * (each - centre);
  return {mean, std::sqrt(squares / (count * (count - 1))), count - 1};
}

// The ratio of the totals, less 1. Its error is from the pairs' residuals about the typical ratio. About its
// own, one long pause in a baseline would shrink that pair's residual along with the ratio, and seem to be a
// finding.
Estimate excess_of_totals(std::span<const TimedPair> pairs, double typical_ratio) {
  TimedPair total{0, 0};
  for (const TimedPair& pair : pairs) total = {total.subject + pair.subject, total.baseline + pair.baseline};
  const auto residual = [&](const TimedPair& pair) { return pair.subject - typical_ratio * pair.baseline; };
  const auto count = static_cast<double>(pairs.size());
  double squares = 0;
  for (const TimedPair& pair : pairs) squares += std::pow(residual(pair) - residual(total) / count, 2);
  return {total.subject / total.baseline - 1, std::sqrt(squares * count / (count - 1)) / total.baseline,
          count - 1};
}

}  // namespace

Slowdown estimate_slowdown(std::span<const TimedPair> pairs) {
  const Interval logs = trimmed_log_ratio(pairs).at(confidence);
  const Interval typical{std::expm1(logs.estimate), std::expm1(logs.low), std::expm1(logs.high)};
  const Estimate overall = excess_of_totals(pairs, 1 + typical.estimate);
  const Interval sure = overall.at(confidence_of_unevenness);
  Interval all = overall.at(confidence);
  all.low = std::max(all.low, -1.0);  // nothing takes less than no time
  return {typical, all, typical.estimate < sure.low || typical.estimate > sure.high};
}

}  // namespace ringtap::timing
