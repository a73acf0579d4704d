// From the verdicts of watches to anomalies and their messages.
#pragma once

#include "detect/verdict.hpp"
#include "explain/request_log.hpp"

namespace ringtap::explain {

// With all that a verdict says but its figures and its message. `requests` have ended so far.
Fault fault_of(const core::SeriesKey& key, std::string watch, const detect::Verdict& verdict,
               std::int64_t time, std::uint64_t requests);

// Each gives such an anomaly the rest.
void word_slowdown(Anomaly& anomaly, Timing timing, const detect::Verdict& verdict);
void word_share(Anomaly& anomaly, Outcome outcome, const detect::Verdict& verdict);
void word_tag(Anomaly& anomaly, const Labels& tag, std::optional<Timing> timing,
              const detect::Verdict& verdict, const RequestLog& log);
void word_freeze(Anomaly& anomaly, const detect::Verdict& verdict, std::uint64_t waiting,
                 std::uint64_t cancelled);
void word_hang(Anomaly& anomaly, const detect::Verdict& verdict, std::string_view id, bool has_token,
               std::uint64_t others_hung, std::uint64_t overtaken_by);
void word_pauses(Anomaly& anomaly, const detect::Verdict& verdict, std::uint64_t count, double share);

}  // namespace ringtap::explain
