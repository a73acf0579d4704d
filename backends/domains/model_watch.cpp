#include "domains/model_watch.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "detect/numbers.hpp"
#include "domains/doubts.hpp"
#include "domains/request_timings.hpp"
#include "domains/state_table.hpp"
#include "explain/evidence.hpp"
#include "explain/verdict_wording.hpp"

namespace ringtap::domains {
namespace {

using detect::Verdict;
using explain::EndedRequest;
using explain::Fault;
using explain::Outcome;
using explain::Timing;

constexpr std::string_view arrival_series = "inference.arrival_rate";

// Half of all attempts are cancelled where requests are hedged, so at first that is taken as usual.
constexpr detect::ShareWatch::Settings failure_settings{
    .assumed = 0.05, .least_share = 0.01, .least_count = 4, .medium_share = 0.025};
constexpr detect::ShareWatch::Settings cancellation_settings{
    .assumed = 0.5, .least_share = 0.1, .least_count = 10, .medium_share = 0.2};

constexpr double least_request_seconds = 1e-9;  // a logarithm needs more than 0
constexpr double classes_per_doubling = 2;      // of a size

constexpr std::uint64_t most_scored = 2000;  // in a second: more would cost time, and show no more

// The lower quartile is of requests that nothing has held up, so it is steady, and soon shows what slows them
// all. The median also shows what slows half of them. Convoys behind a long prompt move a wait for some
// seconds.
constexpr double pace_seconds = 3;
constexpr double wait_seconds = 8;
constexpr double patience_for_median = 3;

// Until a timing has its baseline, its series' own detector speaks for it; see doubts.hpp. A gross change
// must make requests this much slower than their routes were.
constexpr double least_within_route = 1.5;
constexpr double modes_apart = 3;  // a median that moves so far may only have gone from one mode to another

// A tail that is usual grows with the load.
constexpr double most_usual_tail = 0.02;  // of requests
constexpr double most_swing_for_tail = 0.4;

constexpr std::size_t most_exemplars = 8;  // of a timing: one for each doubling

std::optional<Timing> timing_of(std::string_view series) {
  for (std::size_t index = 0; index != explain::timings; ++index) {
    if (explain::series_of(static_cast<Timing>(index)) == series) return static_cast<Timing>(index);
  }
  return std::nullopt;
}

}  // namespace

ModelWatch::ModelWatch(Labels labels, analysis::SeriesTable& table)
    : labels_{std::move(labels)},
      table_{table},
      shares_{make_share(Outcome::failed, failure_settings),
              make_share(Outcome::cancelled, cancellation_settings)} {}

std::optional<double> ModelWatch::threshold_of(const std::string& series) const {
  const analysis::Watch watch = table_.watch_for({series, labels_}, {.role = SeriesRole::latency});
  return watch.has_role_detector() ? std::optional{watch.threshold.value_or(1)} : std::nullopt;
}

auto ModelWatch::make_share(Outcome outcome, const detect::ShareWatch::Settings& settings) const -> Share {
  const std::optional<double> threshold = threshold_of(explain::series_of(outcome));
  return {outcome, threshold, {settings, threshold.value_or(1)}};
}

void ModelWatch::add_start() noexcept {
  arrivals_.add();
  ++in_flight_;
  if (!has_starts_) first_order_ = table_.next_order();
  has_starts_ = is_new_second_busy_ = true;
}

void ModelWatch::add_end(const RequestEnd& end, std::string_view id, core::NameId tags_id,
                         const Labels& tags) {
  EndedRequest& request = log_.add();
  request.time = end.time;
  request.order = table_.next_order();
  request.outcome = end.outcome;
  request.tags = &tags;
  request.id = id;
  request.reason = end.reason;
  request.duration = seconds_of(end.duration);
  is_new_second_busy_ = true;
  ++ended_;
  ++scored_;
  request.in_flight = std::exchange(in_flight_, std::max(0.0, in_flight_ - 1));
  for (Share& share : shares_) share.watch.add(request.outcome == share.outcome, request.time);
  const TagWatch::Set& set = tags_.set_of(tags_id, tags);
  request.route = set.route;
  tags_.add_outcome(set, request.outcome == Outcome::failed, request.time, shares_[0].threshold);

  const auto tokens = static_cast<double>(end.tokens.value());
  const auto input_tokens = static_cast<double>(end.input_tokens.value());
  const double first_token = seconds_of(end.first_token);
  if (end.input_tokens.has_value()) arrivals_.add_prompt(input_tokens);
  if (end.first_token.has_value()) add_time(request, set, Timing::first_token, first_token, input_tokens);
  if (end.outcome != Outcome::completed || !end.duration.has_value()) return;
  const Pace pace = pace_of(request.duration, end.tokens.has_value() ? Real{tokens} : Real{}, input_tokens,
                            end.first_token.has_value() ? Real{first_token} : Real{});
  add_time(request, set, pace.timing, pace.seconds, pace.timing == Timing::per_token ? tokens : input_tokens);
  if (!end.queue.has_value()) return;
  // A wait matters in proportion to the rest of the time to an answer.
  const double queue = seconds_of(end.queue);
  const double rest = (end.first_token.has_value() ? first_token : request.duration) - queue;
  add_time(request, set, Timing::queue, queue, input_tokens, rest > 0 ? rest : request.duration);
}

void ModelWatch::add_time(EndedRequest& request, const TagWatch::Set& tags, Timing timing, double seconds,
                          double size, double floor) {
  auto& time = request.times[static_cast<std::size_t>(timing)].emplace(EndedRequest::Time{seconds});
  if (!has_starts_ || scored_ > most_scored) return;
  std::unique_ptr<Speed>& speed = speeds_[static_cast<std::size_t>(timing)];
  if (!speed) {
    const std::optional<double> threshold = threshold_of(explain::series_of(timing));
    const double sure =
        timing == Timing::first_token || timing == Timing::queue ? wait_seconds : pace_seconds;
    speed = std::make_unique<Speed>(
        Speed{threshold,
              {},
              {detect::SpeedWatch{{0.25, sure, threshold.value_or(1)}},
               detect::SpeedWatch{{0.5, patience_for_median * sure, threshold.value_or(1)}}}});
  }
  const std::optional<double> threshold = speed->threshold;
  if (!threshold) return;
  const auto size_class = static_cast<std::uint64_t>(classes_per_doubling * std::log2(std::max(size, 1.0)));
  const double scaled =
      floor > 0 ? 1 + std::max(seconds, 0.0) / floor : std::max(seconds, least_request_seconds);
  const auto score = speed->peers.add(scaled, tags.route + size_class, request.time, !has_faults_);
  if (!score) return;
  time.score = score->value;
  for (detect::SpeedWatch& watch : speed->watches)
    watch.add(score->value, std::max(seconds, least_request_seconds));
  if (timing != Timing::queue) tags_.add_time(tags, timing, *score, request.time, *threshold);
}

bool ModelWatch::close_second(std::int64_t time, std::vector<Fault>& faults) {
  idle_seconds_ = std::exchange(is_new_second_busy_, false) ? 0 : idle_seconds_ + 1;
  first_order_.reset();
  scored_ = 0;
  if (!is_serving() && !has_faults_) return false;
  const double arrivals = arrivals_.close_second();
  if (has_starts_ && !arrival_series_)
    arrival_series_ = table_.find_or_add({std::string{arrival_series}, labels_}, {"1/s", Preset::none});
  if (arrival_series_) table_.append(*arrival_series_, arrivals, analysis::unknown, time - 1);

  for (const TagWatch::Finding& finding : tags_.close_second(time)) faults.push_back(fault_of(finding, time));
  for (Share& share : shares_) {
    if (const auto verdict = share.threshold ? share.watch.close_second(time) : std::nullopt)
      faults.push_back(fault_of(share, *verdict, time));
  }
  bool is_slow = false;
  bool is_suspect = false;
  for (std::size_t index = 0; index != speeds_.size(); ++index) {
    if (!speeds_[index]) continue;
    for (std::string name; detect::SpeedWatch & watch : speeds_[index]->watches) {
      if (const auto verdict = watch.close_second(time, arrivals_.load()))
        faults.push_back(fault_of(static_cast<Timing>(index), watch, name, *verdict, time));
      is_slow = is_slow || watch.is_open();
      is_suspect = is_suspect || watch.is_suspect();
      name = "median";
    }
  }
  tags_.set_all_slow(is_suspect);
  has_faults_ = is_slow || tags_.has_faults() || shares_[0].watch.is_open() || shares_[1].watch.is_open();
  return true;
}

void ModelWatch::add_surge(std::vector<Evidence>& evidence) const {
  const std::optional<Range> surge = arrivals_.surge();
  if (!surge) return;
  const auto text = [](double rate) { return core::format_number(std::round(10 * rate) / 10); };
  evidence.insert(std::ranges::find(evidence, EvidenceKind::request, &Evidence::kind),
                  {EvidenceKind::series,
                   "arrivals rose to " + text(surge->high) + " a second, from " + text(surge->low),
                   std::string{arrival_series},
                   labels_,
                   {{"before", explain::figure(surge->low)}, {"now", explain::figure(surge->high)}}});
}

Fault ModelWatch::fault_of(Timing timing, const detect::SpeedWatch& watch, std::string name,
                           const Verdict& verdict, std::int64_t time) const {
  Fault fault =
      explain::fault_of({explain::series_of(timing), labels_}, std::move(name), verdict, time, ended_);
  if (fault.is_over) return fault;
  fault.trouble = explain::Trouble::congestion;
  explain::word_slowdown(fault.anomaly, timing, verdict);
  const double halfway = watch.usual_score() + std::log(verdict.ratio) / 2;
  const auto is_slow = [&](const EndedRequest& request) {
    return request[timing].value_or(EndedRequest::Time{}).score > halfway;
  };
  log_.add_evidence({.since = verdict.began, .is_bad = is_slow, .timing = timing}, fault.anomaly.evidence);
  add_surge(fault.anomaly.evidence);
  return fault;
}

Fault ModelWatch::fault_of(const Share& share, const Verdict& verdict, std::int64_t time) const {
  Fault fault =
      explain::fault_of({explain::series_of(share.outcome), labels_}, "share", verdict, time, ended_);
  if (fault.is_over) return fault;
  // Clients leave when they have waited too long.
  fault.trouble =
      share.outcome == Outcome::failed ? explain::Trouble::failures : explain::Trouble::congestion;
  explain::word_share(fault.anomaly, share.outcome, verdict);
  const auto is_bad = [&](const EndedRequest& request) { return request.outcome == share.outcome; };
  log_.add_evidence({.since = verdict.began, .is_bad = is_bad}, fault.anomaly.evidence);
  add_surge(fault.anomaly.evidence);
  return fault;
}

Fault ModelWatch::fault_of(const TagWatch::Finding& finding, std::int64_t time) const {
  const auto& [tag, timing, verdict] = finding;
  Fault fault =
      explain::fault_of({timing ? explain::series_of(*timing) : explain::series_of(Outcome::failed), labels_},
                        explain::tag_text(tag), verdict, time, ended_);
  if (fault.is_over) return fault;
  fault.trouble = explain::Trouble::few;
  explain::word_tag(fault.anomaly, tag, timing, verdict, log_);
  const auto is_bad = [&](const EndedRequest& request) {
    return std::ranges::includes(*request.tags, finding.tag) &&
           (finding.timing || request.outcome == Outcome::failed);
  };
  log_.add_evidence({.since = verdict.began, .is_bad = is_bad, .timing = timing}, fault.anomaly.evidence);
  return fault;
}

bool ModelWatch::review(Fault& fault, std::uint64_t order, const detect::Alarm& alarm) const {
  const std::optional<Timing> timing = timing_of(fault.anomaly.series);
  if (alarm.finding == detect::Finding::past_limit) explain_limit(fault, order);
  const bool is_tail = alarm.finding == detect::Finding::tail_grew;
  if (!timing ||
      (!is_tail && alarm.finding != detect::Finding::slowed && alarm.finding != detect::Finding::crept))
    return true;
  const std::unique_ptr<Speed>& speed = speeds_[static_cast<std::size_t>(*timing)];
  const std::vector<const EndedRequest*> requests = log_.until(order);
  if (timing == Timing::queue && speed) return false;  // it is mostly 0, and all load
  // A SpeedWatch leaves the tail to the series' detector.
  if (speed && speed->watches[0].has_baseline() &&
      (!is_tail || has_faults_ || alarm.before > most_usual_tail || load_swing() > most_swing_for_tail))
    return false;
  if (requests.empty()) return true;
  const double slow = is_tail ? alarm.expected.high : (alarm.before + alarm.now) / 2;
  const std::size_t extent = std::min(static_cast<std::size_t>(alarm.samples) + 1, requests.size());
  const double ratio = std::min(is_tail ? detect::infinity : slow / alarm.before, least_within_route);
  if (may_be_load(requests, *timing, is_tail ? detect::infinity : alarm.now) ||
      may_be_routes(requests, *timing, extent, slow, ratio) ||
      (!is_tail && alarm.now > modes_apart * alarm.before && may_be_chance(requests, *timing, extent, slow)))
    return false;

  fault.trouble = explain::Trouble::congestion;
  const auto is_slow = [&](const EndedRequest& request) { return request.seconds(*timing) > slow; };
  log_.add_evidence({requests[requests.size() - extent]->time, order, is_slow, timing},
                    fault.anomaly.evidence);
  return true;
}

void ModelWatch::explain_limit(Fault& fault, std::uint64_t order) const {
  Anomaly& anomaly = fault.anomaly;
  const std::optional<Timing> timing = timing_of(anomaly.series);
  const double bound = anomaly.expected.high;
  const auto is_bad = [&](const EndedRequest& request) {
    if (timing == Timing::whole) return request.outcome == Outcome::completed && request.duration > bound;
    if (timing) return request.seconds(*timing) > bound;
    return std::ranges::any_of(shares_, [&](const Share& share) {
      return share.outcome == request.outcome && explain::series_of(share.outcome) == anomaly.series;
    });
  };
  const Time since = anomaly.began.value_or(anomaly.time.value_or(Time{})) - fault.window;
  log_.add_evidence(
      {since.time_since_epoch().count(), order, is_bad, timing == Timing::whole ? std::nullopt : timing},
      anomaly.evidence);
  add_surge(anomaly.evidence);
}

void ModelWatch::add_exemplars(std::vector<analysis::Exemplar>& exemplars) const {
  const std::vector<const EndedRequest*> requests = log_.until();
  for (std::size_t index = 0; index != explain::timings; ++index) {
    const auto timing = static_cast<Timing>(index);
    std::map<int, std::pair<const EndedRequest*, double>> latest;  // by the power of two
    for (const EndedRequest* request : requests) {
      const bool is_whole = timing == Timing::whole && request->outcome == Outcome::completed;
      const double seconds = is_whole ? request->duration : request->seconds(timing);
      if (!request->id.empty() && seconds > 0) latest[std::ilogb(seconds)] = {request, seconds};
      if (latest.size() > most_exemplars) latest.erase(latest.begin());
    }
    for (const auto& [power, each] : latest)
      exemplars.push_back(
          {{explain::series_of(timing), labels_}, each.first->id, each.second, each.first->time});
  }
}

}  // namespace ringtap::domains
