// The events that only a recording has.
#pragma once

#include <ringtap/schema.hpp>

namespace ringtap::recording {

// All that can be switched while a process runs, after each change. Both are lists with commas.
struct Settings {
  Text detached{};  // categories whose built-in handler is detached
  Text disabled{};  // categories whose emits are off

  static constexpr auto schema() {
    return describe("ringtap.settings", field::attribute<&Settings::detached>("detached"),
                    field::attribute<&Settings::disabled>("disabled"));
  }
};

// Not stored: the reader puts one wherever it finds that events are missing.
struct Gap {
  Int events{};
  Text cause{};

  static constexpr auto schema() {
    return describe("ringtap.gap", field::attribute<&Gap::events>("events"),
                    field::attribute<&Gap::cause>("cause"));
  }
};

}  // namespace ringtap::recording
