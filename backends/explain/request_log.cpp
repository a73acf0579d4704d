#include "explain/request_log.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/text.hpp"
#include "detect/numbers.hpp"
#include "explain/evidence.hpp"

namespace ringtap::explain {
namespace {

using Requests = std::vector<const EndedRequest*>;

constexpr std::size_t asked_requests = 512;
constexpr std::size_t kept_requests_of_model = 2 * asked_requests;
constexpr std::size_t worst_requests = 3;
constexpr std::size_t longest_reason = 160;

constexpr double least_reason_share = 0.5;
constexpr double least_tag_share = 0.75;  // of the bad requests
constexpr double tag_surprise = 10;  // a log-likelihood: chance gives a tag that much once in 20,000 faults

bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }
bool is_in_number(char c) noexcept {
  return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F') || c == 'x';
}
bool is_letter(char c) noexcept { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Of the number that `text` begins with, or 0. An address or a UUID is one number, and so is 1,024.5.
std::size_t number_length(std::string_view text, bool begins_word) noexcept {
  const auto length_while = [&](auto is_part, std::string_view joiners) {
    std::size_t end = 0;
    while (end != text.size() &&
           (is_part(text[end]) || (end != 0 && end + 1 != text.size() && is_part(text[end + 1]) &&
                                   joiners.find(text[end]) != std::string_view::npos)))
      ++end;
    return end;
  };
  const std::size_t hex = begins_word ? length_while(is_in_number, "-") : 0;
  const bool is_hex = hex >= 6 && (hex == text.size() || !is_letter(text[hex])) &&
                      std::ranges::any_of(text.substr(0, hex), is_digit);
  return is_hex ? hex : length_while(is_digit, ".,");
}

std::string part_of(std::size_t count, std::size_t all, std::string_view things) {
  return (count == all ? "all " : core::format_count(count) + " of the ") + core::format_count(all) + ' ' +
         std::string{things};
}

std::optional<Evidence> reason_evidence(const Requests& bad) {
  std::map<std::string, Requests> alike;
  for (const EndedRequest* request : bad) alike[general_reason(request->reason)].push_back(request);
  const auto& [reason, requests] =
      *std::ranges::max_element(alike, {}, [](const auto& each) { return each.second.size(); });
  const auto count = static_cast<double>(requests.size());
  const double share = count / static_cast<double>(bad.size());
  if (reason.empty() || share < least_reason_share) return std::nullopt;
  const std::string& latest = requests.back()->reason;
  const bool are_same =
      std::ranges::all_of(requests, [&](const EndedRequest* each) { return each->reason == latest; });
  const std::string lead = bad.size() == 1 ? "the latest failure says"
                                           : part_of(requests.size(), bad.size(), "latest failures") +
                                                 (are_same ? " say" : " are like");
  return Evidence{EvidenceKind::reason,
                  lead + " \"" + core::printable(core::shorten(latest, longest_reason)) + '"',
                  reason,
                  {},
                  {{"count", count}, {"share", figure(share)}}};
}

// The one that most of the bad requests have, far beyond its share of all.
std::optional<Evidence> tag_evidence(const Requests& bad, const Requests& all, std::int64_t since,
                                     std::string_view things) {
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> counts;
  for (const EndedRequest* request : bad) {
    for (const auto& [key, value] : *request->tags)
      counts[{key, value}] += value != core::other_name ? 1U : 0U;
  }
  std::optional<Evidence> best;
  double best_surprise = tag_surprise;
  for (const auto& [tag, count] : counts) {
    const double of_bad = static_cast<double>(count) / static_cast<double>(bad.size());
    if (of_bad < least_tag_share) continue;
    const Labels pair{{std::string{tag.first}, std::string{tag.second}}};
    // If the tag has only now taken over the traffic, the fault may be everybody's.
    std::array<double, 2> with{};
    std::array<double, 2> requests{};
    for (const EndedRequest* request : all) {
      const std::size_t period = request->time >= since ? 1 : 0;
      ++requests[period];
      with[period] += std::ranges::includes(*request->tags, pair) ? 1 : 0;
    }
    const double share = std::max((with[0] + with[1]) / (requests[0] + requests[1]),
                                  requests[1] - with[1] < with[1] ? with[1] / requests[1] : 0);
    const double surprise = static_cast<double>(bad.size()) * detect::surprise_of(of_bad, share);
    // A route says more than the method that only it has.
    const bool wins_tie = surprise == best_surprise && best && best->name == "method";
    if (of_bad < 1.4 * share || (surprise <= best_surprise && !wins_tie)) continue;
    best_surprise = surprise;
    best = {
        EvidenceKind::tag,
        part_of(count, bad.size(), things) + " have " + tag_text(pair) + ", as only " +
            core::format_percent(share) + " of all do",
        pair.begin()->first,
        pair,
        {{"count", static_cast<double>(count)}, {"share", figure(of_bad)}, {"share_of_all", figure(share)}}};
  }
  return best;
}

Evidence worst_evidence(const EndedRequest& request, std::optional<Timing> timing) {
  const double seconds = timing ? request.seconds(*timing) : request.duration;
  const std::string time = core::format_seconds(seconds);
  const std::array<std::string, timings> phrases{
      "had its first token after " + time, "was queued for " + time, "took " + time + " for each token",
      "took " + time + " for each token of its prompt", "took " + time};
  return request_evidence(request.id, *request.tags,
                          timing                                  ? phrases[static_cast<std::size_t>(*timing)]
                          : request.outcome == Outcome::failed    ? "failed after " + time
                          : request.outcome == Outcome::cancelled ? "was cancelled after " + time
                                                                  : phrases.back(),
                          seconds);
}

}  // namespace

std::string series_of(Timing timing) {
  return "inference.stop." +
         std::string{core::name_of(timing, {"time_to_first_token", "queue_time", "duration_per_token",
                                            "duration_per_input_token", "duration"})};
}

std::string series_of(Outcome outcome) {
  return outcome == Outcome::failed ? "inference.exception" : "inference.stop.cancelled";
}

EndedRequest& RequestLog::add() {
  if (requests_.size() == kept_requests_of_model) {
    requests_.rotate(requests_.begin() + 1);  // which moves nothing in a full buffer
    for (auto& time : requests_.back().times) time.reset();
  } else {
    if (requests_.full()) requests_.set_capacity(std::min(2 * requests_.size() + 1, kept_requests_of_model));
    requests_.push_back({});
  }
  return requests_.back();
}

Requests RequestLog::until(std::uint64_t order) const {
  auto end = std::ranges::upper_bound(requests_, order, {}, &EndedRequest::order);
  if (end != requests_.end()) ++end;  // the sample's own
  Requests requests;
  for (auto each = end - std::min(end - requests_.begin(), std::ptrdiff_t{asked_requests}); each != end;
       ++each)
    requests.push_back(&*each);
  return requests;
}

void RequestLog::add_evidence(const Suspects& suspects, std::vector<Evidence>& evidence) const {
  const Requests all = until(suspects.until_order);
  Requests bad;
  std::ranges::copy_if(all, std::back_inserter(bad), [&](const EndedRequest* request) {
    return request->time >= suspects.since && (!suspects.timing || (*request)[*suspects.timing]) &&
           suspects.is_bad(*request);
  });
  if (bad.empty()) return;
  if (auto reason = reason_evidence(bad)) evidence.push_back(std::move(*reason));
  const bool has_tag = std::ranges::count(evidence, EvidenceKind::tag, &Evidence::kind) != 0;
  const char* const things = suspects.timing ? "latest slow requests" : "latest such requests";
  if (auto tag = has_tag ? std::nullopt : tag_evidence(bad, all, suspects.since, things))
    evidence.push_back(std::move(*tag));

  std::erase_if(bad, [](const EndedRequest* request) { return request->id.empty(); });
  std::ranges::stable_sort(bad, std::greater{}, [&](const EndedRequest* request) {
    return suspects.timing ? request->seconds(*suspects.timing) : request->duration;
  });
  bad.resize(std::min(bad.size(), worst_requests));
  for (const EndedRequest* request : bad) evidence.push_back(worst_evidence(*request, suspects.timing));
}

Evidence request_evidence(std::string id, const Labels& tags, const std::string& what, double seconds) {
  std::string text = (id.empty() ? "a request with no id" : "request " + core::printable(id)) + ' ' + what;
  if (!tags.empty()) text += " (" + tag_text(tags) + ')';
  return {EvidenceKind::request, std::move(text), std::move(id), tags, {{"seconds", figure(seconds)}}};
}

std::string general_reason(std::string_view reason) {
  reason = core::trim(reason);
  reason = reason.substr(0, reason.find('\n'));
  std::string general;
  for (std::size_t at = 0; at != reason.size() && general.size() <= longest_reason;) {
    const std::size_t length = number_length(reason.substr(at), at == 0 || !is_letter(reason[at - 1]));
    general += length != 0 ? '#' : reason[at];
    at += std::max<std::size_t>(length, 1);
  }
  return core::shorten(general, longest_reason);
}

}  // namespace ringtap::explain
