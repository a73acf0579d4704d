// The events of hedged requests. A ringtap::Hedger emits them for you.
#pragma once

#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace hedging {

struct Dispatch {
  Label strategy{};
  Int attempt{};  ///< 0 is the primary, and 1 the first backup
  Real cost{};    ///< of this attempt, in the caller's unit; with none, 1

  static constexpr auto schema() {
    return describe("hedging.dispatch", field::label<&Dispatch::strategy>("strategy"),
                    field::attribute<&Dispatch::attempt>("attempt"),
                    field::attribute<&Dispatch::cost>("cost"))
        .logged(LogLevel::debug, "[{strategy}: ]sent attempt[ {attempt}]");
  }
};

struct Winner {
  Label strategy{};
  Int winner_index{};
  Duration duration{};  ///< from the primary's dispatch

  static constexpr auto schema() {
    return describe("hedging.winner", field::label<&Winner::strategy>("strategy"),
                    field::attribute<&Winner::winner_index>("winner_index"),
                    field::measurement<&Winner::duration>("duration"))
        .logged(LogLevel::info, "[{strategy}: ]attempt[ {winner_index}] won[ after {duration}]");
  }
};

}  // namespace hedging
}  // namespace RINGTAP_ABI
}  // namespace ringtap
