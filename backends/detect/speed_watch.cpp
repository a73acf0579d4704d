#include "detect/speed_watch.hpp"

#include <cmath>

#include "detect/numbers.hpp"

namespace ringtap::detect {
namespace {

constexpr double slice_seconds = 2;  // at least
constexpr std::size_t window_slices = 5;

constexpr double learning_delay_seconds = 30;
constexpr double level_memory_seconds = 600;    // it follows a day's cycle
constexpr double spread_memory_seconds = 1800;  // bursts are rarer than that
constexpr double shortest_memory_slices = 60;
constexpr double fewest_slices = 15;
constexpr double young_slices = 30;  // at which limits are twice as wide

// The slope of the score on the load is 1 in a queue that is half full, and grows without end as it fills.
constexpr double assumed_slope = 1;
constexpr double assumed_load_variance = 0.002;  // the weight of that
constexpr double steepest_slope = 3;
constexpr double bend = 1;     // more slope, above the usual load
constexpr double burst = 0.7;  // twice that

constexpr double least_slowdown = 0.18;  // 20%
constexpr double speed_sigmas = 4.5;

constexpr double least_overload = 0.4;  // half as much again
constexpr double overload_sigmas = 3;
constexpr double overload_seconds = 15;

constexpr double gross_slowdown = 1.6;  // five times
constexpr double gross_seconds = 60;

constexpr double recovered_seconds = 20;
constexpr double medium_slowdown = 0.5;  // so three times is `high`, and nine times `critical`

}  // namespace

double SpeedWatch::Baseline::slope() const noexcept {
  return std::clamp(
      (covariance + assumed_slope * assumed_load_variance) / (load_variance + assumed_load_variance), 0.0,
      steepest_slope);
}

void SpeedWatch::Baseline::learn(const Slice& window) noexcept {
  const auto weight_for = [&](double memory) {
    return std::max(1 / count, std::min(seconds_between(window.start, window.end) / memory,
                                        level_memory_seconds / memory / shortest_memory_slices));
  };
  ++count;
  const double level_weight = weight_for(level_memory_seconds);
  const double weight = count > 1 ? weight_for(spread_memory_seconds) : 0;
  const double excess = window.score - score;
  const double overload = window.load - load;
  deviation += weight * (std::abs(excess) - deviation);
  unexplained += weight * (std::abs(excess - slope() * overload) - unexplained);
  load_variance += weight * (overload * overload - load_variance);
  covariance += weight * (overload * excess - covariance);
  score += level_weight * excess;
  load += level_weight * overload;
  log_seconds += level_weight * (std::log(window.seconds) - log_seconds);
}

bool SpeedWatch::has_baseline() const noexcept { return usual_.count >= fewest_slices; }

void SpeedWatch::add(double score, double seconds) noexcept {
  scores_[count_ % scores_.size()] = score;
  seconds_[count_++ % seconds_.size()] = seconds;
}

std::optional<Verdict> SpeedWatch::close_second(std::int64_t time, double load) {
  if (lifecycle_.is_old(time)) {
    *this = SpeedWatch{settings_};
    return Verdict{Verdict::now_usual};
  }
  if (count_ != 0 && !slice_start_) slice_start_ = time - one_second;
  if (count_ < slice_requests || seconds_between(slice_start_.value_or(time), time) < slice_seconds)
    return std::nullopt;
  const Slice window = close_slice(time, load);
  if (slices_.size() < window_slices) return std::nullopt;

  const std::optional<Verdict> verdict = has_baseline() ? judge(window) : std::nullopt;
  is_open() ? unlearned_.clear() : unlearned_.push_back(window);
  const auto is_due = [&](const Slice& each) {
    return seconds_between(each.end, time) >= learning_delay_seconds + gross_seconds_;
  };
  for (; !unlearned_.empty() && is_due(unlearned_.front()); unlearned_.pop_front()) {
    usual_.learn(unlearned_.front());
    for (const double score : unlearned_.front().sample) ranks_.learn(score);
  }
  return verdict;
}

// Returns the window that it ends: the slice's own times, the medians of all, and their highest load.
SpeedWatch::Slice SpeedWatch::close_slice(std::int64_t time, double load) {
  const std::size_t count = std::min(std::exchange(count_, 0), scores_.size());
  std::array<double, slice_requests> sample{};
  for (std::size_t i = 0; i != sample.size(); ++i) sample[i] = scores_[i * count / sample.size()];
  for (std::size_t i = 0; has_baseline() && i != count; ++i) ranks_.add(scores_[i]);
  double* const chosen = &scores_[static_cast<std::size_t>(settings_.quantile * static_cast<double>(count))];
  std::nth_element(scores_.data(), chosen, scores_.data() + count);
  if (slices_.size() == window_slices) slices_.pop_front();
  Slice window = slices_.emplace_back(Slice{std::exchange(slice_start_, std::nullopt).value_or(time), time,
                                            *chosen, median_of({seconds_.data(), count}), load, sample});
  const auto median = [&](double Slice::*member) {
    std::array<double, window_slices> values{};
    std::ranges::transform(slices_, values.begin(), member);
    return median_of({values.data(), slices_.size()});
  };
  window.score = median(&Slice::score);
  window.seconds = median(&Slice::seconds);
  window.load = std::ranges::max(slices_, {}, &Slice::load).load;
  return window;
}

std::optional<Verdict> SpeedWatch::judge(const Slice& window) {
  const double caution = settings_.threshold * (1 + young_slices / usual_.count);
  const auto limit_for = [&](double deviation) {
    return caution * std::max(least_slowdown, speed_sigmas * sigma_per_mean_deviation * deviation);
  };
  const double seconds = seconds_between(window.start, window.end);
  const double excess = window.score - usual_.score;
  const double overload = window.load - usual_.load;
  const double limit = limit_for(usual_.unexplained);
  // A burst can fill any queue, and no slope says how far.
  const double unexplained =
      overload > burst ? 0 : excess - (usual_.slope() + bend) * std::max(overload, 0.0);

  const bool is_overloaded =
      excess > limit &&
      overload > caution * std::max(least_overload, overload_sigmas * std::sqrt(usual_.load_variance));
  const bool is_gross = excess > std::max(gross_slowdown, limit_for(usual_.deviation));
  evidence_ =
      std::clamp(evidence_ + std::min(unexplained / limit - 1, 1.0) * seconds, 0.0, settings_.sure_seconds);
  overloaded_seconds_ = is_overloaded ? overloaded_seconds_ + seconds : 0;
  gross_seconds_ = is_gross ? gross_seconds_ + seconds : 0;
  calm_seconds_ = excess < limit / 2 ? calm_seconds_ + seconds : 0;
  if (excess < limit / 2) {
    suspect_since_.reset();
  } else if (!suspect_since_) {
    suspect_since_ = slices_[window_slices / 2].start;
  }

  if (is_open() && calm_seconds_ >= recovered_seconds) return lifecycle_.end(Verdict::over);
  const bool is_sure = evidence_ >= settings_.sure_seconds || overloaded_seconds_ >= overload_seconds ||
                       gross_seconds_ >= gross_seconds;
  if (!is_sure || excess <= limit || !ranks_.has_risen()) return std::nullopt;
  return lifecycle_.add({Verdict::found, std::expm1(excess) / medium_slowdown, std::exp(usual_.log_seconds),
                         window.seconds, std::exp(excess), suspect_since_.value_or(window.start)});
}

}  // namespace ringtap::detect
