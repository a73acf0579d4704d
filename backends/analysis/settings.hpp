// A run's config. It is recorded, and put into reports that are passed around, so it is bounded and has no
// secrets.
#pragma once

#include <algorithm>
#include <array>

#include <ringtap/event.hpp>

#include "analysis/series_names.hpp"
#include "core/text.hpp"

namespace ringtap::analysis {

inline constexpr std::size_t most_settings = 1024;
inline constexpr std::size_t longest_setting = 256;  // bytes, of a key and of a value

// In the config of a run that `ringtap overhead` measured.
inline constexpr const char* overhead_setting = "ringtap.overhead";

// By its last word, as "max_tokens" and "eos_token_id" are none.
inline bool is_secret(std::string_view key) {
  const SeriesName name{key};
  return std::ranges::any_of(
      std::array{"token", "secret", "password", "passwd", "credentials", "apikey", "api_key", "access_key",
                 "secret_key", "private_key", "webhook", "webhook_url"},
      [&](const char* words) { return name.ends_with(words) && !name.ends_with("per_token"); });
}

inline void add_setting(std::string_view key, std::string_view value, Labels& config) {
  const std::string kept = core::shorten(key, longest_setting);
  if (config.size() < most_settings || config.contains(kept))
    config[kept] = is_secret(key) ? "(hidden)" : core::shorten(value, longest_setting);
}

}  // namespace ringtap::analysis
