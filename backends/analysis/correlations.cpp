// The `correlation` pattern, as measured between two series.
#include "analysis/patterns.hpp"

#include <cmath>
#include <numeric>

#include "core/format.hpp"

namespace ringtap::analysis {
namespace {

constexpr std::size_t fewest_points = 16;
constexpr double least_correlation = 0.5;
constexpr double least_in_each_half = 0.5;  // of the whole
constexpr double standard_errors = 5;       // so that none of 2,000 pairs passes by chance
constexpr std::size_t most_lags = 64;
constexpr std::size_t most_correlations = 32;

// A series' residuals, one for each of its places, which rise.
struct Track {
  const SeriesData* data;
  std::vector<std::int64_t> places;
  std::vector<double> values;
};

// Since the last rollback. Samples that share a place are averaged.
std::optional<Track> track_of(const SeriesData& data, const simd::Kernels& kernels) {
  if (!data.places) return std::nullopt;
  const std::vector<std::int64_t> places = data.places->latest(longest_pattern);
  const std::vector<double> values = data.window.latest(places.size());
  Track track{&data, {}, {}};
  double sharing = 0;
  for (std::size_t i = 0; i != places.size(); ++i) {
    if (i != 0 && places[i] < places[i - 1]) track = {&data, {}, {}};
    if (track.places.empty() || places[i] != track.places.back()) {
      track.places.push_back(places[i]);
      track.values.push_back(0);
      sharing = 0;
    }
    const double weight = 1 / ++sharing;
    track.values.back() = track.values.back() * (1 - weight) + values[i] * weight;
  }
  std::optional<Residuals> residuals = detrend(track.values, kernels);
  if (!residuals) return std::nullopt;
  track.values = std::move(residuals->values);
  return track;
}

// Rows line up only in series that have had as many, and steps only within an experiment and a rank.
bool can_share_places(const SeriesData& a, const SeriesData& b) {
  const auto agree_on = [&](const char* label) {
    const auto of_a = a.key.labels.find(label);
    const auto of_b = b.key.labels.find(label);
    return of_a == a.key.labels.end() || of_b == b.key.labels.end() || of_a->second == of_b->second;
  };
  return a.place_kind == b.place_kind && agree_on("experiment") && agree_on("rank") &&
         (a.place_kind != PlaceKind::row || a.moments.count + a.nonfinite == b.moments.count + b.nonfinite);
}

// Two slow series agree by chance far more often than two quick ones: Bartlett's formula says by how much.
double independent_points(std::span<const double> x, std::span<const double> y,
                          const simd::Kernels& kernels) {
  std::vector<double> of_x(std::min(most_lags, x.size() / 4));
  std::vector<double> of_y(of_x.size());
  kernels.autocorrelation(x.data(), x.size(), of_x.size(), of_x.data());
  kernels.autocorrelation(y.data(), y.size(), of_y.size(), of_y.data());
  const double overlap = 2 * std::inner_product(of_x.begin(), of_x.end(), of_y.begin(), 0.0) - 1;
  return static_cast<double>(x.size()) / std::max(overlap, 1.0);
}

std::optional<Pattern> correlate(const Track& a, const Track& b, const simd::Kernels& kernels) {
  std::vector<double> x;
  std::vector<double> y;
  for (std::size_t i = 0, j = 0; i != a.places.size() && j != b.places.size();) {
    const auto order = a.places[i] <=> b.places[j];
    if (std::is_eq(order)) {
      x.push_back(a.values[i]);
      y.push_back(b.values[j]);
    }
    i += std::is_lteq(order) ? 1U : 0U;
    j += std::is_gteq(order) ? 1U : 0U;
  }
  if (x.size() < fewest_points) return std::nullopt;
  const double r = kernels.correlation(x.data(), y.data(), x.size());
  const double strength = std::abs(r);
  // One shared incident, such as a steep beginning, is no pattern: it must show in both halves.
  const std::size_t half = x.size() / 2;
  const auto shows_from = [&](std::size_t first) {
    return kernels.correlation(&x[first], &y[first], half) / r >= least_in_each_half;
  };
  if (strength < least_correlation || !shows_from(0) || !shows_from(half) ||
      !(std::atanh(strength) * std::sqrt(independent_points(x, y, kernels) - 3) >= standard_errors))
    return std::nullopt;

  Pattern pattern = describe(*a.data, PatternType::correlation,
                             r > 0 ? Direction::increasing : Direction::decreasing, strength, r * r,
                             (r > 0 ? " moves with " : " moves against ") +
                                 core::display_name(b.data->key.name, b.data->key.labels) +
                                 " (r = " + core::format_number(std::round(r * 100) / 100) + ')');
  pattern.other = b.data->key.name;
  pattern.other_labels = b.data->key.labels;
  return pattern;
}

}  // namespace

std::vector<Pattern> find_correlations(std::span<const SeriesData> series, const simd::Kernels& kernels) {
  std::vector<Track> tracks;
  std::vector<Pattern> patterns;
  for (const SeriesData& data : series) {
    if (tracks.size() == most_correlated_series) break;
    std::optional<Track> track = track_of(data, kernels);
    if (!track) continue;
    for (const Track& earlier : tracks) {
      if (!can_share_places(*earlier.data, data)) continue;
      if (auto pattern = correlate(earlier, *track, kernels)) patterns.push_back(std::move(*pattern));
    }
    tracks.push_back(std::move(*track));
  }
  rank(patterns);
  patterns.resize(std::min(patterns.size(), most_correlations));
  return patterns;
}

}  // namespace ringtap::analysis
