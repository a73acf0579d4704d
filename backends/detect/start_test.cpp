#include "detect/start_test.hpp"

#include "detect/numbers.hpp"
#include "detect/spike_test.hpp"

namespace ringtap::detect {
namespace {

// The first two points are often far above the rest, so they count only until there are others.
double highest_of_last(std::span<const double> points) noexcept {
  const double count = std::max(2.0, std::min(static_cast<double>(points.size()) - 2, forecast::youngest));
  return std::ranges::max(points.last(std::min(points.size(), static_cast<std::size_t>(count))));
}

// A series that has jumped before may jump again.
double beyond_its_steps(std::span<const double> points) noexcept {
  double step = 0;
  for (std::size_t i = points.size() / 8 + 1; i < points.size(); ++i)
    step = std::max(step, points[i] - points[i - 1]);
  return spike::lone_peaks * step;
}

std::optional<Jump> exceed(std::span<const double> points, double value, double ratio,
                           bool must_fall) noexcept {
  if (points.empty()) return std::nullopt;
  double level = highest_of_last(points);
  if (value <= level || (value > 0) != (level > 0)) return std::nullopt;
  for (std::size_t i = 1; i < points.size(); ++i) {  // noise that has doubled it can quadruple it
    if (points[i - 1] > 0) ratio = std::max(ratio, std::pow(points[i] / points[i - 1], 2));
  }
  const double first = std::ranges::max(points.first(std::min<std::size_t>(2, points.size())));
  if (must_fall && first > 0 && level <= ratio * first) level = std::min(level, first);
  const double allowed = std::max(level * (level > 0 ? ratio : 1 / ratio) - level, beyond_its_steps(points));
  return level != 0 && value - level > allowed ? std::optional{Jump{level, allowed}} : std::nullopt;
}

}  // namespace

// Noise can do that once, and the more easily the fewer points there are. Twice in a row it seldom does.
std::optional<Jump> find_gross_jump(std::span<const double> points, double value, bool must_fall,
                                    double threshold) noexcept {
  if (points.empty()) return std::nullopt;
  const double ratio = 1 + threshold * start::gross_rise;
  const double lone_ratio =
      std::max(ratio, 2 * threshold * policy::gross_ratio / static_cast<double>(points.size()));
  if (const auto jump = exceed(points, value, lone_ratio, must_fall); jump && points.size() > 1) return jump;
  return exceed(points.first(points.size() - 1), std::min(value, points.back()),
                points.size() == 2 ? 2 * ratio : ratio, must_fall);
}

std::optional<Jump> find_jump_over_noise(const Trail& trail, double value, double threshold) noexcept {
  const std::span points = trail.points();
  if (static_cast<double>(points.size()) < forecast::youngest) return std::nullopt;
  const double level = highest_of_last(points);
  if (value <= level) return std::nullopt;
  const double sigma = trail.noise();
  const auto [lowest, highest] = std::ranges::minmax(points);
  const double skew = lowest < 0 && highest > 0 ? 1 : skew_of(sigma, level);
  const double allowed = threshold * std::max(spike::lone_sigmas * sigma * skew, beyond_its_steps(points));
  return value - level > allowed ? std::optional{Jump{level, allowed, sigma}} : std::nullopt;
}

}  // namespace ringtap::detect
