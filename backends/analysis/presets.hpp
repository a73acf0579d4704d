// How each series is watched: by which detector, how keenly, and against which of the user's limits.
#pragma once

#include <memory>

#include <ringtap/options.hpp>

#include "core/catalogue.hpp"
#include "detect/detector.hpp"
#include "detect/limit_watch.hpp"
#include "simd/kernels.hpp"

namespace ringtap::analysis {

// What the source of a series says of it.
struct Declared {
  std::string_view unit{};
  Preset preset = Preset::automatic;
  double resolution = 0;     // for `latency`: differences well below this are noise
  std::string_view alias{};  // if set, the preset is guessed from this and not from the name
};

struct Watch {
  Preset preset = Preset::none;  // never `automatic`
  std::optional<double> threshold{};
  std::optional<double> ratio_limit{};
  double resolution = 0;
  bool is_gradient_norm = false;
  bool is_evaluation = false;
  std::vector<detect::Bound> bounds{};
};

// The user's rules come first, then what is declared, then the name.
Watch choose_watch(const core::SeriesKey& key, const Declared& declared, const Options& options);

// Null for `none`.
std::unique_ptr<detect::Detector> make_detector(const Watch& watch, const simd::Kernels& kernels,
                                                std::size_t window);

}  // namespace ringtap::analysis
