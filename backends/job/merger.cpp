#include "job/merger.hpp"

#include <algorithm>

#include "config/properties.hpp"
#include "core/text.hpp"
#include "explain/rank_incidents.hpp"
#include "job/analysis.hpp"

namespace ringtap::job {
namespace {

// Says whose its findings are. A rank is also a label, and keeps its series apart. Its anomalies are
// attributed once all ranks' are known.
void attribute(const Properties& properties, bool is_alone, pipeline::RawSnapshot& process) {
  const std::string rank{config::text_of(properties, config::key::rank)};
  if (rank.empty() && is_alone) return;
  const std::string who = owner_of(properties);
  for (Anomaly& anomaly : process.partial.anomalies) {
    if (rank.empty()) anomaly.message.insert(0, "On " + who + ", ");
  }
  domains::for_each_summary_list([&](auto list) {
    for (auto& summary : process.partial.*list)
      summary.experiment += summary.experiment.empty() ? who : ", " + who;
  });
  if (rank.empty()) return;
  for (analysis::SeriesData& series : process.series) series.key.labels.emplace(config::key::rank, rank);
}

}  // namespace

std::string owner_of(const Properties& process) {
  const bool is_rank = process.contains(config::key::rank);
  return (is_rank ? "rank " : "pid ") +
         core::printable(config::text_of(process, is_rank ? config::key::rank : config::key::pid));
}

void Merger::add(pipeline::RawSnapshot process, const Properties& properties, std::string attempt,
                 bool is_alone) {
  attribute(properties, is_alone, process);
  for (analysis::SeriesData& series : process.series) {
    const auto [place, is_new] = places_.emplace(series.key, all_.series.size());
    if (is_new) {
      all_.series.push_back(std::move(series));
    } else {
      all_.series[place->second].append(series);
    }
  }
  domains::for_each_summary_list(
      [&](auto list) { std::ranges::move(process.partial.*list, std::back_inserter(all_.partial.*list)); });
  for (auto& [key, value] : process.partial.config) all_.partial.config[key] = std::move(value);
  all_.partial.earlier_anomalies += process.partial.earlier_anomalies;
  all_.partial.worst = std::max(all_.partial.worst, process.partial.worst);

  const std::string rank{config::text_of(properties, config::key::rank)};
  const std::string* its_attempt = &*attempts_.insert(std::move(attempt)).first;
  std::optional<Time> order;
  for (Anomaly& anomaly : process.partial.anomalies) {
    order = std::max(order, anomaly.time);
    const bool is_of_rank = !rank.empty() && anomaly.labels.emplace(config::key::rank, rank).second;
    anomalies_.push_back({std::move(anomaly), order, is_of_rank ? its_attempt : nullptr});
  }
  if (anomalies_.size() > most_anomalies + most_anomalies / 4) keep_worst();
}

void Merger::add(Anomaly anomaly) {
  all_.partial.worst = std::max(all_.partial.worst, std::optional{anomaly.severity});
  const std::optional<Time> order = anomaly.time;
  anomalies_.push_back({std::move(anomaly), order, nullptr});
}

Snapshot Merger::finish() && {
  keep_worst();
  Snapshot snapshot = std::move(all_).finish();
  std::vector<explain::RankAnomaly> of_ranks;
  for (Kept& kept : anomalies_) {
    if (kept.attempt != nullptr) of_ranks.push_back({&kept.anomaly, *kept.attempt});
  }
  explain::find_incidents(of_ranks, snapshot.series, ranks_);
  auto of_rank = of_ranks.begin();
  for (Kept& kept : anomalies_) {
    if (kept.attempt == nullptr || !of_rank++->is_effect)
      snapshot.anomalies.push_back(std::move(kept.anomaly));
  }
  return snapshot;
}

void Merger::keep_worst() {
  std::ranges::stable_sort(anomalies_, {}, &Kept::order);
  if (anomalies_.size() <= most_anomalies) return;
  std::ranges::stable_sort(anomalies_, {}, [](const Kept& kept) { return kept.anomaly.severity; });
  const std::size_t excess = anomalies_.size() - most_anomalies;
  anomalies_.erase(anomalies_.begin(), anomalies_.begin() + static_cast<std::ptrdiff_t>(excess));
  all_.partial.earlier_anomalies += excess;
  std::ranges::stable_sort(anomalies_, {}, &Kept::order);
}

}  // namespace ringtap::job
