// How each series is watched: in which role, how keenly, and against which of the user's limits.
#pragma once

#include <memory>

#include <ringtap/options.hpp>

#include "analysis/roles.hpp"
#include "core/catalogue.hpp"
#include "detect/detector.hpp"
#include "detect/limit_watch.hpp"
#include "simd/kernels.hpp"

namespace ringtap::analysis {

// The series of the fields of training.parts begin with it.
inline constexpr std::string_view part_prefix = "training.parts.";

// What the source of a series says of it.
struct Declared {
  std::string_view unit{};
  Preset preset = Preset::automatic;
  SeriesRole role = SeriesRole::automatic;
  double resolution = 0;      // of a timing: differences well below this are noise
  std::string_view alias{};   // if set, the role is guessed from this and not from the name
  bool is_scope = false;      // it has a sample each time that the work is done
  bool is_per_epoch = false;  // it has one for each epoch
  bool is_increment = false;  // its samples add up to a total
  double patience = 0;        // as in detect::Settings
};

struct Watch {
  Preset preset = Preset::none;  // never `automatic`
  SeriesRole role = SeriesRole::gauge;
  Certainty certainty = Certainty::declared;
  bool expects_progress = false;
  bool may_overflow = false;  // now and then, as a gradient does under loss scaling
  bool is_scope = false;
  bool is_per_epoch = false;
  bool is_whole_step = false;
  bool is_step_part = false;  // one of those whose sum is the step's time
  bool is_uneven = false;     // mostly short and now and then long, by nature: it matters only as a pause
  std::optional<double> threshold{};
  std::optional<double> ratio_limit{};
  std::optional<double> seconds_per_unit{};
  double resolution = 0;
  double memory_limit = 0;
  double patience = 0;
  std::vector<detect::Bound> bounds{};

  bool has_role_detector() const noexcept { return preset != Preset::none && preset != Preset::zscore; }
  bool is_loss() const noexcept {
    return has_role_detector() && (role == SeriesRole::loss || role == SeriesRole::validation_loss);
  }
};

// Converts a limit's bound from its `unit`. A series that is not known to be a time is taken to be in
// seconds.
double in_unit_of_series(double bound, std::string_view unit,
                         std::optional<double> seconds_per_unit) noexcept;

// The user's rules come first, then what is declared, then the name.
Watch choose_watch(const core::SeriesKey& key, const Declared& declared, const Options& options);

// Null for `none`, and for a series that is uneven.
std::unique_ptr<detect::Detector> make_detector(const Watch& watch, const simd::Kernels& kernels,
                                                std::size_t window);

}  // namespace ringtap::analysis
