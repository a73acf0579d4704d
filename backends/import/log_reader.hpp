// From what a program printed to samples. It takes a piece at a time, so it can follow a running program.
//
// A log is full of numbers that are no series: settings, sizes, a closing summary. So a name's first samples
// are held, until they show that it is a series, and which of the log's counters is its step.
#pragma once

#include <unordered_map>

#include "import/log_line.hpp"
#include "import/log_text.hpp"
#include "import/receiver.hpp"
#include "import/times.hpp"

namespace ringtap::importing {

class LogReader {
 public:
  // What becomes of a name that is not UTF-8. A file can be saved again, and a running program's output
  // cannot.
  enum class BadNames : std::uint8_t { refused, left_out };

  LogReader(SampleReceiver& receiver, char decimal_mark, BadNames bad_names = BadNames::refused) noexcept
      : receiver_{receiver}, decimal_mark_{decimal_mark}, bad_names_{bad_names} {}

  // A line from a LogText. `now` stands in for its own time. Returns whether it shows that the program is at
  // work: it has a sample of a series, or, after there has been one, a counter that has moved. Throws
  // InputError.
  bool add(std::string_view text, std::uint64_t number, std::optional<std::int64_t> now = {});

  bool has_series() const noexcept { return series_ != 0; }
  std::optional<std::int64_t> last_step() const noexcept;

  // Returns notes on all that it left out.
  std::vector<std::string> finish();

 private:
  struct Point {
    double value;
    Counters counters;
    std::optional<std::int64_t> time;
  };

  // What is known of one name, with its labels.
  struct Track {
    core::SeriesKey key;
    std::string unit;
    std::uint64_t first_line = 0;
    bool is_ignored = false;
    bool is_time = false;
    bool may_be_unset = false;
    Counters first_counters{};  // of its first line alone
    std::vector<Point> held{};
    std::optional<std::size_t> series{};
    std::optional<double> Counters::*counter = nullptr;
    std::optional<Point> last{};
    std::uint64_t last_visit = 0;
  };

  Track* track_of(const Measurement& measurement);
  Track* track_named(const std::string& name, const Measurement& measurement);
  Track make_track(const std::string& name, std::string_view unit);
  void forget_held();
  std::optional<std::int64_t> time_of_line();
  void add_point(Track& track, const Point& point);
  void admit(Track& track);
  void send(Track& track, const Point& point);

  SampleReceiver& receiver_;
  const char decimal_mark_;
  const BadNames bad_names_;
  TimeReader times_;
  LogLine line_;
  std::uint64_t number_ = 0;  // of that line in the file
  std::uint64_t visit_ = 0;   // and among all that were added
  Counters latest_;           // of any line
  Counters last_counted_;     // of the last line that had any
  std::string key_;
  std::unordered_map<std::string, Track> tracks_;
  std::size_t series_ = 0;
  Omissions unrepeated_;
  Omissions misencoded_;
  Omissions unset_;
  Omissions misfits_;
  Omissions full_lines_;
};

// All of a file. Returns notes on what it left out. Throws InputError.
std::vector<std::string> read_log(Input& input, char decimal_mark, SampleReceiver& receiver);

}  // namespace ringtap::importing
