#include "import/vocabulary.hpp"

#include <algorithm>

#include "analysis/roles.hpp"
#include "core/text.hpp"

namespace ringtap::importing {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Words words) noexcept {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace

CounterWord counter_of(std::string_view word, std::string_view name) {
  CounterWord counter;
  if (const auto* found = std::ranges::find(step_names, word); found != step_names.end()) {
    counter = {CounterKind::step, static_cast<std::size_t>(found - step_names.begin())};
  } else if (is_among(word, {"train/step", "global_steps", "num_updates", "total_timesteps", "episode"})) {
    counter = {CounterKind::step, step_names.size()};
  } else if (is_among(word, {"batch", "batch_idx"})) {
    counter.kind = CounterKind::batch;
  } else if (is_among(word, {"epoch", "ep", "train/epoch"})) {
    counter.kind = CounterKind::epoch;
  }
  if (counter.kind == CounterKind::none || name.size() <= word.size()) return counter;
  name.remove_suffix(word.size() + 1);
  const std::string before = core::lower_case(name.substr(name.rfind(' ') + 1));
  const bool is_amount =
      is_among(before, {"per", "every", "each", "max", "total", "best", "warmup", "micro"});
  return is_amount || word == "steps" ? CounterWord{} : counter;
}

bool is_time_word(std::string_view word) noexcept {
  return word == "ts" || std::ranges::count(time_names, word) != 0;
}

std::string_view label_of(std::string_view word) noexcept {
  if (is_among(word, {"rank", "global_rank", "local_rank"})) return "rank";
  for (const std::string_view label : {"gpu", "engine", "worker"}) {
    if (word == label) return label;
  }
  return {};
}

std::optional<std::string_view> phase_of(std::string_view word) {
  constexpr std::size_t longest = std::string_view{"validation"}.size();
  if (word.size() > longest) return std::nullopt;
  const std::string lower = core::lower_case(word);
  if (is_among(lower, {"train", "training"})) return "";
  if (is_among(lower, {"val", "valid", "validate", "validating", "validation"})) return "val";
  if (is_among(lower, {"eval", "evaluate", "evaluating", "evaluation"})) return "eval";
  if (is_among(lower, {"test", "testing"})) return "test";
  return std::nullopt;
}

bool names_a_phase(std::string_view name) {
  const analysis::SeriesName words{name};
  return std::ranges::any_of(words.words(), [](std::string_view word) { return phase_of(word).has_value(); });
}

bool is_log_level(std::string_view word) noexcept {
  return is_among(word, {"INFO", "DEBUG", "WARN", "WARNING", "ERROR", "CRITICAL"});
}

bool is_nonfinite_word(std::string_view word) {
  return (word.size() == 3 || word.size() == 8) &&
         is_among(core::lower_case(word), {"nan", "inf", "infinity"});
}

bool names_a_measure(std::string_view name) {
  return analysis::guess_role(analysis::SeriesName{name}).certainty == analysis::Certainty::named;
}

bool names_a_curve(std::string_view name) {
  const SeriesRole role = analysis::guess_role(analysis::SeriesName{name}).role;
  return role >= SeriesRole::loss && role <= SeriesRole::gradient_norm;
}

bool must_be_finite(std::string_view name) {
  const analysis::SeriesName words{name};
  const SeriesRole role = analysis::guess_role(words).role;
  const auto is_bound = [&](const char* word) { return words.has(word); };
  return (analysis::preset_of(role) == Preset::loss || role == SeriesRole::gradient_norm) &&
         std::ranges::none_of(std::array{"best", "min", "max", "clip", "prev", "last", "for"}, is_bound);
}

bool names_an_id(std::string_view name) {
  const analysis::SeriesName words{name};
  return std::ranges::any_of(Words{"id", "pid", "tid", "port", "seed", "v_num", "version", "line", "status",
                                   "code", "py", "cc", "cpp"},
                             [&](std::string_view word) { return words.ends_with(word); });
}

}  // namespace ringtap::importing
