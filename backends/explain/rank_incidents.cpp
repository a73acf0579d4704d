#include "explain/rank_incidents.hpp"

#include <algorithm>
#include <tuple>

#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::explain {
namespace {

Labels without_rank(Labels labels) {
  labels.erase("rank");
  return labels;
}

// Each rank's detector has its own noise, and so takes its own time over a gradual change.
double steps_apart(AnomalyKind kind) noexcept {
  return kind == AnomalyKind::shift || kind == AnomalyKind::drift || kind == AnomalyKind::limit ? 100 : 3;
}

double position_of(const Anomaly& anomaly) noexcept {
  return anomaly.step ? static_cast<double>(*anomaly.step) : static_cast<double>(anomaly.row);
}

bool ends_the_steps(const Anomaly& anomaly) noexcept {
  return anomaly.series == "training.step" || anomaly.series == "training.exception";
}

void name_rank(Anomaly& anomaly, bool may_spread) {
  std::string who = "On rank " + core::printable(anomaly.labels.at("rank"));
  if (const auto& incident = anomaly.incident) {
    const std::string all = core::format_count(incident->of_ranks) + " ranks";
    who += incident->ranks == 1 ? (may_spread ? " alone so far, of " : " alone, of ") + all
           : incident->ranks >= incident->of_ranks
               ? ", as on all " + all
               : ", as on " + core::format_count(incident->ranks) + " of " + all;
  }
  anomaly.message.insert(0, who + ", ");
}

// `alike` are of one series and kind. Of those that are near each other, each rank's first is one incident,
// its second another, and so on.
std::vector<std::vector<RankAnomaly*>> incidents_in(std::vector<RankAnomaly*>& alike) {
  std::ranges::stable_sort(alike, {}, [](const RankAnomaly* each) { return position_of(*each->anomaly); });
  std::vector<std::vector<RankAnomaly*>> incidents;
  for (auto each = alike.begin(); each != alike.end();) {
    const Anomaly& first = *(*each)->anomaly;
    const std::size_t earlier = incidents.size();
    std::map<std::string_view, std::size_t> seen;  // by rank
    for (; each != alike.end() &&
           position_of(*(*each)->anomaly) - position_of(first) <= steps_apart(first.kind);
         ++each) {
      const std::size_t nth = earlier + seen[(*each)->anomaly->labels.at("rank")]++;
      (nth == incidents.size() ? incidents.emplace_back() : incidents[nth]).push_back(*each);
    }
  }
  return incidents;
}

}  // namespace

// The steps, and the updates, have no series of their own name.
core::SeriesKey common_series(const Anomaly& anomaly) {
  const bool is_of_steps = ends_the_steps(anomaly) || anomaly.series == "training.update";
  return {is_of_steps ? "training.step_time" : anomaly.series, without_rank(anomaly.labels)};
}

bool is_same_fault(const Anomaly& a, const Anomaly& b) {
  return a.kind == b.kind && a.series == b.series &&
         std::abs(position_of(a) - position_of(b)) <= steps_apart(a.kind) &&
         without_rank(a.labels) == without_rank(b.labels);
}

bool is_well_past(const Anomaly& anomaly, std::int64_t step) noexcept {
  return anomaly.step && static_cast<double>(step) > position_of(anomaly) + steps_apart(anomaly.kind);
}

bool word_incident(std::span<Anomaly* const> members, Incident incident,
                   std::span<const RankState* const> ranks, bool may_spread) {
  const bool is_shared = incident.of_ranks > 1;
  if (is_shared && ends_the_steps(*members.front())) {
    if (std::optional<Anomaly> culprit = find_culprit(members, ranks)) {
      culprit->incident->id = incident.id;
      *members.front() = std::move(*culprit);
      return true;
    }
  }
  for (Anomaly* member : members) {
    if (is_shared) member->incident = incident;
    name_rank(*member, may_spread);
  }
  return false;
}

void find_incidents(std::span<RankAnomaly> anomalies, std::span<const SeriesSummary> series,
                    std::span<const RankState> ranks) {
  using Key = std::pair<std::string, Labels>;
  std::map<Key, std::size_t> ranks_with;
  for (const SeriesSummary& each : series) {
    if (each.labels.contains("rank")) ++ranks_with[{each.name, without_rank(each.labels)}];
  }
  std::map<std::string_view, std::vector<const RankState*>> attempts;
  for (const RankState& rank : ranks) attempts[rank.attempt].push_back(&rank);
  std::map<std::tuple<Key, std::string, AnomalyKind, std::string_view>, std::vector<RankAnomaly*>> groups;
  for (RankAnomaly& each : anomalies) {
    core::SeriesKey key = common_series(*each.anomaly);
    groups[{{std::move(key.name), std::move(key.labels)},
            each.anomaly->series,
            each.anomaly->kind,
            each.attempt}]
        .push_back(&each);
  }
  std::uint64_t next_id = 0;
  for (auto& [key, alike] : groups) {
    const std::size_t of_ranks = ranks_with[std::get<Key>(key)];
    for (const std::vector<RankAnomaly*>& incident : incidents_in(alike)) {
      std::vector<Anomaly*> members(incident.size());
      std::ranges::transform(incident, members.begin(), &RankAnomaly::anomaly);
      const bool has_culprit =
          word_incident(members, {next_id, members.size(), of_ranks}, attempts[incident.front()->attempt]);
      for (RankAnomaly* later : std::span{incident}.subspan(1)) later->is_effect = has_culprit;
      next_id += of_ranks > 1 ? 1 : 0;
    }
  }
}

}  // namespace ringtap::explain
