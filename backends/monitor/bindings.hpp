// What the Python module needs of the shared library beyond its public headers and the table of options. The
// two are built and shipped together, so none of this is promised.
#pragma once

#include <ringtap/monitor.hpp>
#include <ringtap/reader.hpp>

namespace ringtap::inline RINGTAP_ABI::detail {

struct RINGTAP_API MonitorAccess {
  // Raises `ringtap.handler_failure`, for a handler that runs on another thread and has thrown there.
  static void report_failure(Monitor& monitor, std::string_view id, std::string_view event,
                             std::string_view reason);

  // As Monitor::on_anomaly() and on_recovery(), but called on the consumer's thread, and for every end.
  static Subscription tap_anomalies(Monitor& monitor, std::function<void(const Anomaly&)> tap);
  static Subscription tap_recoveries(Monitor& monitor, std::function<void(const Anomaly&)> tap);

  // Delivers an anomaly that an Analyzer has found in another run.
  static void raise(Monitor& monitor, Anomaly anomaly, const std::string& run);

  // Whether `ringtap run` prints this process's anomalies, as those of a rank.
  static bool is_printed_by_run(const Monitor& monitor);

  // Constructs one that does nothing.
  static void make_idle(Monitor* place);

  // Constructs that of a spawned worker, which its parent may end at any time.
  static void make_for_worker(Monitor* place, const Options& options);
};

// Of the thread whose work has stopped coming.
struct PythonStack {
  std::int64_t thread_id;
  bool is_in_collective;
  std::string line;
  std::string frames;
};

// It is called on a thread of its own, and may wait for ever.
using StackReader = std::optional<PythonStack> (*)();
RINGTAP_API void set_stack_reader(StackReader reader) noexcept;

// The share of its memory that this process's group has taken, as `system.process` has it.
RINGTAP_API std::optional<double> memory_usage();

RINGTAP_API bool has_output(const Options& options);

// One that takes no signal, and does not keep the process from ending.
RINGTAP_API void start_daemon_thread(const std::string& name, std::function<void()> body);

// As sinks::ScalarFile. Its end waits for nothing, so close it first.
class RINGTAP_API EventFile {
 public:
  EventFile(const std::string& folder, std::optional<std::int64_t> purge_step);
  ~EventFile();

  bool add(std::string_view tag, double value, std::int64_t step, Time time);
  bool flush();
  bool close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// With every part of the snapshot, and the readable report.
RINGTAP_API std::string to_whole_json(const Snapshot& snapshot);

// The rest do what the command does, and throw as ringtap::analyze() does.

RINGTAP_API Time time_from(std::string_view text);

// Returns a sentence for each process that could not be recovered.
RINGTAP_API std::vector<std::string> recover(const std::string& directory, const std::string& shm_directory);

// Returns notes on what it left out.
RINGTAP_API std::vector<std::string> write_profile(const std::string& directory, const std::string& table);

// As JSON, with the readable table.
RINGTAP_API std::string compare(const std::vector<std::string>& paths, const AnalyzeOptions& options);

// As JSON, with the readable report.
RINGTAP_API std::string predict(const std::string& workload, const std::string& device,
                                const std::string& table, std::optional<char> decimal_mark);

}  // namespace ringtap::inline RINGTAP_ABI::detail
