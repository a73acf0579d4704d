#include "job/replay.hpp"

#include <algorithm>
#include <set>

#include "job/analysis.hpp"
#include "job/merger.hpp"
#include "job/paths.hpp"
#include "job/process_replay.hpp"

namespace ringtap::job {
namespace {

namespace key = config::key;

// Many jobs record only one rank, or one of each node; and a node's own disk has only that node's.
std::optional<std::string> note_on_missing_ranks(const std::vector<ProcessSummary>& processes) {
  std::set<std::uint64_t> ranks;
  std::uint64_t world_size = config::number_limit;  // the least, as an elastic job's changes
  for (const ProcessSummary& process : processes) {
    const auto rank = config::number_of(process.properties, key::rank);
    if (!rank) continue;
    ranks.insert(*rank);
    world_size = std::min(world_size, config::number_of(process.properties, key::world_size).value_or(0));
  }
  const std::uint64_t count = ranks.size();
  if (count < 2 || count >= world_size) return std::nullopt;
  const std::uint64_t first = *ranks.begin();
  const std::uint64_t stride = *std::next(ranks.begin()) - first;
  const bool is_one_node = *ranks.rbegin() - first + 1 == count && first % count == 0;
  const bool is_one_of_each = stride * count == world_size &&
                              std::ranges::all_of(ranks, [&](auto rank) { return rank % stride == first; });
  if (world_size % count == 0 && (is_one_node || is_one_of_each)) return std::nullopt;
  std::uint64_t missing = 0;
  while (ranks.contains(missing)) ++missing;
  return "it has " + std::to_string(count) + " of the job's " + std::to_string(world_size) +
         " ranks; the first that is missing is rank " + std::to_string(missing);
}

}  // namespace

struct Replay::State {
  JobContext context;
  std::vector<ProcessSummary> processes{};
  Counts events{};
  bool has_gaps = false;
  Merger merger{};
  std::unique_ptr<ProcessReplay> process{};
};

Replay::Replay(const AnalyzeOptions& options, std::optional<domains::OperatorSource> operators,
               std::vector<std::string> notes)
    : state_{new State{{options, std::move(operators), std::move(notes)}}} {}

Replay::~Replay() = default;

ProcessFeeder& Replay::begin(const Properties& properties, const core::Catalogue& catalogue) {
  state_->process = std::make_unique<ProcessReplay>(properties, catalogue, state_->context);
  return state_->process->feeder();
}

bool Replay::is_stall_due(std::int64_t time) const {
  return state_->process->pipelines().whole().is_stall_due(time);
}

void Replay::end(const recording::StreamAccount& account, bool is_only_process) {
  State& job = *state_;
  const std::unique_ptr<ProcessReplay> process = std::move(job.process);
  process->end(account);
  job.processes.push_back(process->summary(account));
  job.merger.add(process->pipelines().snapshot(), job.processes.back().properties, process->attempt(),
                 is_only_process);
  if (auto rank = process->state()) job.merger.add(std::move(*rank));

  const bool is_whole = process->pipelines().period().is_whole();
  job.events.delivered += is_whole ? account.read : process->feeder().read_in_period();
  job.events.dropped += is_whole ? account.all_lost() : process->feeder().lost_in_period();
  job.has_gaps = job.has_gaps || account.has_gaps();
  std::ranges::copy(account.notes, std::back_inserter(job.context.notes));
}

Snapshot Replay::finish() && {
  State& job = *state_;
  if (auto note = note_on_missing_ranks(job.processes)) {
    job.context.notes.push_back(std::move(*note));
    job.has_gaps = true;
  }
  for (Anomaly& straggler : job.context.stragglers.find()) job.merger.add(std::move(straggler));
  Snapshot snapshot = std::move(job.merger).finish();
  snapshot.events = {job.events.delivered + job.events.dropped, job.events.delivered, job.events.dropped};
  snapshot.processes = std::move(job.processes);
  snapshot.notes = std::move(job.context.notes);
  snapshot.has_gaps = job.has_gaps;
  return snapshot;
}

Snapshot analyze_recording(const recording::StoredRun& run, const AnalyzeOptions& options,
                           const std::optional<domains::OperatorSource>& operators) {
  Replay replay{options, operators, notes_on_spools(run)};
  recording::BlockDecoder decoder;
  std::uint64_t read_before = 0;
  for (const recording::StoredStream& stream : run.streams) {
    core::Catalogue catalogue;
    recording::StreamReader reader{stream, catalogue, decoder};
    ProcessFeeder& feeder = replay.begin(stream.properties, catalogue);
    for (auto records = reader.next(); !records.empty(); records = reader.next()) {
      feeder.feed(records);
      if (options.progress) options.progress({read_before + reader.account().read, 0, "events"});
    }
    replay.end(reader.account(), run.streams.size() == 1);
    read_before += reader.account().read;
  }
  Snapshot snapshot = std::move(replay).finish();
  snapshot.has_gaps = snapshot.has_gaps || !run.dead_spools.empty();
  return snapshot;
}

}  // namespace ringtap::job
