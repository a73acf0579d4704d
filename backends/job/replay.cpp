// Replaying a recording: each process through a pipeline of its own, and the results merged.
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include <ringtap/events/training.hpp>
#include <ringtap/operator_model.hpp>

#include "core/text.hpp"
#include "explain/explain.hpp"
#include "job/analysis.hpp"
#include "job/attempts.hpp"
#include "job/feeding.hpp"
#include "job/paths.hpp"
#include "job/stragglers.hpp"
#include "recording/format.hpp"
#include "recording/stream_reader.hpp"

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

pipeline::RawSnapshot replay(recording::StreamReader& reader, const Properties& properties,
                             const core::Catalogue& catalogue, pipeline::Pipeline& pipeline,
                             const std::function<void()>& on_block) {
  feed_stream(reader, properties, catalogue, pipeline, on_block);
  if (const auto ending = ending_of(reader.account().ending, properties)) pipeline.end(*ending);
  return pipeline.snapshot();
}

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

// Says whose its findings are. A rank is also a label, and keeps its series apart. Its anomalies are
// attributed once all ranks' are known.
void attribute(const Properties& properties, bool is_alone, pipeline::RawSnapshot& process) {
  const std::string rank{config::text_of(properties, key::rank)};
  if (rank.empty() && is_alone) return;
  const std::string who = core::printable(
      rank.empty() ? "pid " + std::string{config::text_of(properties, key::pid)} : "rank " + rank);
  for (Anomaly& anomaly : process.partial.anomalies) {
    if (rank.empty()) anomaly.message.insert(0, "On " + who + ", ");
  }
  domains::for_each_summary_list([&](auto list) {
    for (auto& summary : process.partial.*list)
      summary.experiment += summary.experiment.empty() ? who : ", " + who;
  });
  if (rank.empty()) return;
  for (analysis::SeriesData& series : process.series) series.key.labels.emplace(key::rank, rank);
}

// In time that is linear in the processes, and in the anomalies but for their sorting.
class Merger {
 public:
  // In the order in which they began.
  void add(pipeline::RawSnapshot process, const Properties& properties, std::string its_attempt) {
    for (analysis::SeriesData& series : process.series) {
      const auto [place, is_new] = places_.emplace(series.key, all_.series.size());
      if (is_new) {
        all_.series.push_back(std::move(series));
      } else {
        all_.series[place->second].append(series);
      }
    }
    domains::for_each_summary_list(
        [&](auto list) { std::ranges::move(process.partial.*list, std::back_inserter(all_.partial.*list)); });
    all_.partial.earlier_anomalies += process.partial.earlier_anomalies;
    all_.partial.worst = std::max(all_.partial.worst, process.partial.worst);

    const std::string rank{config::text_of(properties, key::rank)};
    const std::string* attempt = &*attempts_.insert(std::move(its_attempt)).first;
    std::optional<Time> order;
    for (Anomaly& anomaly : process.partial.anomalies) {
      order = std::max(order, anomaly.time);
      const bool is_of_rank = !rank.empty() && anomaly.labels.emplace(key::rank, rank).second;
      anomalies_.push_back({std::move(anomaly), order, is_of_rank ? attempt : nullptr});
    }
    if (anomalies_.size() > most_anomalies + most_anomalies / 4) keep_worst();
  }

  void add(Anomaly anomaly) {
    all_.partial.worst = std::max(all_.partial.worst, std::optional{anomaly.severity});
    const std::optional<Time> order = anomaly.time;
    anomalies_.push_back({std::move(anomaly), order, nullptr});
  }

  Snapshot finish() && {
    keep_worst();
    Snapshot snapshot = std::move(all_).finish();
    std::vector<explain::RankAnomaly> of_ranks;
    for (Kept& kept : anomalies_) {
      if (kept.attempt != nullptr) of_ranks.push_back({&kept.anomaly, *kept.attempt});
    }
    explain::find_incidents(of_ranks, snapshot.series);
    for (Kept& kept : anomalies_) snapshot.anomalies.push_back(std::move(kept.anomaly));
    return snapshot;
  }

