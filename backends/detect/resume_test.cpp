#include "detect/resume_test.hpp"

#include <array>

#include "detect/numbers.hpp"
#include "detect/parameters.hpp"

namespace ringtap::detect {
namespace {

constexpr std::size_t level_samples = 8;

}  // namespace

Standing standing_of(std::span<const double> values) noexcept {
  double steps = 0;
  for (std::size_t i = 1; i != values.size(); ++i)
    steps += std::abs(capped(values[i]) - capped(values[i - 1]));
  std::array<double, level_samples> last{};
  const std::size_t count = std::min(values.size(), last.size());
  std::ranges::transform(values.last(count), last.begin(), capped);
  return {median_of({last.data(), count}),
          sigma_per_mean_deviation * steps / static_cast<double>(values.size() - 1) / std::sqrt(2.0)};
}

std::optional<Alarm> judge_resume(const Standing& before, std::span<const double> values,
                                  double threshold) noexcept {
  const double now = capped(mean_of(values));
  const double scale = std::max({std::abs(before.level), before.sigma, tiniest});
  const double error = before.sigma * std::sqrt(1 / static_cast<double>(values.size()) + 2.0 / level_samples);
  const double allowed = threshold * std::max(resume::least_rise * scale, resume::sigmas * error);
  const double rise = now - before.level;
  // Far lower is no good news: labels are masked or leak. One or two values may be masked batches.
  const bool has_collapsed = static_cast<double>(values.size()) >= zero::samples && -rise > allowed &&
                             now >= 0 && resume::least_fall * now < before.level;
  if (rise <= allowed && !has_collapsed) return std::nullopt;
  return Alarm{Finding::resumed_elsewhere,
               has_collapsed ? harm_of(Severity::high) : rise / scale / loss::medium_rise,
               {before.level - allowed, before.level + allowed},
               confidence_of(std::abs(rise) / allowed),
               before.level,
               now};
}

}  // namespace ringtap::detect
