#include "explain/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/text.hpp"
#include "detect/numbers.hpp"

namespace ringtap::explain {
namespace {

using Cell = detect::Timeline::Cell;
using detect::no_time;
using detect::one_second;

constexpr std::size_t most_scopes = 2;
constexpr std::size_t kept_requests = 2;  // that other evidence does not push out

// To blame the innocent is worse than to say nothing, so all of these are on the safe side.
constexpr double least_share_of_loss = 0.3;  // that a scope has taken
constexpr double least_growth = 1.2;         // of its time
constexpr double growth_beyond_load = 1.5;   // the same, in a server
constexpr double least_time_lost = 0.01;     // of all time, where it is not known how much was lost
constexpr double least_move = 0.25;          // of a series, as a share of its level
constexpr double ranges_beyond = 0.5;        // its usual range, where it has to be
constexpr double usual_samples = 64;         // of the effect, that it is compared with, at least
constexpr std::size_t fewest_usual_cells = 8;

bool is_after(const Cell& cell, Mark mark) noexcept {
  return cell.order >= mark.order && cell.time >= mark.time;
}

// One that straddles `to` is left out.
std::span<const Cell> cells_between(std::span<const Cell> cells, Mark from, Mark to) noexcept {
  const auto first = std::ranges::find_if(cells, [&](const Cell& cell) { return is_after(cell, from); });
  return {first, std::find_if(first, cells.end(), [&](const Cell& cell) {
            return cell.last_order >= to.order && cell.time >= to.time;
          })};
}

// Series of another model or experiment are no witnesses.
bool is_elsewhere(const Labels& labels, const Labels& effect) {
  return std::ranges::any_of(labels, [&](const auto& label) {
    const auto same = effect.find(label.first);
    return same != effect.end() && same->second != label.second;
  });
}

struct Ranked {
  Evidence evidence;
  double rank;  // the lowest is the most telling
  bool is_clear;
};

std::optional<Ranked> as_scope(const Witness& scope, std::span<const Cell> cells, const Episode& episode) {
  if (episode.lost <= 0 || scope.role != SeriesRole::duration || !scope.seconds_per_unit) return std::nullopt;
  const Stretch usual = stretch_of(cells, episode.usual_from, episode.usual_to);
  const Stretch during = stretch_of(cells, episode.onset, the_end);
  if (during.count == 0) return std::nullopt;
  // It may be slower each time, or run more often.
  const bool is_slower = usual.count != 0 && during.mean() >= least_growth * usual.mean();
  const double expected = is_slower ? std::min(usual.mean() * during.count, usual.sum * episode.scale)
                                    : usual.sum * episode.scale;
  const double lost = (during.sum - expected) * *scope.seconds_per_unit;
  const double growth = during.sum / std::max(expected, detect::tiniest);
  if (lost < least_share_of_loss * episode.lost || growth < std::max(least_growth, 0.95 * episode.growth))
    return std::nullopt;

  const auto text = [&](double value) { return core::format_value(figure(value), scope.unit); };
  std::string words = core::display_name(scope.key.name, scope.key.labels);
  if (is_slower) {
    words += " rose to " + text(during.mean()) + ", from " + text(usual.mean());
    if (during.highest > 3 * during.mean()) words += ", and was up to " + text(during.highest);
  } else {
    words += (usual.count == 0 ? " began to run, for " : " ran more often, for ") + text(during.mean()) +
             " each time";
  }
  words += ", which has cost " + core::format_seconds(figure(lost));
  return Ranked{{EvidenceKind::scope,
                 std::move(words),
                 scope.key.name,
                 scope.key.labels,
                 {{"before", usual.count != 0 ? figure(usual.mean()) : 0},
                  {"now", figure(during.mean())},
                  {"lost_seconds", figure(lost)}}},
                -figure(growth),
                true};
}

std::optional<Ranked> as_series(const Witness& series, std::span<const Cell> cells, const Episode& episode) {
  const std::span usual = cells_between(cells, episode.usual_from, episode.usual_to);
  const std::span since = cells_between(cells, episode.usual_to, the_end);
  if (usual.size() < fewest_usual_cells || since.empty()) return std::nullopt;
  const auto extremes = std::ranges::minmax(usual, {}, &Cell::mean);
  const Range range{extremes.min.mean(), extremes.max.mean()};
  // What only rises or only falls, as a counter does, is expected to go on so.
  const double onward = static_cast<double>(since.size()) / static_cast<double>(usual.size());
  const bool has_trend = std::ranges::is_sorted(usual, {}, &Cell::mean) ||
                         std::ranges::is_sorted(usual, std::greater{}, &Cell::mean);
  const double before = has_trend ? usual.back().mean() : stretch_of(usual, {}, the_end).mean();
  const double margin = (range.high - range.low) * (ranges_beyond + (has_trend ? 2 * onward : 0));
  const auto stands_out = [&](double value) {
    return (value > range.high + margin || value < range.low - margin) &&
           std::abs(value - before) > least_move * std::max(std::abs(value), std::abs(before));
  };

  const auto first = std::ranges::find_if(since, stands_out, &Cell::mean);
  if (first == since.end()) return std::nullopt;
  // In a long stretch, one value far out is chance.
  const std::span rest{first, since.end()};
  const double now =
      since.size() <= fewest_usual_cells
          ? std::ranges::max(rest, {}, [&](const Cell& cell) { return std::abs(cell.mean() - before); })
                .mean()
          : stretch_of(rest, {}, the_end).mean();
  if (!stands_out(now) || !std::isfinite(now)) return std::nullopt;
  const bool is_cause_by_nature =
      series.role == SeriesRole::gradient_norm || series.role == SeriesRole::counter;
  return Ranked{
      {EvidenceKind::series,
       core::display_name(series.key.name, series.key.labels) + (now > before ? " rose to " : " fell to ") +
           core::format_value(figure(now), series.unit) + ", from " +
           core::format_value(figure(before), series.unit),
       series.key.name,
       series.key.labels,
       {{"before", figure(before)}, {"now", figure(now)}}},
      static_cast<double>(first->order),
      is_cause_by_nature};
}

}  // namespace

Stretch stretch_of(std::span<const Cell> cells, Mark from, Mark to) noexcept {
  Stretch stretch;
  for (const Cell& cell : cells_between(cells, from, to))
    stretch = {stretch.count + cell.count, stretch.sum + cell.sum, std::max(stretch.highest, cell.highest)};
  return stretch;
}

std::optional<Episode> episode_of(const Witness& effect, double samples, Mark now, bool is_slowdown) {
  const std::vector<Cell> cells = effect.timeline.cells_until(now.order, now.time);
  std::size_t at = cells.size();
  // Returns the index of the cell that ends just before so many more samples, and so many cells.
  const auto go_back = [&](double count, std::size_t fewest) {
    for (std::size_t gone = 0; at > 1 && (count > 0 || gone < fewest); ++gone) count -= cells[--at].count;
    return at - 1;
  };
  if (cells.size() <= fewest_usual_cells) return std::nullopt;
  const std::size_t onset = go_back(std::min(samples, stretch_of(cells, {}, the_end).count / 2), 0);
  const std::size_t usual_to = go_back(3, 1);
  const std::size_t usual_from = go_back(std::max(usual_samples, 2 * samples), 4 * fewest_usual_cells);
  if (usual_from == usual_to) return std::nullopt;

  const auto after = [&](std::size_t cell) { return Mark{cells[cell].last_order + 1}; };
  Episode episode{after(usual_from), after(usual_to), after(onset), now};
  const Stretch usual = stretch_of(cells, episode.usual_from, episode.usual_to);
  const Stretch during = stretch_of(cells, episode.onset, the_end);
  if (during.count != 0) episode.began = cells[onset + 1].time;
  if (!is_slowdown || during.count == 0) return episode;
  episode.scale = during.count / usual.count;
  if (effect.seconds_per_unit) {
    episode.lost = (during.sum - usual.sum * episode.scale) * *effect.seconds_per_unit;
    episode.growth = during.mean() / usual.mean();
  } else if (now.time != no_time) {
    episode.lost =
        static_cast<double>(now.time - cells[onset].time) / one_second * (1 - during.mean() / usual.mean());
  }
  return episode;
}

Episode episode_between(std::int64_t began, std::int64_t now, bool is_slowdown) noexcept {
  constexpr std::int64_t usual_time = 180 * one_second;
  constexpr std::int64_t lead_time = 20 * one_second;  // a request is judged only when it ends
  const std::int64_t onset = began / one_second * one_second;
  const auto lasted = static_cast<double>(std::max(now - onset, one_second));
  return {.usual_from = {0, onset - lead_time - usual_time},
          .usual_to = {0, onset - lead_time},
          .onset = {0, onset},
          .now = the_end,
          .began = began,
          .lost = is_slowdown ? least_time_lost / least_share_of_loss * lasted / one_second : 0,
          .scale = lasted / usual_time,
          .growth = growth_beyond_load};
}

void add_evidence(Anomaly& anomaly, const std::optional<Episode>& episode, std::span<const Witness> others) {
  std::vector<Ranked> scopes;
  std::vector<Ranked> series;
  for (const Witness& other : episode ? others : std::span<const Witness>{}) {
    const auto is_of_other = [&](const Evidence& own) {
      return (own.kind == EvidenceKind::series || own.kind == EvidenceKind::scope) &&
             own.name == other.key.name;
    };
    if (is_elsewhere(other.key.labels, anomaly.labels) ||
        std::ranges::any_of(anomaly.evidence, is_of_other) ||
        (other.key.name == anomaly.series && other.key.labels == anomaly.labels))
      continue;
    const std::vector<Cell> cells = other.timeline.cells_until(episode->now.order, episode->now.time);
    if (auto scope = as_scope(other, cells, *episode)) {
      scopes.push_back(std::move(*scope));
    } else if (auto moved = as_series(other, cells, *episode)) {
      series.push_back(std::move(*moved));
    }
  }
  std::ranges::stable_sort(scopes, {}, &Ranked::rank);
  std::ranges::stable_sort(series, {}, &Ranked::rank);
  scopes.resize(std::min(scopes.size(), most_scopes));
  std::ranges::move(series, std::back_inserter(scopes));

  std::vector<Evidence>& evidence = anomaly.evidence;
  const auto requests =
      static_cast<std::size_t>(std::ranges::count(evidence, EvidenceKind::request, &Evidence::kind));
  std::size_t place = evidence.size() - requests;
  const bool is_clear = place != 0 || (!scopes.empty() && scopes.front().is_clear);
  for (Ranked& each : scopes) {
    if (place + std::min(requests, kept_requests) >= most_evidence) break;
    evidence.insert(evidence.begin() + static_cast<std::ptrdiff_t>(place++), std::move(each.evidence));
  }
  evidence.resize(std::min(evidence.size(), most_evidence));
  if (!is_clear) return;
  anomaly.message += " With it, " + evidence.front().text;
  if (evidence.size() > 1 &&
      (evidence[1].kind == EvidenceKind::tag || evidence[1].kind == EvidenceKind::layer))
    anomaly.message += ", and " + evidence[1].text;
  anomaly.message += '.';
}

double figure(double number) {
  if (number == 0 || !std::isfinite(number)) return number;
  const double digits = std::clamp(3 - std::floor(std::log10(std::abs(number))), -290.0, 290.0);
  const double scale = std::pow(10.0, std::abs(digits));
  return digits > 0 ? std::round(number * scale) / scale : std::round(number / scale) * scale;
}

std::string tag_text(const Labels& tag) {
  const std::string braced = core::display_name("", tag);
  return braced.substr(1, braced.size() - 2);
}

}  // namespace ringtap::explain
