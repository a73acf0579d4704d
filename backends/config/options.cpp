#include "config/options.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "analysis/rules.hpp"
#include "analysis/settings.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "producer/runtime.hpp"

namespace ringtap::config {
namespace {

using detail::allowed_values;

thread_local bool ignores_environment = false;  // within Options::defaults()

const Option& option_named(std::string_view name) {
  return *std::ranges::find(detail::option_table(), name, &Option::name);
}

double seconds_per_unit(const Option& option) { return option.traits.unit == "ms" ? 1e-3 : 1; }

std::string number_text(double number) {
  const bool is_count = number >= 0 && number < 0x1p63 && number == std::trunc(number);
  return is_count ? core::format_count(static_cast<std::uint64_t>(number)) : core::format_number(number);
}

void check_number(double number, const Option& option) {
  const Range& range = option.traits.range;
  const std::string_view choices = option.traits.choices;
  const bool is_allowed = !choices.empty()
                              ? std::ranges::count(core::split_list(choices), number_text(number)) != 0
                              : range.high == 0 || (number >= range.low && number <= range.high);
  if (is_allowed || (number == 0 && option.traits.zero_is_no_limit)) return;
  throw std::invalid_argument{"it can be " + allowed_values(option) + ", and not " + number_text(number)};
}

std::size_t choice_in(std::string_view text, const Option& option) {
  const std::vector<std::string> choices = core::split_list(option.traits.choices);
  const auto found = std::ranges::find(choices, core::lower_case(text));
  if (found == choices.end()) throw std::invalid_argument{"use one of " + allowed_values(option)};
  return static_cast<std::size_t>(found - choices.begin());
}

// There is one for each type of Member. The text is not empty.

void parse(std::string_view text, const Option& /*option*/, std::string& value) { value = text; }

void parse(std::string_view text, const Option& /*option*/, std::vector<std::string>& list) {
  list = core::split_list(text);
}

void parse(std::string_view text, const Option& /*option*/, std::vector<SeriesRule>& rules) {
  rules.push_back(analysis::parse_rule(text));
}

void parse(std::string_view text, const Option& /*option*/, std::vector<Limit>& limits) {
  limits.push_back(analysis::parse_limit(text));
}

void parse(std::string_view text, const Option& /*option*/, Labels& labels) {
  for (const std::string_view item : core::split_list(text)) {
    const std::size_t sign = item.find('=');
    if (sign == 0 || sign == std::string_view::npos)
      throw std::invalid_argument{"use pairs, as in lr=3e-4,batch=32"};
    labels[std::string{core::trim(item.substr(0, sign))}] = core::trim(item.substr(sign + 1));
  }
}

void parse(std::string_view text, const Option& option, std::optional<LogLevel>& level) {
  const std::size_t choice = choice_in(text, option);
  level = choice != 0 ? std::optional{static_cast<LogLevel>(choice - 1)} : std::nullopt;
}

template <class T>
requires std::is_scalar_v<T>
void parse(std::string_view text, const Option& option, T& value) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
    value = static_cast<T>(choice_in(text, option));
  } else {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end != text.end()) {
      throw std::invalid_argument{std::is_same_v<T, std::uint16_t> ? "use a port, as in 9464 or 0.0.0.0:9464"
                                  : std::is_integral_v<T>          ? "use a whole number, in digits alone"
                                                                   : "use a number"};
    }
    check_number(static_cast<double>(value), option);
  }
}

template <class Count, class Period>
void parse(std::string_view text, const Option& option, std::chrono::duration<Count, Period>& value) {
  double number = 0;
  parse(text, option, number);
  const std::chrono::duration<double> time{number * seconds_per_unit(option)};
  value = std::chrono::ceil<std::remove_cvref_t<decltype(value)>>(
      std::chrono::round<std::chrono::nanoseconds>(time));
}

template <class T>
void parse(std::string_view text, const Option& option, std::optional<T>& value) {
  parse(text, option, value.emplace());
}

// As "s3://bucket", which would otherwise become a local folder called "s3:".
bool is_url(std::string_view path) {
  const std::size_t colon = path.find("://");
  return colon != std::string_view::npos && colon < path.find('/');
}

