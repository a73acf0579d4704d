#include "monitor/bindings.hpp"

#include <sstream>

#include "core/diagnostics.hpp"
#include "core/thread.hpp"
#include "import/times.hpp"
#include "job/operators.hpp"
#include "job/paths.hpp"
#include "monitor/sink_set.hpp"
#include "producer/runtime.hpp"
#include "recording/recovery.hpp"
#include "render/comparison.hpp"
#include "render/reports.hpp"
#include "sinks/tensorboard/scalar_file.hpp"
#include "system/process_usage.hpp"

namespace ringtap {

std::string detail::to_whole_json(const Snapshot& snapshot) {
  std::ostringstream out;
  render::write_json(snapshot, render::JsonParts::whole, out);
  return std::move(out).str();
}

bool detail::has_output(const Options& options) { return monitor::has_output(options); }

std::optional<double> detail::memory_usage() {
  const Real usage = sampling::ProcessUsage{}.read().memory_usage;
  return usage.has_value() ? std::optional{usage.value()} : std::nullopt;
}

void detail::start_daemon_thread(const std::string& name, std::function<void()> body) {
  core::start_thread(name, std::move(body)).detach();
}

struct detail::EventFile::State : sinks::ScalarFile {
  using ScalarFile::ScalarFile;

  static sinks::Clock::time_point deadline() { return sinks::Clock::now() + Monitor::default_timeout; }

  const unsigned forks = core::Runtime::instance().forks();
};

detail::EventFile::EventFile(const std::string& folder, std::optional<std::int64_t> purge_step)
    : state_{std::make_unique<State>(folder, purge_step)} {}

// In the child of a fork() it has no thread, and its locks may be held for good.
detail::EventFile::~EventFile() {  // NOLINT(bugprone-exception-escape): the runtime is made by now
  if (state_->forks != core::Runtime::instance().forks()) static_cast<void>(state_.release());
}

bool detail::EventFile::add(std::string_view tag, double value, std::int64_t step, Time time) {
  return state_->add({tag, value, step, time.time_since_epoch().count()});
}

bool detail::EventFile::flush() {
  const bool is_written = state_->flush(State::deadline());
  core::write_warnings();
  return is_written;
}

bool detail::EventFile::close() {
  const bool is_written = state_->close(State::deadline());
  return core::wait_for_warnings(State::deadline()) && is_written;
}

Time detail::time_from(std::string_view text) { return importing::parse_time(text); }

std::vector<std::string> detail::recover(const std::string& directory, const std::string& shm_directory) {
  return job::naming(directory, [&] { return recording::recover(directory, shm_directory).failures; });
}

std::vector<std::string> detail::write_profile(const std::string& directory, const std::string& table) {
  std::vector<std::string> notes;
  const std::string csv = job::profile(directory, notes).to_csv();
  job::write_file(table, {}, [&](std::ostream& out) { out << csv; });
  return notes;
}

std::string detail::compare(const std::vector<std::string>& paths, const AnalyzeOptions& options) {
  const std::vector<std::string> runs = job::runs_in(paths);
  render::Comparison comparison;
  for (const std::string& run : runs) comparison.add(render::short_name(run, runs), analyze(run, options));
  std::ostringstream out;
  comparison.write_json(true, out);
  return std::move(out).str();
}

std::string detail::predict(const std::string& workload, const std::string& device, const std::string& table,
                            std::optional<char> decimal_mark) {
  std::ostringstream out;
  render::write_json(job::predict(workload, op::Device::named(device), table, decimal_mark), true, out);
  return std::move(out).str();
}

}  // namespace ringtap
