// The words of a series' name, in any letter case and spelling: "Train/Learning Rate", "gradNorm".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringtap::analysis {

class SeriesName {
 public:
  explicit SeriesName(std::string_view name);

  // What follows the last '/' or '.'.
  SeriesName leaf() const;

  // In lower case. They last as long as this does.
  std::vector<std::string_view> words() const;

  // From `unit`, or else from the name's last word, as in "step_ms".
  std::optional<double> seconds_per_unit(std::string_view unit) const;

  // `words` are in lower case, with '_' between them.
  bool is(std::string_view words) const { return words_.size() == words.size() + 2 && has(words); }
  bool has(std::string_view words) const;
  bool starts_with(std::string_view words) const;
  bool ends_with(std::string_view words) const;

 private:
  std::string words_;  // as in "_train_learning_rate_"
  std::size_t leaf_;   // where that begins in them
};

// Whether a rule's or a limit's pattern covers it, in any letter case, with or without a bracketed unit.
bool covers(std::string_view pattern, std::string_view name);

// Of ns, us, µs, ms, s, min and h.
std::optional<double> seconds_in(std::string_view unit) noexcept;

}  // namespace ringtap::analysis
