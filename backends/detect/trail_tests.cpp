#include "detect/trail_tests.hpp"

#include <utility>

#include "detect/parameters.hpp"

namespace ringtap::detect {
namespace {

std::size_t level_points() noexcept { return static_cast<std::size_t>(drift::points); }

}  // namespace

void DriftTest::follow(const Trail& trail) noexcept {
  const std::size_t size = trail.points().size();
  if (trail.stride() != stride_) {  // the best of shorter, noisier points was partly luck
    *this = {};
    stride_ = trail.stride();
    for (std::size_t end = level_points(); end < size; ++end) consider(trail, end);
  }
  if (2 * size > level_points()) consider(trail, size);
}

void DriftTest::consider(const Trail& trail, std::size_t end) noexcept {
  const double level = trail.level(end, level_points());
  if (level > best_) return;
  best_ = level;
  best_at_ = trail.samples() - trail.stride() * static_cast<double>(trail.points().size() - end);
  const auto back = static_cast<std::size_t>(drift::gain_stretch * best_at_ / trail.stride());
  gain_ = trail.level(end - std::min(back, end - 1), level_points()) - level;
}

std::optional<Alarm> DriftTest::judge(const Trail& trail, double scale, double least_rise, double gain_undone,
                                      double threshold) const noexcept {
  const std::span points = trail.points();
  if (points.size() <= level_points()) return std::nullopt;
  const double since = trail.samples() - best_at_;
  const double rise = std::ranges::min(points.last(level_points())) - best_;
  // After a drop, as at an epoch's start, a loss creeps back some of the way.
  const double matters =
      scale * std::max(least_rise, drift::brief_rise / std::sqrt(since)) + gain_undone * gain_;
  if (!(rise > threshold * matters)) return std::nullopt;
  const double allowed = threshold * std::max(matters, drift::sigmas * trail.noise());
  if (rise <= allowed) return std::nullopt;
  const double now = trail.level(points.size(), level_points());
  return Alarm{Finding::drift, 0, {best_, best_ + allowed}, confidence_of(rise / allowed), best_, now, since};
}

bool ProgressTest::is_due(double samples, double steps_per_sample) const noexcept {
  return !is_decided_ && samples >= progress::samples && samples * steps_per_sample >= progress::steps;
}

std::optional<Alarm> ProgressTest::judge(const Trail& trail, double start, double sigma,
                                         double steps_per_sample) noexcept {
  const std::span points = trail.points();
  if (!is_due(trail.samples(), steps_per_sample)) return std::nullopt;
  const std::size_t quarter = points.size() / 4;
  const double now = mean_of(points.last(quarter));
  const double least = progress::least_fall * std::abs(now);
  const double noise = trail.noise();
  const auto error_of = [&](std::size_t count) {
    return progress::sigmas * noise *
           std::sqrt(1 / static_cast<double>(count) + 1 / static_cast<double>(quarter));
  };

  // All of its fall may have been in its first value, or in its first few points. That takes more, as a model
  // that learns nothing also settles a little. Each look is a chance for noise to pass for a fall, so it
  // looks once for each stride.
  if (std::exchange(stride_, trail.stride()) != trail.stride()) {
    const double sudden = progress::least_sudden_fall * std::abs(now);
    is_decided_ = start - now > std::max(sudden, progress::sigmas * sigma);
    for (std::size_t count = 1; count <= quarter; count *= 2) {
      const double needed = std::max(2 * count > quarter ? least : sudden, error_of(count));
      is_decided_ |= mean_of(points.first(count)) - now > needed;
    }
  }
  is_decided_ |= !trail.has_its_start();

  const double before = mean_of(points.first(quarter));
  const bool is_falling = mean_of(points.last(2 * quarter).first(quarter)) - now > error_of(quarter);
  if (is_decided_ || is_falling || positive_part(before - now) + error_of(quarter) / 2 > least)
    return std::nullopt;
  is_decided_ = true;
  return Alarm{
      Finding::no_progress, harm_of(Severity::medium), {-infinity, before - least}, 0.75, before, now,
      trail.samples()};
}

}  // namespace ringtap::detect
