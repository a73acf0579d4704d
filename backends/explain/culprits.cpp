#include "explain/culprits.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "core/text.hpp"
#include "explain/evidence.hpp"
#include "explain/place.hpp"

namespace ringtap::explain {
namespace {

using Fate = RankState::Fate;

constexpr std::int64_t steps_of_a_standstill = 3;  // between the ranks that are in it
constexpr std::size_t most_named = 6;              // of a list of ranks

// A rank in a job that has stopped.
struct Stopped {
  const RankState* state;
  std::span<const Evidence> evidence;
  Place place;
  bool is_gone;  // nothing has been heard from it in the silence
};

using Group = std::vector<Stopped>;

const RankState* state_of(const Anomaly& anomaly, std::span<const RankState* const> ranks) {
  const auto found = std::ranges::find(ranks, anomaly.labels.at("rank"), &RankState::rank);
  return found != ranks.end() ? *found : nullptr;
}

// "rank 2", "ranks 0, 1 and 3"
std::string names_of(const Group& group) {
  std::string names = group.size() == 1 ? "rank " : "ranks ";
  const std::size_t named = std::min(group.size(), most_named);
  for (std::size_t i = 0; i != named; ++i)
    names += (i == 0 ? "" : i + 1 == group.size() ? " and " : ", ") + core::printable(group[i].state->rank);
  return named == group.size() ? names : names + " and " + core::format_count(group.size() - named) + " more";
}

std::string others_of(std::size_t count) {
  return count == 1 ? "The other rank" : "The other " + core::format_count(count) + " ranks";
}

// The largest first.
std::vector<Group> by_place(const Group& all) {
  std::vector<Group> groups;
  for (const Stopped& each : all) {
    const auto same =
        std::ranges::find_if(groups, [&](const Group& g) { return g[0].place.is_same_as(each.place); });
    (same != groups.end() ? *same : groups.emplace_back()).push_back(each);
  }
  std::ranges::stable_sort(groups, std::greater{}, &Group::size);
  return groups;
}

void add_places(const Group& all, Anomaly& anomaly) {
  for (const Group& group : by_place(all)) {
    if (anomaly.evidence.size() == most_evidence) return;
    const RankState& first = *group[0].state;
    anomaly.evidence.push_back({EvidenceKind::rank,
                                names_of(group) +
                                    (group.size() == 1 ? ", on " + core::printable(first.host) + ", " : " ") +
                                    group[0].place.text(false),
                                first.rank,
                                {},
                                {{"ranks", static_cast<double>(group.size())}}});
  }
}

// Those that have said so, and those that have come no further.
Group stopped_ranks(std::span<Anomaly* const> members, std::span<const RankState* const> ranks) {
  const Anomaly& first = *members.front();
  const Time began = first.began.value_or(Time{});
  const Time midway = began + (first.time.value_or(began) - began) / 2;
  Group all;
  for (const RankState* state : ranks) {
    const auto own = std::ranges::find_if(
        members, [&](const Anomaly* each) { return each->labels.at("rank") == state->rank; });
    if (own != members.end()) {
      all.push_back({state, (*own)->evidence, Place::of((*own)->evidence), (*own)->began == std::nullopt});
    } else if (state->step && first.step &&
               std::abs(static_cast<double>(*state->step) - static_cast<double>(*first.step)) <=
                   steps_of_a_standstill) {
      all.push_back({state, state->place, Place::of(state->place), state->last_seen < midway});
    }
  }
  // By number, where they are numbers.
  std::ranges::stable_sort(all, {}, [](const Stopped& each) {
    return std::pair{each.state->rank.size(), each.state->rank};
  });
  return all;
}

struct Blame {
  Group culprits;
  Group others;
};

template <class Predicate>
Blame split(const Group& all, Predicate is_culprit) {
  Blame blame;
  for (const Stopped& each : all) (is_culprit(each) ? blame.culprits : blame.others).push_back(each);
  return blame;
}

bool waits(const Stopped& rank) noexcept { return rank.place.is_in_collective; }

// A rank that has gone; or else those outside a collective that the rest are in; or else the odd ones out.
Blame judge(const Group& all) {
  Blame gone = split(all, [](const Stopped& each) { return each.is_gone; });
  const bool have_ended =
      std::ranges::any_of(gone.culprits, [](const Stopped& each) { return each.state->fate == Fate::ended; });
  const bool are_few = 2 * gone.culprits.size() <= all.size() && !have_ended;
  if (!gone.culprits.empty() && (are_few || std::ranges::any_of(gone.others, waits))) return gone;

  const Group& present = gone.others;
  Blame outside = split(present, std::not_fn(waits));
  if (!outside.culprits.empty() && !outside.others.empty()) return outside;
  const std::vector<Group> groups = by_place(present);
  if (groups.empty() || 2 * groups[0].size() <= present.size() || !groups[0][0].place.is_known()) return {};
  return split(present, [&](const Stopped& each) { return !each.place.is_same_as(groups[0][0].place); });
}

std::string predicate_of(const Group& culprits) {
  const Stopped& first = culprits.front();
  const bool is_one = culprits.size() == 1;
  if (!first.is_gone) {
    const bool is_one_place = by_place(culprits).size() == 1;
    return (is_one         ? " hangs "
            : is_one_place ? " hang "
                           : " hang, the first of them ") +
           (first.place.is_known() ? first.place.text(true) : "in no scope");
  }
  const Fate fate = first.state->fate;
  return std::string{is_one ? " has " : " have "} + (fate == Fate::died    ? "died"
                                                     : fate == Fate::ended ? "ended"
                                                                           : "not been heard from");
}

std::optional<Anomaly> blame_hang(std::span<Anomaly* const> members,
                                  std::span<const RankState* const> ranks) {
  const auto [culprits, others] = judge(stopped_ranks(members, ranks));
  if (culprits.empty() || others.empty()) return std::nullopt;
  const Stopped& first = culprits.front();
  Anomaly anomaly = *members.front();
  anomaly.labels["rank"] = first.state->rank;
  if (first.is_gone) anomaly.step = first.state->step;
  for (const Anomaly* member : members) {
    if (member->labels.at("rank") == first.state->rank) anomaly = *member;
  }
  const bool is_sure = std::ranges::all_of(others, waits);
  const bool is_one = others.size() == 1;
  const Place usual = by_place(others)[0][0].place;
  anomaly.message = 'R' + names_of(culprits).substr(1) + predicate_of(culprits) +
                    (anomaly.step ? ", since step " + std::to_string(*anomaly.step) : "") + ". " +
                    others_of(others.size()) +
                    (!is_sure ? " may be waiting"
                     : is_one ? " waits"
                              : " wait") +
                    (culprits.size() == 1 ? " for it" : " for them") +
                    (usual.is_known() ? ' ' + usual.text(false) : "") + '.';
  if (anomaly.kind == AnomalyKind::failure)
    anomaly.message += " That is where they were as they were killed.";

  anomaly.evidence.clear();
  add_places(culprits, anomaly);
  anomaly.evidence.resize(1);
  std::ranges::copy(first.evidence.first(std::min<std::size_t>(first.evidence.size(), 2)),
                    std::back_inserter(anomaly.evidence));
  add_places(others, anomaly);
  anomaly.incident = {0, culprits.size(), ranks.size()};
  return anomaly;
}

// What a collective raises when another rank has gone.
bool blames_a_peer(const Anomaly& failure) {
  const std::string message = core::lower_case(failure.message);
  return std::ranges::any_of(std::array{"by peer", "gloo", "nccl", "distbackenderror", "distnetworkerror"},
                             [&](const char* words) { return message.find(words) != std::string::npos; });
}

// A launcher kills the other ranks once one has failed, so an exception of a rank's own comes before a death.
std::optional<Anomaly> blame_failure(std::span<Anomaly* const> members,
                                     std::span<const RankState* const> ranks) {
  std::vector<const Anomaly*> raised;
  std::vector<const Anomaly*> killed;
  Group dead;
  for (const Anomaly* member : members) {
    const RankState* state = state_of(*member, ranks);
    if (state != nullptr && state->fate == Fate::died) {
      killed.push_back(member);
      dead.push_back({state, member->evidence, Place::of(member->evidence), true});
    } else if (!blames_a_peer(*member)) {
      raised.push_back(member);
    }
  }
  if (const auto& first = raised.empty() ? killed : raised; first.size() == 1) {
    Anomaly anomaly = *first.front();
    anomaly.message = "On rank " + core::printable(anomaly.labels.at("rank")) + ", " + anomaly.message +
                      (anomaly.message.ends_with('.') ? " " : ". ") + others_of(members.size() - 1) +
                      (members.size() == ranks.size() ? " failed with it." : " that failed did so with it.");
    anomaly.incident = {0, 1, ranks.size()};
    return anomaly;
  }
  if (killed.size() != members.size()) return std::nullopt;

  Anomaly anomaly = *members.front();
  anomaly.labels.erase("rank");
  anomaly.message = (dead.size() == ranks.size() ? "All " : core::format_count(dead.size()) + " of ") +
                    core::format_count(ranks.size()) + " ranks were killed, or crashed" +
                    (anomaly.step ? ", after step " + std::to_string(*anomaly.step) : "") + '.';
  anomaly.evidence.clear();
  add_places(dead, anomaly);
  anomaly.incident = {0, dead.size(), ranks.size()};
  return anomaly;
}

}  // namespace

// A failure has `began` if its process was killed in a silence that was not yet a stall.
std::optional<Anomaly> find_culprit(std::span<Anomaly* const> members,
                                    std::span<const RankState* const> ranks) {
  std::vector<Anomaly*> silent_first{members.begin(), members.end()};
  std::ranges::stable_sort(silent_first, {}, [](const Anomaly* each) { return !each->began; });
  const bool is_stall = members.front()->kind == AnomalyKind::stall;
  const auto silent = static_cast<std::size_t>(
      std::ranges::count_if(members, [](const Anomaly* each) { return each->began.has_value(); }));
  if (is_stall || (2 * silent > members.size() && members.size() > 1)) {
    if (auto hang = blame_hang(silent_first, ranks)) return hang;
  }
  return is_stall || members.size() == 1 ? std::nullopt : blame_failure(members, ranks);
}

}  // namespace ringtap::explain
