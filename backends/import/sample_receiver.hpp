// Where the samples of a table go.
#pragma once

#include <optional>

#include "core/catalogue.hpp"

namespace ringtap::importing {

class SampleReceiver {
 public:
  virtual ~SampleReceiver() = default;

  // Returns the number by which its samples will name it.
  virtual std::size_t add_series(core::SeriesKey key, std::string_view unit, Preset preset) = 0;

  // The next row begins an epoch, whose steps count from the start again.
  virtual void restart_steps() = 0;

  // The time is in Unix nanoseconds. A sample that `is_derived` is none of the file's own numbers.
  virtual void add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                          std::optional<std::int64_t> time, bool is_derived) = 0;
};

}  // namespace ringtap::importing
