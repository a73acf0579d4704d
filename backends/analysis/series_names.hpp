// What a series' name says about it, in any letter case and spelling: "Train/Learning Rate", "gradNorm".
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <ringtap/schema.hpp>

namespace ringtap::analysis {

class SeriesName {
 public:
  explicit SeriesName(std::string_view name);

  // Never `automatic`.
  Preset preset(std::string_view unit) const;

  bool is_gradient_norm() const;
  bool is_evaluation() const;

  // From `unit`, or else from the name's last word, as in "step_ms".
  std::optional<double> seconds_per_unit(std::string_view unit) const;

  // `words` are in lower case, with '_' between them.
  bool has(std::string_view words) const;
  bool ends_with(std::string_view words) const;

 private:
  std::string words_;  // as in "_train_learning_rate_"
};

// Of ns, us, µs, ms, s, min and h.
std::optional<double> seconds_in(std::string_view unit) noexcept;

}  // namespace ringtap::analysis
