#include "analysis/presets.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "analysis/loss_detector.hpp"
#include "analysis/range_detector.hpp"
#include "analysis/zscore_detector.hpp"
#include "core/text.hpp"

namespace ringtap::analysis {
namespace {

// "Train/Learning Rate" and "learningRate" become "_train_learning_rate_" and "_learning_rate_".
std::string words_of(std::string_view name) {
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  std::string words = "_";
  char previous = '_';
  for (const char c : name) {
    const bool is_letter = is_lower(c) || is_upper(c);
    if ((!is_letter || (is_upper(c) && is_lower(previous))) && words.back() != '_') words += '_';
    if (is_letter) words += c;
    previous = c;
  }
  if (words.back() != '_') words += '_';
  return core::lower_case(words);
}

Preset preset_by_name(std::string_view name) {
  const std::string words = words_of(name);
  const auto has = [&](std::string_view part) { return words.find(part) != std::string::npos; };
  const auto is_last = [&](std::string_view part) { return words.ends_with(part); };
  // Schedules and counters move by plan. "step" must come last, as "step_ms" is a measurement.
  constexpr std::array planned{"_lr_", "_learning_rate_", "_learningrate_", "_loss_scale_", "_lossscale_"};
  constexpr std::array counters{"_epoch_", "_epochs_",    "_step_",  "_steps_",
                                "_iter_",  "_iteration_", "_total_", "_seen_"};
  if (std::any_of(planned.begin(), planned.end(), has)) return Preset::none;
  if (has("loss") && !is_last("_duration_")) return Preset::loss;
  const bool is_rate_or_time =
      has("_per_") || has("_time_") || has("_ms_") || has("_acc_") || has("_accuracy_");
  const bool is_counter =
      std::any_of(counters.begin(), counters.end(), is_last) || words.starts_with("_total_");
  return is_counter && !is_rate_or_time ? Preset::none : Preset::general;
}

// Such a series is a mixture of everything past a cap, and its range means nothing.
bool is_overflow(const core::SeriesKey& key) {
  return key.name.starts_with(core::other_name) ||
         std::any_of(key.labels.begin(), key.labels.end(),
                     [](const auto& label) { return label.second == core::other_name; });
}

}  // namespace

Preset choose_preset(const core::SeriesKey& key, Preset declared, std::span<const SeriesRule> rules) {
  if (is_overflow(key)) return Preset::none;
  const auto rule = std::find_if(rules.rbegin(), rules.rend(), [&](const SeriesRule& each) {
    return core::glob_match(each.series, key.name);
  });
  if (rule != rules.rend() && rule->preset != Preset::automatic) return rule->preset;
  return declared != Preset::automatic ? declared : preset_by_name(key.name);
}

std::unique_ptr<Detector> make_detector(Preset preset, const simd::Kernels& kernels, std::size_t window) {
  switch (preset) {
    case Preset::general: return std::make_unique<RangeDetector>(kernels);
    case Preset::loss: return std::make_unique<LossDetector>();
    case Preset::zscore: return std::make_unique<ZScoreDetector>(kernels, window);
    case Preset::automatic:
    case Preset::none: break;
  }
  return nullptr;
}

Preset parse_preset(std::string_view name) {
  std::string choices;
  for (const Preset preset :
       {Preset::loss, Preset::general, Preset::zscore, Preset::none, Preset::automatic}) {
    if (core::lower_case(name) == to_string(preset)) return preset;
    choices.append(choices.empty() ? "" : ", ").append(to_string(preset));
  }
  throw std::invalid_argument{"there is no preset " + core::quote(name) + "; use one of " + choices};
}

}  // namespace ringtap::analysis