 private:
  struct Kept {
    Anomaly anomaly;
    std::optional<Time> order;   // by time, and those of one process in its order, whatever their times
    const std::string* attempt;  // null unless its rank is still to be named
  };

  void keep_worst() {
    std::ranges::stable_sort(anomalies_, {}, &Kept::order);
    if (anomalies_.size() <= most_anomalies) return;
    std::ranges::stable_sort(anomalies_, {}, [](const Kept& kept) { return kept.anomaly.severity; });
    const std::size_t excess = anomalies_.size() - most_anomalies;
    anomalies_.erase(anomalies_.begin(), anomalies_.begin() + static_cast<std::ptrdiff_t>(excess));
    all_.partial.earlier_anomalies += excess;
    std::ranges::stable_sort(anomalies_, {}, &Kept::order);
  }

  pipeline::RawSnapshot all_{{}, {}, &simd::kernels()};
  std::unordered_map<core::SeriesKey, std::size_t, core::SeriesKeyHash> places_;
  std::vector<Kept> anomalies_;
  std::set<std::string> attempts_;
};

}  // namespace

Snapshot analyze_recording(const recording::StoredRun& run, const AnalyzeOptions& options,
                           const std::optional<domains::OperatorSource>& operators) {
  std::vector<std::string> notes = notes_on_spools(run);
  std::vector<ProcessSummary> processes;
  Counts events;
  bool has_gaps = !run.dead_spools.empty();
  Merger merger;
  Attempts attempts;
  AttemptMemory memory;
  Stragglers stragglers;
  OperatorTables tables{notes};
  recording::BlockDecoder decoder;
  for (const recording::StoredStream& stream : run.streams) {
    const Properties& properties = stream.properties;
    core::Catalogue catalogue;
    recording::StreamReader reader{stream, catalogue, decoder};
    const recording::StreamAccount& account = reader.account();
    const auto pipeline =
        make_pipeline(catalogue, properties, options, operators ? *operators : tables.of(properties));
    pipeline->set_earlier_attempts(memory.before(properties));
    std::optional<std::int64_t> first_step;
    if (const std::string rank{config::text_of(properties, key::rank)}; !rank.empty()) {
      core::HandlerSpec steps{.events = Stragglers::events()};
      steps.handler =
          [&, pace = stragglers.handler_for({rank, std::string{config::text_of(properties, key::host)}})](
              const Event& event) {
            if (const auto step = first_step ? std::nullopt : event.as<training::Step>())
              first_step = step->step.value();
            pace(event);
          };
      pipeline->dispatcher().attach(std::move(steps));
    }
    pipeline::RawSnapshot process = replay(reader, properties, catalogue, *pipeline, [&] {
      if (options.progress) options.progress({events.delivered + account.read, 0, "events"});
    });
    memory.add(properties, pipeline->loss_traces());
    attribute(properties, run.streams.size() == 1, process);
    merger.add(std::move(process), properties, attempts.of(properties, first_step));

    events.delivered += account.read;
    events.dropped += account.all_lost();
    has_gaps = has_gaps || account.has_gaps();
    notes.insert(notes.end(), account.notes.begin(), account.notes.end());
    processes.push_back(summary_of(properties, account));
  }
  if (auto note = note_on_missing_ranks(processes)) {
    notes.push_back(std::move(*note));
    has_gaps = true;
  }
  for (Anomaly& straggler : std::move(stragglers).find()) merger.add(std::move(straggler));
  Snapshot snapshot = std::move(merger).finish();
  snapshot.events = {events.delivered + events.dropped, events.delivered, events.dropped};
  snapshot.processes = std::move(processes);
  snapshot.notes = std::move(notes);
  snapshot.has_gaps = has_gaps;
  return snapshot;
}

}  // namespace ringtap::job
