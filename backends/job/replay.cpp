#include "job/replay.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include <ringtap/events/training.hpp>
#include <ringtap/operator_model.hpp>

#include "core/text.hpp"
#include "job/analysis.hpp"
#include "job/attempts.hpp"
#include "job/merger.hpp"
#include "job/paths.hpp"
#include "job/stragglers.hpp"

namespace ringtap::job {
namespace {

namespace key = config::key;

// The tables that a run's processes were judged by. A recording has only their paths.
class OperatorTables {
 public:
  explicit OperatorTables(std::vector<std::string>& notes) noexcept : notes_{notes} {}

  domains::OperatorSource of(const Properties& properties) {
    const std::string path{config::text_of(properties, key::operator_table)};
    const auto [place, is_new] = tables_.try_emplace(path);
    if (!is_new || path.empty()) return place->second;
    try {
      const std::chrono::nanoseconds started{config::number_of(properties, key::started).value_or(0)};
      struct stat file {};  // its time of change also tells of a file that was moved here
      if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) ||
          std::chrono::seconds{file.st_ctim.tv_sec} + std::chrono::nanoseconds{file.st_ctim.tv_nsec} >
              started)
        throw std::runtime_error{"it is not the one that the run read"};
      place->second = std::make_shared<op::Table>(op::Table::read(path));
    } catch (const std::runtime_error&) {
      notes_.push_back("its table of operators, " + core::printable(path) +
                       ", is gone or has changed, so slow ones are not looked for; name one with --table");
    }
    return place->second;
  }

 private:
  std::vector<std::string>& notes_;
  std::map<std::string, domains::OperatorSource> tables_;
};

// Nothing while it runs.
std::optional<domains::Ending> ending_of(recording::Ending stored, const Properties& properties) {
  using recording::Ending;
  if (stored == Ending::running) return std::nullopt;
  if (stored == Ending::closed) return domains::Ending::closed;
  if (stored == Ending::unknown) return domains::Ending::unknown;
  return properties.contains(key::parent) ? domains::Ending::left : domains::Ending::died;
}

// Tells the starts of a job apart. Each node counts its own restarts, so that count cannot. But all ranks of
// one start begin at the same step, and each has begun there equally often.
class Attempts {
 public:
  std::string of(const Properties& properties, std::optional<std::int64_t> first_step) {
    const std::string start = std::string{config::text_of(properties, key::run_id)} + ' ' +
                              (first_step ? std::to_string(*first_step) : "none");
    const std::string rank{config::text_of(properties, key::rank)};
    return start + ' ' + std::to_string(properties.contains(key::parent) ? 0 : starts_[{start, rank}]++);
  }

 private:
  std::map<std::pair<std::string, std::string>, std::size_t> starts_;
};

ProcessSummary summary_of(const Properties& properties, const recording::StreamAccount& account) {
  const auto [dropped, unrecorded, damaged, deleted] = account.lost;
  return {properties,   recording::ending_names[static_cast<std::size_t>(account.ending)],
          account.read, dropped,
          unrecorded,   damaged,
          deleted};
}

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
  struct Process {
    Process(const Properties& own, const core::Catalogue& catalogue, const AnalyzeOptions& options,
            const domains::OperatorSource& operators)
        : properties{own}, pipelines{catalogue, own, options, operators}, feeder{catalogue, own, pipelines} {}

    const Properties& properties;
    PeriodPipelines pipelines;
    ProcessFeeder feeder;
    std::optional<std::int64_t> first_step;
  };

  const AnalyzeOptions& options;
  const std::optional<domains::OperatorSource> operators;
  std::vector<std::string> notes;
  OperatorTables tables{notes};
  std::vector<ProcessSummary> processes{};
  Counts events{};
  bool has_gaps = false;
  Merger merger{};
  Attempts attempts{};
  AttemptMemory memory{};
  Stragglers stragglers{};
  std::unique_ptr<Process> process{};
};

Replay::Replay(const AnalyzeOptions& options, std::optional<domains::OperatorSource> operators,
               std::vector<std::string> notes)
    : state_{new State{options, std::move(operators), std::move(notes)}} {}

Replay::~Replay() = default;

ProcessFeeder& Replay::begin(const Properties& properties, const core::Catalogue& catalogue) {
  State& job = *state_;
  job.process = std::make_unique<State::Process>(properties, catalogue, job.options,
                                                 job.operators ? *job.operators : job.tables.of(properties));
  State::Process& process = *job.process;
  pipeline::Pipeline& whole = process.pipelines.whole();
  whole.set_earlier_attempts(job.memory.before(properties));
  if (const std::string rank{config::text_of(properties, key::rank)}; !rank.empty()) {
    core::HandlerSpec steps{.events = Stragglers::events()};
    steps.handler = [&process,
                     pace = job.stragglers.handler_for(
                         {rank, std::string{config::text_of(properties, key::host)}})](const Event& event) {
      if (const auto step = process.first_step ? std::nullopt : event.as<training::Step>())
        process.first_step = step->step.value();
      if (process.pipelines.period().covers(event.time())) pace(event);
    };
    whole.dispatcher().attach(std::move(steps));
  }
  return process.feeder;
}

bool Replay::is_stall_due(std::int64_t time) const {
  return state_->process->pipelines.whole().is_stall_due(time);
}

void Replay::end(const recording::StreamAccount& account, bool is_only_process) {
  State& job = *state_;
  const std::unique_ptr<State::Process> process = std::move(job.process);
  const Properties& properties = process->properties;
  if (const auto ending = ending_of(account.ending, properties)) process->feeder.end(*ending);
  job.merger.add(process->pipelines.snapshot(), properties, job.attempts.of(properties, process->first_step),
                 is_only_process);
  job.memory.add(properties, process->pipelines.whole().loss_traces());

  const bool is_whole = process->pipelines.period().is_whole();
  job.events.delivered += is_whole ? account.read : process->feeder.read_in_period();
  job.events.dropped += is_whole ? account.all_lost() : process->feeder.lost_in_period();
  job.has_gaps = job.has_gaps || account.has_gaps();
  job.notes.insert(job.notes.end(), account.notes.begin(), account.notes.end());
  job.processes.push_back(summary_of(properties, account));
}

Snapshot Replay::finish() && {
  State& job = *state_;
  if (auto note = note_on_missing_ranks(job.processes)) {
    job.notes.push_back(std::move(*note));
    job.has_gaps = true;
  }
  for (Anomaly& straggler : std::move(job.stragglers).find()) job.merger.add(std::move(straggler));
  Snapshot snapshot = std::move(job.merger).finish();
  snapshot.events = {job.events.delivered + job.events.dropped, job.events.delivered, job.events.dropped};
  snapshot.processes = std::move(job.processes);
  snapshot.notes = std::move(job.notes);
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
