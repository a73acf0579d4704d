// Replaying a job: each process through a pipeline of its own, one after another, and the results merged.
#pragma once

#include "job/feeding.hpp"
#include "recording/stream_reader.hpp"

namespace ringtap::job {

class Replay {
 public:
  // `options` must outlive it, and has no `last`. `operators` is as for analyze_recording().
  Replay(const AnalyzeOptions& options, std::optional<domains::OperatorSource> operators,
         std::vector<std::string> notes);
  ~Replay();

  // For each process, in the order in which they began: begin(), feeding, and end(). The arguments of
  // begin() must last until that end.
  ProcessFeeder& begin(const Properties& properties, const core::Catalogue& catalogue);
  void end(const recording::StreamAccount& account, bool is_only_process);

  // Of the process that is being fed.
  bool is_stall_due(std::int64_t time) const;

  Snapshot finish() &&;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace ringtap::job
