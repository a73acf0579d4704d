// One recorded process on its way through its pipelines, and what a job's processes leave for each other.
#pragma once

#include "explain/culprits.hpp"
#include "job/attempts.hpp"
#include "job/feeding.hpp"
#include "job/stragglers.hpp"
#include "recording/stream_reader.hpp"

namespace ringtap::job {

struct JobContext {
  const AnalyzeOptions& options;                           // it has no `last`
  const std::optional<domains::OperatorSource> operators;  // as for analyze_recording()
  std::vector<std::string> notes{};
  AttemptMemory memory{};
  Stragglers stragglers{};
  std::map<std::string, domains::OperatorSource> tables{};  // by path
  std::map<std::pair<std::string, std::string>, std::size_t>
      starts{};  // how often a rank has begun at a step
};

// The processes of one rank must begin in their order. The arguments must outlive it.
class ProcessReplay {
 public:
  ProcessReplay(const Properties& properties, const core::Catalogue& catalogue, JobContext& job);

  ProcessFeeder& feeder() noexcept { return feeder_; }
  PeriodPipelines& pipelines() noexcept { return pipelines_; }

  // Nothing more will be fed, though the process may still run.
  void end(const recording::StreamAccount& account);

  // The same for the ranks of one start of the job. It is settled by the first step, or by end().
  const std::string& attempt() const noexcept { return attempt_; }

  // Nothing for a process that is no rank, or is a rank's worker.
  std::optional<explain::RankState> state();
  ProcessSummary summary(const recording::StreamAccount& account);

 private:
  void on_training(const Event& event);
  void settle_attempt(std::optional<std::int64_t> first_step);

  const Properties& properties_;
  JobContext& job_;
  PeriodPipelines pipelines_;
  ProcessFeeder feeder_;
  std::string attempt_;
  std::optional<std::int64_t> step_;
  std::optional<double> loss_;
  explain::RankState::Fate fate_ = explain::RankState::Fate::running;
};

}  // namespace ringtap::job
