// Reading what a job has left: a recording of any number of ranks, the event lines of `ringtap export --to
// jsonl`, or a file of CSV, JSON or TensorBoard's.
//
// A path is a run's directory, one of its *.ringtap files, a user's file, a directory with TensorBoard's
// files, or "-" for standard input. What cannot be read throws std::runtime_error, whose message has the path
// and the cause. Damage to a recording, or a bad event line, is no error: what it cost is counted, and is
// among the notes.
#pragma once

#include <iterator>
#include <memory>

#include <ringtap/options.hpp>
#include <ringtap/sink.hpp>
#include <ringtap/snapshot.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

struct ReadProgress {
  std::uint64_t done = 0;
  std::uint64_t total = 0;  ///< 0 if it is not known
  std::string_view unit;    ///< "events" or "bytes"
};

/// A recording is judged by the options that it ran with. These come over them, and over RINGTAP_PRESETS,
/// RINGTAP_LIMITS, RINGTAP_WINDOW and RINGTAP_OPERATOR_TABLE.
struct AnalyzeOptions {
  std::vector<SeriesRule> rules{};
  std::vector<Limit> limits{};
  std::optional<std::size_t> window{};
  std::string operator_table{};
  std::optional<char> decimal_mark{};  ///< '.' or ',', where a table leaves it open
  /// Gets open() for each process and then its anomalies and samples, unthinned, on the caller's thread. Then
  /// it gets flush() and close(). Events come from read().
  Sink* sink = nullptr;
  std::function<void(const ReadProgress&)> progress{};  ///< called every few thousand events

  /// The period to report on. Its statistics are of its own events, and its anomalies are those of the whole
  /// run that reach into it: they are judged by what came before. A file with no times is refused.
  std::optional<Time> since{};
  std::optional<Time> until{};                     ///< exclusive
  std::optional<std::chrono::nanoseconds> last{};  ///< only this long before the last event
};

/// What `ringtap analyze` finds, with up to a million anomalies. It needs no Monitor, and disturbs none.
/// Throws std::invalid_argument for bad options, and whatever the sink or `progress` throws.
RINGTAP_API Snapshot analyze(const std::string& path, const AnalyzeOptions& options = {});

/// Follows a run while it grows, across ranks and restarts, and finds what analyze() would find at its end:
/// also the rank that hangs, has died or lags. It changes nothing in the run. For one thread.
///
/// Of a recording, each poll reads only what is new. Any other file is read again when it has changed, for a
/// tenth of the time at most.
class RINGTAP_API Follower {
 public:
  /// The directory may be empty as yet. Of `options`, the sink gets only open() and samples: each sample
  /// once, after the open() of its process. `since` and `last` leave out earlier anomalies. Throws as
  /// analyze() does, and for standard input.
  explicit Follower(const std::string& path, const AnalyzeOptions& options = {});
  Follower(Follower&& other) noexcept;
  Follower& operator=(Follower&& other) noexcept;
  ~Follower();

  /// Reads on, and returns the news: one anomaly for each incident, and for the end of one, that anomaly with
  /// `ended` set. Call it about twice a second. One rank's anomaly waits up to 2 s for the other ranks',
  /// unless this `is_last`. Throws as analyze() does.
  std::vector<Anomaly> poll(bool is_last = false);

  /// Whether all the processes of a recording have ended, and no restart has followed: in 3 s, or in 30 s
  /// after a failure. Never true of another file.
  bool is_over() const;

  /// As of the last poll: the processes, the anomalies told so far, and the summaries of requests.
  Snapshot overview() const;

  struct State;

 private:
  std::string path_;
  std::unique_ptr<State> state_;
};

struct ReadOptions {
  EventPatterns names{};  ///< of events, or of the series that they feed; none selects all
  std::optional<Time> since{};
  std::optional<Time> until{};                     ///< exclusive
  std::optional<std::chrono::nanoseconds> last{};  ///< only this long before the last event
  std::optional<char> decimal_mark{};              ///< as in AnalyzeOptions
  /// Called every few thousand events, selected or not. What it throws passes out of read() or next().
  std::function<void(const ReadProgress&)> progress{};
};

/// The events of all processes in time order, in bounded memory. A user's file keeps its own order, and each
/// number of a table is a `user.value` event. For one thread and one pass.
class RINGTAP_API EventReader {
 public:
  struct Iterator : std::iterator_traits<std::istream_iterator<Event>> {
    EventReader* reader;
    const Event* event;  // null at the end

    const Event& operator*() const noexcept { return *event; }
    const Event* operator->() const noexcept { return event; }
    Iterator& operator++() { return *this = reader->begin(); }
    bool operator==(const Iterator& other) const noexcept { return event == other.event; }
    bool operator!=(const Iterator& other) const noexcept { return event != other.event; }
  };

  struct State;
  explicit EventReader(std::unique_ptr<State> state) noexcept;  ///< use read()
  EventReader(EventReader&& other) noexcept;
  EventReader& operator=(EventReader&& other) noexcept;
  ~EventReader();

  /// The next event, which lasts until the next call; null at the end. Throws as read() does.
  const Event* next();

  /// A range of the events that next() has not given yet.
  Iterator begin() { return {{}, this, next()}; }
  Iterator end() noexcept { return {{}, this, nullptr}; }

  /// Sentences on all that is missing or was left out. Complete once the end is reached.
  const std::vector<std::string>& notes() const noexcept;

 private:
  std::unique_ptr<State> state_;
};

/// The events that `ringtap export` writes. Throws std::invalid_argument for bad options.
RINGTAP_API EventReader read(const std::string& path, const ReadOptions& options = {});

}  // namespace RINGTAP_ABI
}  // namespace ringtap
