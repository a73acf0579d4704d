// The words by which tables and logs name what is no measurement: steps, times, ranks and phases.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ringtap::importing {

// In order of preference, and in lower case.
inline constexpr auto step_names =
    std::to_array<std::string_view>({"step", "_step", "global_step", "trainer/global_step",
                                     "train/global_step", "steps", "iteration", "iter"});
inline constexpr auto time_names = std::to_array<std::string_view>(
    {"timestamp", "time", "_timestamp", "wall time", "wall_time", "datetime", "date"});

enum class CounterKind : std::uint8_t { none, step, batch, epoch };

struct CounterWord {
  CounterKind kind = CounterKind::none;
  std::size_t rank = 0;  // of several steps on a line, the lowest is taken
};

// Of a name in a log, and its last word in lower case: "completed step" counts, and "time per step" does not.
CounterWord counter_of(std::string_view word, std::string_view name);

// These take a word in lower case. A label's name lasts for good, and is empty for any other word.
bool is_time_word(std::string_view word) noexcept;
std::string_view label_of(std::string_view word) noexcept;

// "val", "eval" or "test" for a word that begins an evaluation, and "" for one that ends it.
std::optional<std::string_view> phase_of(std::string_view word);
bool names_a_phase(std::string_view name);

bool is_log_level(std::string_view word) noexcept;
bool is_nonfinite_word(std::string_view word);

// Whether the name has a role by its own words, as "loss" and "latency" have.
bool names_a_measure(std::string_view name);

// A loss, an error, an accuracy, a reward or a gradient's norm.
bool names_a_curve(std::string_view name);

// A loss or a gradient's norm. In any other series, an infinity before the first number is a setting, as in
// "request_rate", or stands for "none yet", as in "best_loss".
bool must_be_finite(std::string_view name);

// A process's id, a port, a line of source code and the like.
bool names_an_id(std::string_view name);

}  // namespace ringtap::importing
