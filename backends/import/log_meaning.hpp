// What the numbers of a log's line are, once they have their words: measurements, counters, labels or a time.
#pragma once

#include "import/log_line.hpp"
#include "import/log_numbers.hpp"

namespace ringtap::importing {

// The words before a number.
struct LogName {
  std::string text{};
  bool is_marked = false;  // by a ':' or an '='
  bool is_hidden = false;  // in brackets, or chained as the "main" of "train.py:main:45" is
};

// Fills in a LogLine, from left to right.
class LineMeaning {
 public:
  explicit LineMeaning(LogLine& line) noexcept : line_{line} {}

  // Returns whether it was a counter.
  bool add_named(const LogName& name, const LogNumber& number);

  // A field such as "42.3% bf16 MFU" is named by its `words`, and "96.7 ms" or "1693 tok/s" by its unit.
  void add_field(const LogNumber& number, std::string_view words);

  // "7/100", with no name.
  void add_fraction(double done) noexcept { line_.counters.batch = done; }

  // The number that begins the line, as in "3: step 10" and "[12] rmse: 0.5".
  void add_prefix(double number, bool may_be_rank) noexcept {
    prefix_ = number;
    may_be_rank_ = may_be_rank;
  }

  // "rank3", or torchrun's "default3". Returns whether it is such a word.
  bool add_numbered(std::string_view word);

  // What follows "val" or "test" is of an evaluation, until "train" comes.
  void note_word(std::string_view word);

  // All measurements so far are a part of a progress bar.
  void end_bar() noexcept;

  bool has_numbers() const noexcept { return has_measured_ || line_.counters.any(); }

  void finish();

 private:
  bool add_counter(const LogName& name, std::string_view word, const LogNumber& number);
  bool add_label(std::string_view word, double value);
  void add_measurement(std::string_view name, const LogNumber& number, Standing standing);

  LogLine& line_;
  std::optional<double> prefix_;
  bool may_be_rank_ = false;
  std::string_view phase_;
  bool is_phase_of_line_ = false;
  std::size_t step_rank_ = ~std::size_t{0};
  bool has_measured_ = false;
  std::size_t in_bar_ = 0;  // measurements
};

}  // namespace ringtap::importing
