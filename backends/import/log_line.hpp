// The numbers in one line of a log, by one rule: a number belongs to the words before it.
//
//   [rank0] 2026-03-02 09:00:14,370 INFO step 10/900 | lm loss: 8.10 | tps=5,731 | 96.7 ms
//    label  time                         counter       measurement     measurement measurement ("time")
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringtap::importing {

// How sure it is that a number is a measurement, and no id, address or part of a sentence.
enum class Standing : std::uint8_t {
  sure,         // "loss: 3", "loss 2.5"
  beside_step,  // "tokens 512", "| 96 ms |": on a line with a counter
  doubtful,     // "[pid=7]": only if its name is known from elsewhere
};

struct Measurement {
  std::string name;
  double value = 0;
  std::string_view unit{};
  Standing standing = Standing::sure;
  bool is_in_bar = false;  // a progress bar draws it again and again
};

// Where in the run a line is.
struct Counters {
  std::optional<double> step{};
  std::optional<double> batch{};  // within an epoch: "batch 7", or an unnamed "7/100"
  std::optional<double> epoch{};

  bool any() const noexcept { return step || batch || epoch; }
  bool operator==(const Counters&) const = default;
};

struct LogLine {
  std::vector<Measurement> measurements;  // at most max_columns
  Counters counters;
  std::vector<std::pair<std::string_view, std::int64_t>> labels;
  std::optional<double> unix_time;  // as a number
  std::string_view date;            // with its time of day

  // For telling a log from a table, and for its decimal mark.
  int named_numbers = 0;
  int unnamed_numbers = 0;
  int for_comma = 0;
};

// In a time that is linear in the text's length. The views in `line` last as long as `text` does.
void scan_log_line(std::string_view text, char decimal_mark, LogLine& line);

}  // namespace ringtap::importing
