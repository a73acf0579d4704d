// Reading and checking options by their one table, which the environment, a recording's properties, Python's
// keywords and the manual all follow. A new option is a member of Options, and a row in option_table.cpp.
#pragma once

#include <span>

#include <ringtap/options.hpp>

namespace ringtap::config {

using Member = detail::OptionMember;

struct Traits {
  Range range{};               // of a number, in `unit`; if `high` is 0, any that its type holds
  std::string_view unit{};     // of a duration's variable: "s" or "ms"
  std::string_view choices{};  // "drop, block": an enumeration's names in order, or the numbers allowed
  bool zero_is_no_limit = false;
  bool is_path = false;
  bool is_parents_own = false;  // a forked child or a worker gets the default
  std::string_view property{};  // its key in a recording; a list's keys are numbered: "rule.0"
  std::string_view (*part)(std::string_view value) = nullptr;  // where the value is not the variable's own
};

struct Option {
  std::string_view name;  // in C++; Python has '_' for '.'
  Member (*member)(Options&);
  std::string_view variable;  // may be empty
  std::string_view fallback;  // the default, as the variable would spell it
  std::string_view meaning;
  Traits traits{};

  bool is_list_of_rules() const noexcept { return name == "rules" || name == "limits"; }
};

// The options that take effect: with the environment's rules and limits before its own. Throws
// std::invalid_argument, which names the option and what it can be.
Options resolve(Options options);

// Whether an OTEL_* variable names an endpoint, and none switches the SDK off.
bool is_otlp_in_environment();

}  // namespace ringtap::config

// The Python module calls these too. It is built and shipped with the library, so they are not promised.
namespace ringtap::inline RINGTAP_ABI::detail {

RINGTAP_API std::span<const config::Option> option_table() noexcept;

// From text as its variable would have it. To a list of rules or limits it appends one. Throws
// std::invalid_argument, which says what to write.
RINGTAP_API void set_option(Options& options, const config::Option& option, std::string_view text);

// "5 to 10,000,000", "drop, block", or nothing.
RINGTAP_API std::string allowed_values(const config::Option& option);

// A forked child or a worker has no share in its parent's sampler or CPU.
RINGTAP_API void keep_to_child(Options& options);

}  // namespace ringtap::inline RINGTAP_ABI::detail
