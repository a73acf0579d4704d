#include "analysis/series_names.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "core/text.hpp"

namespace ringtap::analysis {
namespace {

// Schedules and counters move by plan. A counter's word must come last, as "step_ms" is a measurement.
constexpr std::array planned{"lr",        "learning_rate", "learningrate", "loss_scale",
                             "lossscale", "uptime",        "eta"};
constexpr std::array counters{"epoch",     "epochs", "step", "steps", "iter",
                              "iteration", "total",  "seen", "index", "tokens"};
constexpr std::array not_losses{"packet_loss", "packets_loss", "frame_loss",
                                "loss_weight", "loss_coef",    "lossless"};
constexpr std::array durations{"duration", "latency", "time", "runtime", "elapsed",
                               "ttft",     "tpot",    "itl",  "delay",   "dt"};
// Higher is better, whatever else the name says, as in "time/fps".
constexpr std::array rates{"fps",     "sps",        "qps",   "rps",   "tps",      "throughput", "speed",
                           "per_sec", "per_second", "per_s", "tok_s", "tokens_s", "samples_s",  "it_s"};
constexpr std::array measurements{"per", "acc", "accuracy"};
constexpr std::array norms{"grad_norm", "gradient_norm", "gradnorm", "gnorm", "grad_norms", "global_norm"};
constexpr std::array evaluations{"val", "valid", "validation", "eval", "evaluation", "test", "dev"};

}  // namespace

SeriesName::SeriesName(std::string_view name) : words_{"_"} {
  // Weights & Biases puts the run's name first, which may have any word in it.
  if (const std::size_t dash = name.rfind(" - "); dash != std::string_view::npos)
    name.remove_prefix(dash + 3);
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  char previous = '_';
  for (const char c : name) {
    const bool is_letter = is_lower(c) || is_upper(c);
    if ((!is_letter || (is_upper(c) && is_lower(previous))) && words_.back() != '_') words_ += '_';
    if (is_letter) words_ += c;
    previous = c;
  }
  if (words_.back() != '_') words_ += '_';
  words_ = core::lower_case(words_);
}

bool SeriesName::has(std::string_view words) const {
  return words_.find(std::string{'_'}.append(words) + '_') != std::string::npos;
}

bool SeriesName::ends_with(std::string_view words) const {
  return words_.ends_with(std::string{'_'}.append(words) + '_');
}

Preset SeriesName::preset(std::string_view unit) const {
  const auto has_any = [&](const auto& list) {
    return std::ranges::any_of(list, std::bind_front(&SeriesName::has, this));
  };
  if (has_any(planned)) return Preset::none;
  if (is_gradient_norm()) return Preset::latency;
  const bool is_timed = seconds_per_unit(unit).has_value() || ends_with("duration") || ends_with("time");
  if (words_.find("loss") != std::string::npos && !is_timed && !has_any(not_losses)) return Preset::loss;
  if (words_.starts_with("_total_") && !has_any(measurements) && !has("latency")) return Preset::none;
  if (!is_timed && has_any(rates)) return Preset::general;
  if (is_timed || has_any(durations)) return Preset::latency;
  const bool is_counter = std::ranges::any_of(counters, std::bind_front(&SeriesName::ends_with, this));
  return is_counter && !has_any(measurements) ? Preset::none : Preset::general;
}

bool SeriesName::is_gradient_norm() const {
  return is("norm") || is("total_norm") ||
         std::ranges::any_of(norms, std::bind_front(&SeriesName::has, this));
}

bool SeriesName::is_evaluation() const {
  return std::ranges::any_of(evaluations, std::bind_front(&SeriesName::has, this));
}

std::optional<double> SeriesName::seconds_per_unit(std::string_view unit) const {
  if (!unit.empty()) return seconds_in(unit);
  // Not "tokens_per_sec", nor "samples/s", which has lost its slash here.
  for (const char* word : {"ns", "us", "ms"}) {
    if (ends_with(word) && !has(std::string{"per_"} + word)) return seconds_in(word);
  }
  const bool is_in_seconds =
      ends_with("time_s") || ends_with("latency_s") || ends_with("duration_s") ||
      ((ends_with("seconds") || ends_with("sec")) && !has("per") && !has("tokens") && !has("samples"));
  return is_in_seconds ? std::optional{1.0} : std::nullopt;
}

bool covers(std::string_view pattern, std::string_view name) {
  const std::string wanted = core::lower_case(pattern);
  const std::string given = core::lower_case(name);
  return core::glob_match(wanted, given) || core::glob_match(wanted, given.substr(0, given.find(" [")));
}

std::optional<double> seconds_in(std::string_view unit) noexcept {
  constexpr std::array units{std::pair{"ns", 1e-9}, std::pair{"us", 1e-6}, std::pair{"µs", 1e-6},
                             std::pair{"ms", 1e-3}, std::pair{"s", 1.0},   std::pair{"min", 60.0},
                             std::pair{"h", 3600.0}};
  const auto* found = std::ranges::find_if(units, [&](const auto& each) { return unit == each.first; });
  return found != units.end() ? std::optional{found->second} : std::nullopt;
}

}  // namespace ringtap::analysis
