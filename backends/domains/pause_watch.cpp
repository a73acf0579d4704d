#include "domains/pause_watch.hpp"

#include <algorithm>

#include "explain/verdict_wording.hpp"

namespace ringtap::domains {
namespace {

constexpr double least_pause_seconds = 0.05;   // a user notices no less
constexpr double pause_growth = 2.5;           // times the longest that the scope has taken,
constexpr double scope_memory_seconds = 3600;  // which fades
constexpr double learning_seconds = 30;        // at first, all is usual
constexpr double least_silence = 0.8;          // of a pause: its cell's time is not exact

constexpr std::ptrdiff_t fewest_pauses = 3;   // with open requests
constexpr double pause_window_seconds = 300;  // then a pause that raised no alarm is learned
constexpr double least_pausing_seconds = 10;
constexpr double least_pause_share = 0.01;    // of the time
constexpr double medium_pause_share = 0.025;  // so a tenth is `high`
constexpr double gaps_per_recovery = 4;       // with no pause, times the usual gap between two,
constexpr double least_recovery_seconds = 30;

}  // namespace

void PauseWatch::add_silence(std::int64_t from, std::int64_t to, bool has_requests) {
  constexpr std::size_t most_silences = 128;  // more than fit in the seconds that are looked at
  if (Stretch{from, to}.seconds() < least_silence * least_pause_seconds) return;
  if (silences_.size() == most_silences) silences_.pop_front();
  silences_.push_back({from, to, has_requests});
}

auto PauseWatch::if_silent(Stretch stretch) const noexcept -> std::optional<Stretch> {
  const auto found = std::ranges::find_if(silences_, [&](const Stretch& silence) {
    return Stretch{std::max(silence.from, stretch.from), std::min(silence.to, stretch.to)}.seconds() >=
           least_silence * stretch.seconds();
  });
  if (found == silences_.end()) return std::nullopt;
  return Stretch{stretch.from, stretch.to, found->has_requests};
}

// It reads the second before the one that closes, as a silence is known only once it has ended.
void PauseWatch::read_scopes(std::int64_t time, const analysis::SeriesTable& table) {
  std::optional<std::tuple<double, Scope*, Stretch>>
      pause;  // a scope around it is as long, and has grown less
  table.for_each_witness([&](const analysis::SeriesState& series) {
    const analysis::Watch& watch = series.watcher().watch();
    if (!watch.is_scope || watch.role != SeriesRole::duration || !watch.has_role_detector()) return;
    const auto [place, is_new] = scopes_.try_emplace(series.index());
    Scope& scope = place->second;
    if (is_new) scope = {series.data().key, watch.threshold.value_or(1)};
    double longest = scope.longest * (1 - 1 / scope_memory_seconds);
    for (const detect::Timeline::Cell& cell : series.timeline()->fine_cells()) {
      if (cell.time < time - 2 * detect::one_second || cell.time >= time - detect::one_second) continue;
      const Stretch stretch{cell.time - static_cast<std::int64_t>(std::clamp(cell.highest, 0.0, 1e6) * 1e9),
                            cell.time};
      const double growth = cell.highest / std::max(scope.longest, 1e-9);
      if (seconds_ < learning_seconds || cell.highest < least_pause_seconds ||
          growth < scope.threshold * pause_growth) {
        // While it pauses, it is not to creep up to them.
        if (scope.pauses.empty()) longest = std::max(longest, cell.highest);
      } else if (const auto silent = if_silent(stretch);
                 silent && (!pause || growth > std::get<double>(*pause))) {
        pause = {growth, &scope, *silent};
      }
    }
    scope.longest = longest;
  });
  if (pause) std::get<Scope*>(*pause)->pauses.push_back(std::get<Stretch>(*pause));
}

void PauseWatch::close_second(std::int64_t time, const analysis::SeriesTable& table,
                              std::vector<explain::Fault>& faults) {
  ++seconds_;
  read_scopes(time, table);
  for (auto& [index, scope] : scopes_) {
    for (; !scope.pauses.empty() &&
           detect::seconds_between(scope.pauses.front().to, time) > pause_window_seconds;
         scope.pauses.pop_front()) {
      if (culprit_ != index) scope.longest = std::max(scope.longest, scope.pauses.front().seconds());
    }
    double share = 0;
    const auto verdict = culprit_.value_or(index) == index ? judge(scope, time, share) : std::nullopt;
    if (!verdict) continue;
    explain::Fault& fault = faults.emplace_back(explain::fault_of(scope.key, "pauses", *verdict, time, 0));
    fault.trouble = explain::Trouble::congestion;
    if (!fault.is_over) {
      fault.anomaly.row = table.series(index).data().moments.count - 1;
      explain::word_pauses(fault.anomaly, *verdict, scope.pauses.size(), share);
    }
    culprit_ = fault.is_over ? std::nullopt : std::optional{index};
  }
}

std::optional<detect::Verdict> PauseWatch::judge(Scope& scope, std::int64_t time, double& share) {
  const auto count = static_cast<double>(scope.pauses.size());
  double paused = 0;
  for (const Stretch& pause : scope.pauses) paused += pause.seconds();
  const double span = count != 0 ? Stretch{scope.pauses.front().from, scope.pauses.back().from}.seconds() : 0;
  const double gap = span / std::max(count - 1, 1.0);
  if (lifecycle_.is_open()) {
    const bool is_over = count == 0 || detect::seconds_between(scope.pauses.back().to, time) >
                                           std::max(least_recovery_seconds, gaps_per_recovery * gap);
    if (is_over || lifecycle_.is_old(time)) {
      if (!is_over) scope.longest = paused / count;
      scope.pauses.clear();
      return lifecycle_.end(is_over ? detect::Verdict::over : detect::Verdict::now_usual);
    }
  }
  const auto felt = std::ranges::count_if(scope.pauses, &Stretch::has_requests);
  if (felt < fewest_pauses || span < least_pausing_seconds) return std::nullopt;
  share = paused / (span + gap);
  if (share < least_pause_share) return std::nullopt;
  return lifecycle_.add({detect::Verdict::found, share / medium_pause_share, scope.longest, paused / count, 0,
                         scope.pauses.front().from});
}

}  // namespace ringtap::domains
