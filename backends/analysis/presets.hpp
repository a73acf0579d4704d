// Which detector watches which series.
#pragma once

#include <memory>
#include <span>

#include <ringtap/options.hpp>

#include "analysis/detector.hpp"
#include "core/catalogue.hpp"
#include "simd/kernels.hpp"

namespace ringtap::analysis {

// The user's rules come first, then what the field's schema declares, then the name. Never `automatic`.
Preset choose_preset(const core::SeriesKey& key, Preset declared, std::span<const SeriesRule> rules);

// Null for `none`.
std::unique_ptr<Detector> make_detector(Preset preset, const simd::Kernels& kernels, std::size_t window);

// In any letter case. Throws std::invalid_argument, which lists the presets.
Preset parse_preset(std::string_view name);

}  // namespace ringtap::analysis
