// Reading event lines: the JSON Lines that `ringtap export` writes, and that any program can.
// docs/reading.md specifies them. Nothing in them is trusted: a record from here is safe for the pipeline.
#pragma once

#include <deque>

#include "import/line_fields.hpp"
#include "import/line_schemas.hpp"
#include "import/line_splitter.hpp"
#include "import/times.hpp"

namespace ringtap::importing {

// Whether an input that starts like this holds event lines, and not the rows of a table.
bool has_event_lines(std::string_view start);

// The lines that have the same `stream` and `rank`.
struct LineProcess {
  detail::StoredProcess stored{};
  std::optional<std::int64_t> order{};   // among those of the recording that it was exported from
  std::string ending{};                  // empty until a line tells it
  std::vector<std::string> notes{};      // the recording's, safe to print
  std::optional<std::int64_t> latest{};  // the time of its last line
};

struct EventLine {
  std::size_t process;
  std::span<core::Record> records;  // the event, between the ticks that came before and after it
  core::Record& event;
};

class EventLineReader {
 public:
  // It lifts the catalogue's limits to the most that a process can have.
  EventLineReader(Input& input, core::Catalogue& catalogue);

  // For an event that is not built in, and that no line need describe.
  void declare(const Schema& schema) { schemas_.declare(schema); }

  // The next good line, which lasts until the next call. Throws InputError if the input cannot be read, or
  // ends without having had a good line.
  std::optional<EventLine> next();

  // In order of appearance. They stay where they are.
  std::deque<LineProcess>& processes() noexcept { return processes_; }

  std::uint64_t bad_lines() const noexcept { return bad_lines_; }
  std::vector<std::string> notes() const;

 private:
  EventLine read(const TextLine& text);
  std::int64_t time_in(const JsonValue& value);
  void check_in_sequence(const JsonValue& line, std::int64_t time, const LineProcess* process);
  void add_ticks(const JsonValue& ticks);
  std::size_t add_process(std::string key, const JsonValue& line);

  LineSplitter lines_;
  JsonLine json_;
  JsonLine next_json_;
  TimeReader times_;
  LineSchemas schemas_;
  FieldEncoder encoder_;
  std::vector<core::Record> records_;

  std::deque<LineProcess> processes_;
  std::map<std::string, std::size_t> places_;  // by stream and rank
  std::size_t process_bytes_ = 0;

  std::uint64_t bad_lines_ = 0;
  Omissions stray_keys_;
  std::vector<std::string> causes_;  // of the first few
};

}  // namespace ringtap::importing
