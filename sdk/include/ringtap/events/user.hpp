// The events behind RINGTAP_VALUE, RINGTAP_SAMPLE, RINGTAP_SCOPE, RINGTAP_COUNT and Series, as handlers see
// them.
#pragma once

#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace user {

struct Value {
  Series series{};
  Real value{};
  Int step{};

  static constexpr auto schema() {
    return describe("user.value", field::label<&Value::series>("series"),
                    field::measurement<&Value::value>("value"), field::step<&Value::step>())
        .logged(LogLevel::info, "{series} = {value}[ at step {step}]");
  }
};

struct Scope {
  Series series{};
  Duration duration{};

  static constexpr auto schema() {
    return describe("user.scope", field::label<&Scope::series>("series"),
                    field::measurement<&Scope::duration>("duration"))
        .logged(LogLevel::info, "{series} took {duration}");
  }
};

struct Count {
  Series series{};
  Real count{};  ///< since the last, and not a running total

  static constexpr auto schema() {
    return describe("user.count", field::label<&Count::series>("series"),
                    field::measurement<&Count::count>("count", "", Preset::none))
        .logged(LogLevel::info, "{series} += {count}");
  }
};

// The slots that write_value(), write_count() and ~ScopeTimer() fill by hand.
static_assert(Value::schema().fields[1].offset == 0 && Value::schema().fields[2].offset == 8 &&
              Value::schema().fields[0].offset == 16);
static_assert(Scope::schema().fields[1].offset == 0 && Scope::schema().fields[0].offset == 8);
static_assert(Count::schema().fields[1].offset == 0 && Count::schema().fields[0].offset == 8);

}  // namespace user
}  // namespace RINGTAP_ABI
}  // namespace ringtap
