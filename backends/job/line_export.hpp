// The events of a recording, each with the context that its event line has.
//
// The context rides on the events' own lines, so that there are as many lines as events. It never rides on
// an anomaly's line, which a reader ignores and a user may well remove.
#pragma once

#include "config/line_context.hpp"
#include "job/event_reader.hpp"

namespace ringtap::job {

// The only line of a process that has no event.
struct IdleProcess {
  static constexpr auto schema() { return describe("ringtap.process"); }
};

// An anomaly or a recovery: what the analysis finds anew.
inline bool is_finding(const core::Record& record) noexcept {
  return record.event == core::anomaly_event || record.event == core::recovery_event;
}

// Returns false to stop.
using LineReceiver = std::function<bool(const Event&, const config::LineContext&)>;

// `filter` has no `last`. Returns notes on all that is missing.
std::vector<std::string> export_lines(recording::StoredRun run, const ReadOptions& filter,
                                      const LineReceiver& receiver);

}  // namespace ringtap::job
