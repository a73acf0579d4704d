// Events as lines of text or of CSV, or as a Perfetto trace. docs/command.md specifies them.
#pragma once

#include <memory>
#include <ostream>

#include <ringtap/event.hpp>

namespace ringtap::render {

enum class Format : std::uint8_t { text, csv, perfetto };

// ISO 8601 in UTC, to the nanosecond. Formatting a date is slow, so it is done once for each second.
class TimeFormatter {
 public:
  std::string format(Time time);

 private:
  std::optional<std::chrono::sys_seconds> second_;
  std::string prefix_;
};

class Printer {
 public:
  virtual ~Printer() = default;

  // A printer that must know its columns is first shown the schema of each event that it will get.
  virtual bool needs_survey() const noexcept { return false; }
  virtual void survey(const Schema& /*schema*/) {}

  virtual void begin() {}
  virtual void print(const Event& event) = 0;
  virtual void finish() {}
};

std::unique_ptr<Printer> make_perfetto_printer(std::ostream& out);
std::unique_ptr<Printer> make_printer(Format format, std::ostream& out);

// An event as one readable line: from its schema's wording, or else from its fields. Safe to print.
std::string log_line(const Event& event);

// The known events, with their fields and units.
void list_events(bool as_json, std::ostream& out);

}  // namespace ringtap::render
