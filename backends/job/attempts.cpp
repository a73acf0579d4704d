#include "job/attempts.hpp"

#include <algorithm>

#include "job/feeding.hpp"
#include "recording/stream_reader.hpp"

namespace ringtap::job {
namespace {

constexpr std::uint64_t enough_bytes = std::uint64_t{8} << 20U;  // about a million steps

constexpr const char* short_window = "16";  // statistics are not needed

// A forked child or a spawned worker is no attempt of its parent's work.
bool is_attempt(const Properties& process) { return !process.contains(config::key::parent); }

std::string_view rank_in(const Properties& process) { return config::text_of(process, config::key::rank); }

analysis::LossTraces read_traces(recording::StoredStream stream, recording::BlockDecoder& decoder) {
  std::uint64_t bytes = 0;
  auto first = stream.segments.end();
  while (first != stream.segments.begin() && bytes < enough_bytes) bytes += (--first)->size;
  stream.segments.erase(stream.segments.begin(), first);
  stream.properties["window"] = short_window;

  core::Catalogue catalogue;
  recording::StreamReader reader{stream, catalogue, decoder};
  PeriodPipelines pipelines{catalogue, stream.properties, {}};
  pipelines.whole().keep_anomalies(1);
  ProcessFeeder feeder{catalogue, stream.properties, pipelines};
  for (auto records = reader.next(); !records.empty(); records = reader.next()) feeder.feed(records);
  return pipelines.whole().loss_traces();
}

}  // namespace

analysis::EarlierAttempts AttemptMemory::before(const Properties& process) const {
  const auto found = by_rank_.find(rank_in(process));
  return found != by_rank_.end() && is_attempt(process) ? found->second : analysis::EarlierAttempts{};
}

void AttemptMemory::add(const Properties& process, analysis::LossTraces traces) {
  if (traces.empty() || !is_attempt(process)) return;
  analysis::EarlierAttempts& attempts = by_rank_[std::string{rank_in(process)}];
  attempts.insert(attempts.begin(), std::move(traces));
  if (attempts.size() > analysis::most_earlier_attempts) attempts.pop_back();
}

analysis::EarlierAttempts read_earlier_attempts(const Properties& process,
                                                const std::filesystem::path& shm_folder, std::int64_t step) {
  analysis::EarlierAttempts attempts;
  if (!is_attempt(process)) return attempts;
  try {
    const auto started = [](const Properties& each) { return config::number_of(each, config::key::started); };
    recording::StoredRun run =
        recording::open_run(config::text_of(process, config::key::directory), shm_folder);
    recording::BlockDecoder decoder;
    std::ranges::reverse(run.streams);
    for (const recording::StoredStream& stream : run.streams) {
      const Properties& other = stream.properties;
      if (!is_attempt(other) || rank_in(other) != rank_in(process) || started(other) >= started(process))
        continue;
      analysis::LossTraces traces = read_traces(stream, decoder);
      if (traces.empty()) continue;
      const bool has_seen_it = std::ranges::any_of(
          traces, [&](const auto& each) { return each.second.before_step(step).has_value(); });
      attempts.push_back(std::move(traces));
      if (has_seen_it || attempts.size() == analysis::most_earlier_attempts) break;
    }
  } catch (const std::exception&) {  // a newer format, or a disk that fails: `analyze` says so
  }
  return attempts;
}

}  // namespace ringtap::job