template <class T>
void check(const T& value, const Option& option) {
  if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
    check_number(static_cast<double>(value), option);
  } else if constexpr (requires { value.count(); }) {
    check_number(option.traits.unit == "ms" ? std::chrono::duration<double, std::milli>{value}.count()
                                            : std::chrono::duration<double>{value}.count(),
                 option);
  } else if constexpr (requires { analysis::check(value.front()); }) {
    for (const auto& item : value) analysis::check(item);
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (value.empty() && option.traits.is_path && !option.fallback.empty())
      throw std::invalid_argument{"it is empty; name a directory, such as " + std::string{option.fallback}};
    if (option.traits.is_path && is_url(value))
      throw std::invalid_argument{
          "it is a URL, and ringtap uses only local paths; mount it, or copy the files"};
  }
}

[[noreturn]] void refuse(const Option& option, const char* cause) {
  throw std::invalid_argument{
      ("ringtap: Options::" + std::string{option.name} + " (").append(option.variable) + "): " + cause};
}

// The list may have started as the environment's, and then has them already.
template <class Item>
void prepend_environment(const char* name, std::vector<Item>& list) {
  auto added = detail::option<std::vector<Item>>(name);
  std::erase_if(added, [&](const Item& item) {
    return std::ranges::any_of(
        list, [&](const Item& own) { return analysis::spell(own) == analysis::spell(item); });
  });
  list.insert(list.begin(), added.begin(), added.end());
}

}  // namespace

Options resolve(Options options) {
  for (const Option& option : detail::option_table()) try {
      std::visit([&](const auto* value) { check(*value, option); }, option.member(options));
    } catch (const std::invalid_argument& error) {
      refuse(option, error.what());
    }
  for (const std::string& category : options.disabled_categories) core::require_category(category);
  if (options.consumer_cpu.value_or(0) >= std::min<long>(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE))
    refuse(option_named("consumer_cpu"), "this machine has no such CPU; they count from 0");
  if (options.config.size() > analysis::most_settings)
    refuse(option_named("config"), "it has more settings than the limit of 1,024");
  for (const auto& [key, value] : std::exchange(options.config, {}))
    analysis::add_setting(key, value, options.config);
  if (std::exchange(options.adds_environment_rules, false)) {
    prepend_environment("rules", options.rules);
    prepend_environment("limits", options.limits);
  }
  return options;
}

bool is_otlp_in_environment() {
  const auto is_set = [](const char* variable) { return !core::variable(variable).empty(); };
  return (is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT") ||
          is_set("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT")) &&
         core::lower_case(core::variable("OTEL_SDK_DISABLED")) != "true";
}

}  // namespace ringtap::config

namespace ringtap::inline RINGTAP_ABI {

Options Options::defaults() {
  struct Scope {
    ~Scope() { config::ignores_environment = false; }
  } const scope;
  config::ignores_environment = true;
  return {.adds_environment_rules = false};
}

namespace detail {

void read_option(const char* name, OptionMember member) {
  const config::Option& row = config::option_named(name);
  const std::string variable{row.variable};
  const std::string_view given = config::ignores_environment ? "" : core::variable(variable.c_str());
  std::string text{row.traits.part != nullptr && !config::ignores_environment ? row.traits.part(given)
                                                                              : given};
  if (text.empty()) text = row.fallback;
  if (text.empty()) return;
  try {
    for (const std::string& item : row.is_list_of_rules() ? core::split_list(text) : std::vector{text})
      std::visit([&](auto* value) { config::parse(item, row, *value); }, member);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{"ringtap: " + variable + " is " + core::quote(given) + ": " + error.what()};
  }
}

void set_option(Options& options, const config::Option& row, std::string_view text) {
  std::visit([&](auto* value) { config::parse(text, row, *value); }, row.member(options));
}

std::string allowed_values(const config::Option& row) {
  const config::Traits& traits = row.traits;
  if (traits.range.high == 0) return std::string{traits.choices};
  return (config::number_text(traits.range.low) + " to " + config::number_text(traits.range.high))
      .append(traits.unit.empty() ? "" : " ")
      .append(traits.unit)
      .append(traits.zero_is_no_limit ? ", or 0 for no limit" : "");
}

void keep_to_child(Options& options) {
  Options defaults = Options::defaults();
  for (const config::Option& row : option_table()) {
    if (row.traits.is_parents_own)
      std::visit([&]<class T>(T* value) { *value = *std::get<T*>(row.member(defaults)); },
                 row.member(options));
  }
}

}  // namespace detail
}  // namespace ringtap::inline RINGTAP_ABI
