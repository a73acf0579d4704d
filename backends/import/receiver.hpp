// What every reader of users' files gives its samples to.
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

// For a file's `count`th series. Throws InputError past the limit, and for a name that is not UTF-8.
inline void check_new_series(const core::SeriesKey& key, std::size_t count, std::uint64_t line) {
  constexpr std::size_t max_series = 16'384;
  if (count > max_series) throw InputError{line, "there are more series than the limit of 16,384"};
  require_utf8(key.name, line);
  for (const auto& [name, value] : key.labels) {
    require_utf8(name, line);
    require_utf8(value, line);
  }
}

}  // namespace ringtap::importing
