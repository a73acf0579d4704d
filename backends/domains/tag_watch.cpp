#include "domains/tag_watch.hpp"

#include <algorithm>

namespace ringtap::domains {
namespace {

constexpr std::size_t most_watched_tags = 2048;  // of one model: each takes some 500 bytes
constexpr std::size_t most_cached_sets = 4096;
constexpr std::size_t most_tag_faults = 8;  // at once: with more, it is no trouble of a few
constexpr double failing_memory_requests = 400;
constexpr double least_gap = 1.4;  // a tag that most requests have is its own peers
constexpr double gap_memory_requests = 16;
constexpr std::int64_t gone_after = 600 * detect::one_second;  // with no request, a tag's fault is over

}  // namespace

const TagWatch::Set& TagWatch::set_of(core::NameId id, const Labels& tags) {
  if (const auto found = sets_.find(id); found != sets_.end()) return found->second;
  Set& set = sets_.size() < most_cached_sets ? sets_[id] : (uncached_ = {});
  for (const auto& [key, value] : tags) {
    if (key == "route" || key == "method") set.route = detail::mix(set.route, value, 0);
    Labels pair{{key, value}};
    if (value == core::other_name || (tags_.size() == most_watched_tags && !indices_.contains(pair)))
      continue;
    const auto [place, is_new] = indices_.try_emplace(pair, static_cast<std::uint32_t>(tags_.size()));
    if (is_new) tags_.push_back({std::move(pair)});
    set.tags.push_back(place->second);
  }
  // Of tags with the same requests, the first is blamed, and a route says more than its method.
  std::stable_partition(set.tags.begin(), set.tags.end(),
                        [&](std::uint32_t tag) { return !tags_[tag].pair.contains("method"); });
  return set;
}

void TagWatch::add_time(const Set& set, explain::Timing timing, const detect::Score& score, std::int64_t time,
                        double threshold) {
  const Test test = timing == explain::Timing::first_token ? first_token : pace;
  for (const std::uint32_t index : set.tags) {
    detect::SlowerThanPeers& slower = tags_[index].slower[test];
    const bool has_peers = !are_all_slow_ && tags_[index].gap >= least_gap;
    if (!has_peers) slower.forget();
    if (!has_peers || is_excused(set, index, test)) continue;
    if (const auto verdict = slower.add(score, time, threshold)) {
      note({index, test, timing}, *verdict);
    }
  }
}

void TagWatch::add_outcome(const Set& set, bool has_failed, std::int64_t time,
                           std::optional<double> threshold) {
  for (const std::uint32_t index : set.tags) {
    Tag& tag = tags_[index];
    tag.last = time;
    const double gap = outcomes_.all - std::exchange(tag.last_outcome, outcomes_.all);
    tag.gap += (std::min(gap, gap_memory_requests) - tag.gap) / gap_memory_requests;
    if (!threshold || is_excused(set, index, failures)) continue;
    if (const auto verdict = tag.fails.add(has_failed, failing_share_, outcomes_, time, *threshold)) {
      note({index, failures, std::nullopt}, *verdict);
    }
  }
  const double failed = has_failed ? 1 : 0;
  outcomes_ = {outcomes_.all + 1, outcomes_.failed + failed};
  failing_share_ += (failed - failing_share_) / std::min(outcomes_.all, failing_memory_requests);
}

// A request of a tenant that is in trouble says nothing against the worker that it ran on.
bool TagWatch::is_excused(const Set& set, std::uint32_t tag, Test test) const noexcept {
  bool has_other_fault = false;
  for (const Open& fault : faults_) {
    if (fault.test != test) continue;
    if (fault.tag == tag) return false;
    has_other_fault = has_other_fault || std::ranges::count(set.tags, fault.tag) != 0;
  }
  return has_other_fault || faults_.size() >= most_tag_faults;
}

// A fault keeps the timing that it began with.
void TagWatch::note(const Open& fault, const detect::Verdict& verdict) {
  auto open = std::ranges::find_if(
      faults_, [&](const Open& each) { return each.tag == fault.tag && each.test == fault.test; });
  if (open == faults_.end()) open = faults_.insert(open, fault);
  // One that comes back within the second was never over.
  const auto is_its_end = [&](const Finding& each) {
    return each.verdict.kind != detect::Verdict::found && each.tag == tags_[fault.tag].pair &&
           each.timing == open->timing;
  };
  if (std::erase_if(found_, is_its_end) == 0)
    found_.push_back({tags_[fault.tag].pair, open->timing, verdict});
  if (verdict.kind != detect::Verdict::found) faults_.erase(open);
}

std::vector<TagWatch::Finding> TagWatch::close_second(std::int64_t time) {
  for (const Open& fault : std::vector{faults_}) {
    Tag& tag = tags_[fault.tag];
    if (time - tag.last > gone_after) note(fault, tag.lifecycle(fault.test).end(detect::Verdict::gone));
  }
  return std::exchange(found_, {});
}

}  // namespace ringtap::domains
