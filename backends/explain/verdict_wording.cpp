#include "explain/verdict_wording.hpp"

#include <cmath>

#include "core/format.hpp"
#include "core/text.hpp"
#include "detect/numbers.hpp"
#include "explain/evidence.hpp"

namespace ringtap::explain {
namespace {

using core::format_count;
using core::format_percent;
using core::format_seconds;
using detect::Verdict;

Time time_of(std::int64_t nanoseconds) noexcept { return Time{std::chrono::nanoseconds{nanoseconds}}; }

std::string name_in(const Anomaly& anomaly) { return core::display_name(anomaly.series, anomaly.labels); }

std::string times(double ratio) {
  return core::format_number(ratio < 10 ? std::round(10 * ratio) / 10 : std::round(ratio)) + " times";
}

}  // namespace

Fault fault_of(const core::SeriesKey& key, std::string watch, const Verdict& verdict, std::int64_t time,
               std::uint64_t requests) {
  Fault fault = Fault::over(key, std::move(watch));
  Anomaly& anomaly = fault.anomaly;
  if (verdict.kind == Verdict::now_usual) anomaly.message = "has not recovered, and is now taken as usual";
  if (verdict.kind == Verdict::gone) anomaly.message = "has had no more requests";
  if (verdict.kind != Verdict::found) return fault;
  fault.is_over = false;
  anomaly.kind = AnomalyKind::shift;
  anomaly.severity = detect::severity_of(verdict.harm);
  anomaly.row = std::max<std::uint64_t>(requests, 1) - 1;
  anomaly.time = time_of(time);
  anomaly.began = time_of(verdict.began);
  anomaly.value = verdict.now;
  anomaly.expected = {0, verdict.before};
  anomaly.confidence = detect::confidence_of(2 * verdict.harm);
  return fault;
}

void word_slowdown(Anomaly& anomaly, Timing timing, const Verdict& verdict) {
  const std::string medians = "its median is " + format_seconds(verdict.now) +
                              (verdict.before > 1e-6 ? ", from " + format_seconds(verdict.before) : "");
  anomaly.message = name_in(anomaly) + (timing == Timing::queue
                                            ? " has grown: " + medians + '.'
                                            : " has slowed: " + medians + ", which is " +
                                                  times(verdict.ratio) + " what is usual for such requests.");
}

void word_share(Anomaly& anomaly, Outcome outcome, const Verdict& verdict) {
  const auto count = [&](double share) {
    return format_count(static_cast<std::uint64_t>(std::llround(share * verdict.requests)));
  };
  anomaly.message = name_in(anomaly) + ": " + count(verdict.now) + " of the last " + count(1) + " requests " +
                    (outcome == Outcome::failed ? "failed (" : "were cancelled (") +
                    format_percent(verdict.now) + ", from " + format_percent(verdict.before) + ").";
}

void word_tag(Anomaly& anomaly, const Labels& tag, std::optional<Timing> timing, const Verdict& verdict,
              const RequestLog& log) {
  Evidence evidence{EvidenceKind::tag, "requests with " + tag_text(tag), tag.begin()->first, tag};
  if (timing) {
    std::array<std::vector<double>, 2> seconds;  // of the others, and of its own
    for (const EndedRequest* request : log.until()) {
      if (const auto& time = (*request)[*timing]; time && request->time >= verdict.began)
        seconds[std::ranges::includes(*request->tags, tag) ? 1 : 0].push_back(time->seconds);
    }
    anomaly.value = seconds[1].empty() ? 0 : detect::median_of(seconds[1]);
    anomaly.expected.high =
        seconds[0].empty() ? anomaly.value / verdict.ratio : detect::median_of(seconds[0]);
    anomaly.message = name_in(anomaly) + " is slow for some requests: their median is " +
                      format_seconds(anomaly.value) + ", and that of the others " +
                      format_seconds(anomaly.expected.high) + '.';
    evidence.text += " take " + times(verdict.ratio) + " as long as their peers";
    evidence.figures = {{"ratio", figure(verdict.ratio)}};
  } else {
    anomaly.message = name_in(anomaly) + ": some requests fail far more than the others.";
    evidence.text += " fail in " + format_percent(verdict.now) + " of cases, and the others in " +
                     format_percent(verdict.before);
    evidence.figures = {{"share", figure(verdict.now)}, {"share_of_others", figure(verdict.before)}};
  }
  anomaly.evidence.push_back(std::move(evidence));
}

void word_freeze(Anomaly& anomaly, const Verdict& verdict, std::uint64_t waiting, std::uint64_t cancelled) {
  anomaly.kind = AnomalyKind::stall;
  anomaly.message = name_in(anomaly) + " has stalled: no request has had a token or an answer for " +
                    format_seconds(verdict.now) + ", while " + format_count(waiting) + " are waiting" +
                    (cancelled != 0 ? " and " + format_count(cancelled) + " were cancelled" : "") +
                    ". Look for a deadlock, or a device that hangs.";
}

void word_hang(Anomaly& anomaly, const Verdict& verdict, std::string_view id, bool has_token,
               std::uint64_t others_hung, std::uint64_t overtaken_by) {
  anomaly.kind = AnomalyKind::stall;
  anomaly.message = name_in(anomaly) + ": " + (id.empty() ? "a request" : "request " + core::printable(id)) +
                    (others_hung != 0 ? " hangs, as do " + format_count(others_hung) + " more" : " hangs") +
                    ". It has had no " + (has_token ? "further token" : "token") + " and no answer for " +
                    format_seconds(verdict.now) + ", while " + format_count(overtaken_by) +
                    " others were completed. The longest such wait that has ended was " +
                    format_seconds(verdict.before) + '.';
}

void word_pauses(Anomaly& anomaly, const Verdict& verdict, std::uint64_t count, double share) {
  const std::string lasted =
      format_seconds(core::seconds_of(anomaly.time.value_or(Time{}) - time_of(verdict.began)));
  anomaly.message = name_in(anomaly) + " holds up all requests: " + format_count(count) + " pauses in " +
                    lasted + " have taken " + format_percent(share) + " of the time.";
  anomaly.evidence.push_back(
      {EvidenceKind::scope,
       name_in(anomaly) + " rose to " + format_seconds(verdict.now) + ", from at most " +
           format_seconds(verdict.before),
       anomaly.series,
       anomaly.labels,
       {{"before", figure(verdict.before)}, {"now", figure(verdict.now)}, {"share", figure(share)}}});
}

}  // namespace ringtap::explain
