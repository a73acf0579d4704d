// The events of an ensemble: each member's answer, and the vote among them.
#pragma once

#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace ensemble {

struct Infer {
  Label model{};
  Duration duration{};

  static constexpr auto schema() {
    return describe("ensemble.infer", field::label<&Infer::model>("model"),
                    field::measurement<&Infer::duration>("duration"))
        .logged(LogLevel::debug, "member[ {model}] answered[ in {duration}]");
  }
};

struct Vote {
  Label strategy{};
  Duration duration{};
  Int model_count{};
  Real consensus{};  ///< the share of the members that agree

  static constexpr auto schema() {
    return describe("ensemble.vote", field::label<&Vote::strategy>("strategy"),
                    field::measurement<&Vote::duration>("duration"),
                    field::measurement<&Vote::model_count>("model_count", "", Preset::none),
                    field::measurement<&Vote::consensus>("consensus"))
        .logged(
            LogLevel::info,
            "vote[ by {strategy}][ among {model_count} models][ took {duration}][, consensus {consensus}]");
  }
};

}  // namespace ensemble
}  // namespace RINGTAP_ABI
}  // namespace ringtap
