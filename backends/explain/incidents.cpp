#include "explain/incidents.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "explain/evidence.hpp"

namespace ringtap::explain {
namespace {

// Past these, a fault is told on its own, and its end is not.
constexpr std::size_t most_open = 1024;
constexpr std::size_t most_members = 256;
constexpr std::size_t most_told = 16;  // of one incident, that a snapshot shows as ended

// Troubles of a server that begin this close together are one, whatever their evidence.
constexpr std::chrono::seconds same_onset{30};

Time onset_of(const Anomaly& anomaly) { return anomaly.began.value_or(anomaly.time.value_or(Time{})); }

// Its first evidence, if that points at one thing.
const Evidence* cause_of(const Anomaly& anomaly) noexcept {
  if (anomaly.evidence.empty()) return nullptr;
  const Evidence& first = anomaly.evidence.front();
  const bool is_one_thing = first.kind == EvidenceKind::reason || first.kind == EvidenceKind::tag ||
                            first.kind == EvidenceKind::scope;
  return is_one_thing ? &first : nullptr;
}

bool has_evidence(const Anomaly& anomaly, EvidenceKind kind, const std::string& name, const Labels& labels) {
  return std::ranges::any_of(anomaly.evidence, [&](const Evidence& each) {
    return each.kind == kind && each.name == name && each.labels == labels;
  });
}

bool blames(const Anomaly& effect, const Anomaly& part) {
  return has_evidence(effect, EvidenceKind::scope, part.series, part.labels);
}

bool has_cause_in(const Anomaly& anomaly, const Anomaly& other) {
  const Evidence* cause = cause_of(anomaly);
  return cause != nullptr && has_evidence(other, cause->kind, cause->name, cause->labels);
}

bool is_general(Trouble trouble) noexcept {
  return trouble == Trouble::congestion || trouble == Trouble::failures;
}

}  // namespace

bool Incidents::Member::is(const Fault& fault) const noexcept {
  return series == fault.anomaly.series && labels == fault.anomaly.labels && watch == fault.watch;
}

bool Incidents::Open::has_member(const Fault& fault) const noexcept {
  return std::ranges::any_of(members, [&](const Member& member) { return member.is(fault); });
}

bool Incidents::Open::takes(const Fault& fault) const {
  const Anomaly& anomaly = fault.anomaly;
  if (fault.trouble == Trouble::other || members.front().trouble == Trouble::other ||
      members.size() == most_members)
    return false;
  if (has_cause_in(anomaly, told) || has_cause_in(told, anomaly) || blames(told, anomaly) ||
      blames(anomaly, told))
    return true;
  const bool began_together = std::chrono::abs(onset_of(anomaly) - began) <= same_onset;
  return std::ranges::any_of(members, [&](const Member& member) {
    const bool is_same_model = member.labels == anomaly.labels;
    switch (fault.trouble) {
      case Trouble::timing:
        return member.trouble == Trouble::congestion || (member.series == anomaly.series && is_same_model);
      case Trouble::congestion:
        return (member.trouble == Trouble::congestion && is_same_model) ||
               (is_general(member.trouble) && began_together);
      case Trouble::failures: return is_general(member.trouble) && began_together;
      default: return member.trouble == Trouble::congestion && is_same_model && cause_of(anomaly) == nullptr;
    }
  });
}

bool Incidents::add(const Fault& fault, std::uint64_t order) {
  const Anomaly& anomaly = fault.anomaly;
  auto incident = std::ranges::find_if(open_, [&](const Open& each) { return each.has_member(fault); });
  const bool is_member = incident != open_.end();
  if (!is_member) incident = std::ranges::find_if(open_, [&](const Open& each) { return each.takes(fault); });
  Member member{anomaly.series, anomaly.labels, fault.watch, fault.trouble};
  if (incident == open_.end()) {
    if (open_.size() < most_open) open_.push_back({anomaly, onset_of(anomaly), {std::move(member)}, {order}});
    return true;
  }
  if (!is_member) incident->members.push_back(std::move(member));

  // An effect is news if only its cause has been told, and so is the tag that has the trouble. So is more
  // from a watch that stands for the incident, if it is of one series: that has its own rule for when to
  // speak again.
  const Anomaly& told = incident->told;
  const bool is_first_effect = blames(anomaly, told) && !is_general(incident->members.front().trouble);
  const bool speaks_again = is_member && told.series == anomaly.series && !is_general(fault.trouble);
  const Evidence* cause = cause_of(anomaly);
  const bool says_where =
      cause != nullptr && cause->kind == EvidenceKind::tag && !has_cause_in(anomaly, told);
  if (anomaly.severity <= told.severity && !is_first_effect && !speaks_again && !says_where) return false;
  const Severity worst = std::max(anomaly.severity, told.severity);
  incident->told = anomaly;
  incident->told.severity = worst;
  if (incident->orders.size() < most_told) incident->orders.push_back(order);
  return true;
}

std::optional<Incidents::Ended> Incidents::remove(const Fault& fault, Time time) {
  const auto incident = std::ranges::find_if(open_, [&](const Open& each) { return each.has_member(fault); });
  if (incident == open_.end()) return std::nullopt;
  std::erase_if(incident->members, [&](const Member& member) { return member.is(fault); });
  if (!incident->members.empty()) return std::nullopt;

  Ended ended{std::move(incident->told), std::move(incident->orders)};
  Anomaly& anomaly = ended.anomaly;
  anomaly.began = incident->began;
  anomaly.ended = time;
  const Evidence* cause = cause_of(anomaly);
  anomaly.message =
      core::display_name(anomaly.series, anomaly.labels) + ' ' +
      (fault.anomaly.message.empty() ? "is back to normal" : fault.anomaly.message) +
      (cause != nullptr && cause->kind == EvidenceKind::tag ? " for " + tag_text(cause->labels) : "") +
      ", after " + core::format_seconds(core::seconds_of(time - incident->began)) + '.';
  open_.erase(incident);
  return ended;
}

}  // namespace ringtap::explain
