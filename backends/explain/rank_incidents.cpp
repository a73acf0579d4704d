// Joining the anomalies of several ranks into incidents.
#include "explain/explain.hpp"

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
std::uint64_t steps_apart(AnomalyKind kind) noexcept {
  return kind == AnomalyKind::shift || kind == AnomalyKind::drift || kind == AnomalyKind::limit ? 100 : 3;
}

std::int64_t position_of(const Anomaly* anomaly) noexcept {
  return anomaly->step.value_or(static_cast<std::int64_t>(anomaly->row));
}

void name_rank(Anomaly& anomaly) {
  std::string who = "On rank " + core::printable(anomaly.labels.at("rank"));
  if (const auto& incident = anomaly.incident) {
    const std::string all = core::format_count(incident->of_ranks) + " ranks";
    who += incident->ranks == 1 ? " alone, of " + all
           : incident->ranks >= incident->of_ranks
               ? ", as on all " + all
               : ", as on " + core::format_count(incident->ranks) + " of " + all;
  }
  anomaly.message.insert(0, who + ", ");
}

// `alike` are of one series and kind. Of those that are near each other, each rank's first is one incident,
// its second another, and so on.
void group(std::vector<Anomaly*>& alike, std::size_t of_ranks, std::uint64_t& next_id) {
  std::ranges::stable_sort(alike, {}, position_of);
  for (auto first = alike.begin(); first != alike.end();) {
    const auto is_far = [start = static_cast<std::uint64_t>(position_of(*first))](const Anomaly* each) {
      return static_cast<std::uint64_t>(position_of(each)) - start > steps_apart(each->kind);
    };
    const auto end = std::find_if(first, alike.end(), is_far);
    std::map<std::string_view, std::size_t> seen;  // by rank
    std::vector<std::vector<Anomaly*>> incidents;
    for (; first != end; ++first) {
      const std::size_t nth = seen[(*first)->labels.at("rank")]++;
      (nth == incidents.size() ? incidents.emplace_back() : incidents[nth]).push_back(*first);
    }
    for (const std::vector<Anomaly*>& members : incidents) {
      for (Anomaly* member : members) member->incident = {next_id, members.size(), of_ranks};
      ++next_id;
    }
  }
}

}  // namespace

void find_incidents(std::span<const RankAnomaly> anomalies, std::span<const SeriesSummary> series) {
  using Key = std::pair<std::string_view, Labels>;
  std::map<Key, std::size_t> ranks_with;
  for (const SeriesSummary& each : series) {
    if (each.labels.contains("rank")) ++ranks_with[{each.name, without_rank(each.labels)}];
  }
  std::map<std::tuple<Key, AnomalyKind, std::string_view>, std::vector<Anomaly*>> groups;
  for (const auto& [anomaly, attempt] : anomalies) {
    // These are of the steps, which have no series of their own name.
    const bool is_of_steps = anomaly->series == "training.step" || anomaly->series == "training.exception";
    const std::string_view name = is_of_steps ? "training.step_time" : std::string_view{anomaly->series};
    groups[{{name, without_rank(anomaly->labels)}, anomaly->kind, attempt}].push_back(anomaly);
  }
  std::uint64_t next_id = 0;
  for (auto& [key, alike] : groups) {
    if (const std::size_t ranks = ranks_with[std::get<Key>(key)]; ranks > 1) group(alike, ranks, next_id);
    for (Anomaly* anomaly : alike) name_rank(*anomaly);
  }
}

}  // namespace ringtap::explain
