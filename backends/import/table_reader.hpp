// Reading a user's file, CSV or JSON, in constant memory, as a stream of samples.
#pragma once

#include <optional>

#include "analysis/presets.hpp"
#include "import/input.hpp"

namespace ringtap::importing {

// Where the samples go.
class SampleReceiver {
 public:
  virtual ~SampleReceiver() = default;

  // Returns the number by which its samples will name it.
  virtual std::size_t add_series(core::SeriesKey key, const analysis::Declared& declared) = 0;

  // The next row begins an epoch, whose steps count from the start again.
  virtual void restart_steps() = 0;

  // Samples are missing, as they are damaged, cut off or unreadable. The notes say which.
  virtual void note_gap() {}

  // The time is in Unix nanoseconds. A sample that `is_derived` is none of the file's own numbers.
  virtual void add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                          std::optional<std::int64_t> time, bool is_derived) = 0;
};

// Gives `receiver` each number, row by row, in the file's order. Returns notes on all that it left out.
// Throws InputError.
std::vector<std::string> read_table(Input& input, std::optional<char> decimal_mark, SampleReceiver& receiver);

}  // namespace ringtap::importing
