// The one table of roles: which words of a name give each, and which preset each belongs to.
#pragma once

#include <ringtap/schema.hpp>

#include "analysis/series_names.hpp"

namespace ringtap::analysis {

// How far an alarm can rely on a series' role.
enum class Certainty : std::uint8_t {
  declared,  // by a rule, a schema or a Series
  named,     // all words of its name agree, as in "val_loss"
  guessed,   // it has other words too, as "box_loss" has, or none that is known
  erratic,   // it is one of a training's inner figures, such as an entropy, which swing by nature
};

struct RoleChoice {
  SeriesRole role = SeriesRole::gauge;  // never `automatic`
  Certainty certainty = Certainty::declared;
};

RoleChoice guess_role(const SeriesName& name, std::string_view unit = {});

// Of a duration: whether it is that of a step, of which the others are parts.
bool is_whole_step(const SeriesName& name);

// Whether a gauge of this name, in a server, shows how busy that is.
bool is_load(const SeriesName& name);

// A preset is a family of roles. Its usual role is that of a series which has only the preset.
Preset preset_of(SeriesRole role) noexcept;
SeriesRole usual_role_of(Preset preset) noexcept;

// The value at which a memory series is full: 1, 100, or infinity where its name and unit do not say.
double memory_limit_of(const SeriesName& name, std::string_view unit);

// Of a scope. A backward pass is work, but under DDP and FSDP it also holds the collectives.
bool is_collective(const SeriesName& name);
bool may_wait_for_ranks(const SeriesName& name);

// The better end of a series' range, if its role has one.
std::optional<double> best_of(SeriesRole role, Range range) noexcept;

}  // namespace ringtap::analysis
