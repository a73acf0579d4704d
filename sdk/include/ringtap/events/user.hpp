// The events behind RINGTAP_VALUE, RINGTAP_SAMPLE, RINGTAP_SCOPE and Series, as handlers see them.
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

// The slots that write_value() and ~ScopeTimer() fill by hand.
static_assert(Value::schema().fields[1].offset == 0 && Value::schema().fields[2].offset == 8 &&
              Value::schema().fields[0].offset == 16);
static_assert(Scope::schema().fields[1].offset == 0 && Scope::schema().fields[0].offset == 8);

}  // namespace user
}  // namespace RINGTAP_ABI
}  // namespace ringtap
