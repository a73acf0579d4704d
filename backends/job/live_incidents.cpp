#include "job/live_incidents.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace ringtap::job {
namespace {

// A process writes within half a second, and is read within another.
constexpr std::chrono::seconds longest_hold{2};

// In a storm, an anomaly is matched with only so many before it, and that many told ones are kept.
constexpr std::size_t most_matched = 1024;

const std::string& rank_of(const Anomaly& anomaly) { return anomaly.labels.at("rank"); }

}  // namespace

// A rank's second anomaly is a second incident, as when its first has grown worse.
void LiveIncidents::add(Anomaly anomaly, const std::string& attempt, Clock::time_point now) {
  const auto recent =
      incidents_.end() - static_cast<std::ptrdiff_t>(std::min(incidents_.size(), most_matched));
  auto incident = std::find_if(recent, incidents_.end(), [&](const Pending& each) {
    return each.attempt == attempt && explain::is_same_fault(each.members.front(), anomaly) &&
           std::ranges::count(each.members, rank_of(anomaly), rank_of) == 0 &&
           (!each.told || anomaly.severity <= each.told->severity);
  });
  if (incident == incidents_.end()) incident = incidents_.insert(incident, {attempt, now, {}});
  incident->open_ranks.insert(rank_of(anomaly));
  incident->members.push_back(std::move(anomaly));
}

// One end is also that of the rank's earlier, milder anomalies, but only the latest incident tells it.
void LiveIncidents::add_end(const Anomaly& end, const std::string& attempt) {
  bool is_latest = true;
  std::for_each(incidents_.rbegin(), incidents_.rend(), [&](auto& each) {
    const Anomaly& first = each.members.front();
    if (each.attempt != attempt || first.kind != end.kind ||
        explain::common_series(first) != explain::common_series(end) ||
        each.open_ranks.erase(rank_of(end)) == 0)
      return;
    if (std::exchange(is_latest, false)) each.end = end;
  });
}

void LiveIncidents::take(Clock::time_point now, const Peers& peers_of, std::vector<Anomaly>& news) {
  for (Pending& incident : incidents_) {
    if (!incident.told) {
      const Anomaly& first = incident.members.front();
      const std::vector<explain::RankState> peers = peers_of(incident.attempt, explain::common_series(first));
      const bool may_spread = std::ranges::any_of(peers, [&](const explain::RankState& peer) {
        return peer.fate == explain::RankState::Fate::running &&
               std::ranges::count(incident.members, peer.rank, rank_of) == 0 &&
               !(peer.step && explain::is_well_past(first, *peer.step));
      });
      if (may_spread && now - longest_hold < incident.since) continue;
      tell(incident, peers, may_spread);
      news.push_back(*incident.told);
    }
    if (!incident.end || !incident.open_ranks.empty()) continue;
    Anomaly& over = news.emplace_back(*incident.told);
    over.began = incident.end->began;
    over.ended = incident.end->ended;
    over.message =
        (incident.members.size() == 1 ? "On rank " + core::printable(rank_of(*incident.end)) + ", " : "") +
        incident.end->message;
    incident.end.reset();
  }
  while (incidents_.size() > most_matched && incidents_.front().told) incidents_.pop_front();
}

void LiveIncidents::tell(Pending& incident, const std::vector<explain::RankState>& peers, bool may_spread) {
  std::vector<Anomaly> worded = incident.members;
  std::ranges::stable_sort(worded, [](const Anomaly& a, const Anomaly& b) {
    return std::pair{b.severity, a.time} < std::pair{a.severity, b.time};
  });
  const auto addresses_in = [](auto& items) {
    std::vector<decltype(items.data())> addresses(items.size());
    std::ranges::transform(items, addresses.begin(), [](auto& each) { return &each; });
    return addresses;
  };
  explain::word_incident(addresses_in(worded),
                         {next_id_++, worded.size(), std::max(peers.size(), worded.size())},
                         addresses_in(peers), may_spread);
  incident.told = std::move(worded.front());
}

}  // namespace ringtap::job
