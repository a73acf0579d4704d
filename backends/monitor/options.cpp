#include "monitor/options.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

#include "analysis/rules.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "producer/ring_pool.hpp"
#include "producer/runtime.hpp"

namespace ringtap {
namespace {

struct Size {
  std::size_t Options::*member;
  const char* name;
  const char* variable;
  std::size_t least;
  std::size_t most;
  bool zero_is_no_limit = false;
};

constexpr std::size_t ten_million = 10'000'000;
constexpr std::array sizes{
    Size{&Options::ring_bytes, "ring_bytes", "RINGTAP_RING_BYTES", 4096, std::size_t{1} << 30U},
    Size{&Options::window, "window", "RINGTAP_WINDOW", 5, ten_million},
    Size{&Options::history, "history", "RINGTAP_HISTORY", 1, ten_million},
    Size{&Options::max_threads, "max_threads", "RINGTAP_MAX_THREADS", 1, core::RingPool::most_rings},
    Size{&Options::max_series, "max_series", "RINGTAP_MAX_SERIES", 1, ten_million},
    Size{&Options::max_names, "max_names", "RINGTAP_MAX_NAMES", 1, core::most_names},
    Size{&Options::max_experiments, "max_experiments", "RINGTAP_MAX_EXPERIMENTS", 1, core::most_experiments},
    Size{&Options::max_recording_bytes, "max_recording_bytes", "RINGTAP_MAX_RECORDING_BYTES",
         std::size_t{1} << 20U, std::size_t{1} << 60U, true},
};

constexpr double least_nap_ms = 0.02;
constexpr double most_nap_ms = 60'000;

constexpr std::chrono::seconds longest_stall_floor{1'000'000};
constexpr const char* stall_floors = "use 0 to 1,000,000 seconds";

// Calls `parse` with the variable's value, unless that is unset or empty. Its errors gain the name.
template <class Parse>
void read_variable(const char* variable, Parse parse) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  if (value == nullptr || core::trim(value).empty()) return;
  try {
    parse(core::trim(value));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{"ringtap: " + std::string{variable} + " is " + core::quote(value) + ": " +
                                error.what()};
  }
}

template <class Number>
Number parse_number(std::string_view text, const char* expected) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) throw std::invalid_argument{expected};
  return number;
}

// The index of `text` among the choices, in any letter case.
std::size_t parse_choice(std::string_view text, std::initializer_list<std::string_view> choices) {
  std::string listed;
  std::size_t index = 0;
  for (const std::string_view choice : choices) {
    if (core::lower_case(text) == choice) return index;
    listed.append(index++ == 0 ? "" : ", ").append(choice);
  }
  throw std::invalid_argument{"use one of " + listed};
}

std::vector<std::string> parse_list(std::string_view text) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    if (!core::trim(item).empty()) items.emplace_back(core::trim(item));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return items;
}

void check_nap(double milliseconds) {
  if (milliseconds >= least_nap_ms && milliseconds <= most_nap_ms) return;
  throw std::invalid_argument{"ringtap: Options::max_nap (RINGTAP_MAX_NAP_MS) is " +
                              core::format_number(milliseconds) + " ms; it can be " +
                              core::format_number(least_nap_ms) + " to " + core::format_number(most_nap_ms)};
}

}  // namespace

Options Options::from_environment() {
  using Text = std::string_view;
  Options options;
  read_variable("RINGTAP_NAME", [&](Text text) { options.name = text; });
  read_variable("RINGTAP_DIR", [&](Text text) { options.directory = text; });
  read_variable("RINGTAP_SHM_DIR", [&](Text text) { options.shm_directory = text; });
  read_variable("RINGTAP_OVERFLOW", [&](Text text) {
    options.overflow = static_cast<Overflow>(parse_choice(text, {"drop", "block"}));
  });
  read_variable("RINGTAP_DISABLED", [&](Text text) { options.disabled_categories = parse_list(text); });
  read_variable("RINGTAP_LOG", [&](Text text) {
    const std::size_t choice = parse_choice(text, {"off", "debug", "info", "warning", "error"});
    if (choice != 0) options.log_level = static_cast<LogLevel>(choice - 1);
  });
  read_variable("RINGTAP_PRESETS", [&](Text text) {
    for (const std::string& rule : parse_list(text)) options.rules.push_back(analysis::parse_rule(rule));
  });
  read_variable("RINGTAP_LIMITS", [&](Text text) {
    for (const std::string& limit : parse_list(text)) options.limits.push_back(analysis::parse_limit(limit));
  });
  read_variable("RINGTAP_STALL_SECONDS", [&](Text text) {
    const std::chrono::duration<double> floor{parse_number<double>(text, stall_floors)};
    if (!(floor.count() >= 0 && floor.count() <= longest_stall_floor.count()))
      throw std::invalid_argument{stall_floors};
    options.stall_floor = std::chrono::ceil<std::chrono::milliseconds>(floor);
  });
  std::chrono::duration<double, std::milli> nap = options.max_nap;
  read_variable("RINGTAP_MAX_NAP_MS", [&](Text text) {
    nap = decltype(nap){parse_number<double>(text, "use a number of milliseconds")};
  });
  check_nap(nap.count());
  options.max_nap = std::chrono::round<std::chrono::microseconds>(nap);
  for (const Size& size : sizes) {
    read_variable(size.variable, [&](Text text) {
      options.*size.member = parse_number<std::size_t>(text, "use a whole number, in digits alone");
    });
  }
  return options;
}

void monitor::validate(const Options& options) {
  for (const Size& size : sizes) {
    const std::size_t value = options.*size.member;
    if ((value >= size.least && value <= size.most) || (value == 0 && size.zero_is_no_limit)) continue;
    throw std::invalid_argument{"ringtap: Options::" + std::string{size.name} + " (" + size.variable +
                                ") is " + core::format_count(value) + "; it can be " +
                                core::format_count(size.least) + " to " + core::format_count(size.most) +
                                (size.zero_is_no_limit ? ", or 0 for no limit" : "")};
  }
  if (options.shm_directory.empty())
    throw std::invalid_argument{
        "ringtap: Options::shm_directory (RINGTAP_SHM_DIR) is empty; name a tmpfs, such as /dev/shm"};
  check_nap(std::chrono::duration<double, std::milli>{options.max_nap}.count());
  for (const std::string& category : options.disabled_categories) core::require_category(category);
  if (options.stall_floor.count() < 0 || options.stall_floor > longest_stall_floor)
    throw std::invalid_argument{std::string{"ringtap: Options::stall_floor (RINGTAP_STALL_SECONDS): "} +
                                stall_floors};
  try {
    for (const SeriesRule& rule : options.rules) analysis::check(rule);
    for (const Limit& limit : options.limits) analysis::check(limit);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{std::string{"ringtap: "} + error.what()};
  }
}

}  // namespace ringtap
