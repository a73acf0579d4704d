#include "config/properties.hpp"

#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>

#include "analysis/rules.hpp"
#include "config/options.hpp"
#include "core/clock.hpp"
#include "core/text.hpp"

namespace ringtap::config {
namespace {

struct Launcher {
  const char* rank;
  const char* local_rank;
  const char* world_size;
  const char* run_id;
  const char* restart_count;
};

// The innermost first: torchrun and mpirun are often started by Slurm, whose variables then describe them.
constexpr std::array launchers{
    Launcher{"RANK", "LOCAL_RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"},
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE", "SLURM_JOB_ID",
             "SLURM_RESTART_COUNT"},
    Launcher{"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS", "SLURM_JOB_ID", "SLURM_RESTART_COUNT"},
};

// For the types that have a property. A list's keys are "rule.0", "rule.1" and so on.
template <class T>
void store(const T& value, const std::string& name, Properties& properties) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (!value.empty()) properties.emplace(name, value);
  } else if constexpr (std::is_same_v<T, std::size_t>) {
    properties.emplace(name, std::to_string(value));
  } else if constexpr (std::is_same_v<T, std::optional<std::uint32_t>>) {
    if (value) properties.emplace(name, std::to_string(*value));
  } else if constexpr (std::is_same_v<T, std::chrono::milliseconds>) {
    properties.emplace(name, std::to_string(value.count()));
  } else if constexpr (requires { analysis::spell(value.front()); }) {
    std::size_t index = 0;
    for (const auto& item : value) {
      for (const std::string& text : analysis::spell(item))
        properties.emplace(name + std::to_string(index++), text);
    }
  }
}

void load(const Option& option, const Properties& properties, Options& options) {
  const std::string name{option.traits.property};
  const Member member = option.member(options);
  if (const auto* size = std::get_if<std::size_t*>(&member))
    **size = number_of(properties, name).value_or(**size);
  if (const auto* time = std::get_if<std::chrono::milliseconds*>(&member))
    **time = std::chrono::milliseconds{number_of(properties, name).value_or(0)};
  for (std::size_t index = 0; option.is_list_of_rules() && properties.contains(name + std::to_string(index));
       ++index) {
    try {
      detail::set_option(options, option, text_of(properties, name + std::to_string(index)));
    } catch (const std::invalid_argument&) {  // a later release's
    }
  }
}

void describe_launch(Properties& properties) {
  const auto copy = [&](const char* key, const char* variable) {
    const std::string_view value = core::variable(variable);
    if (!value.empty()) properties.emplace(key, value);
    return !value.empty();
  };
  for (const Launcher& launcher : launchers) {
    if (!copy(key::rank, launcher.rank)) continue;
    copy(key::local_rank, launcher.local_rank);
    copy("world_size", launcher.world_size);
    copy("run_id", launcher.run_id);
    copy("restart_count", launcher.restart_count);
    return;
  }
  // Lightning's launcher sets this, and no rank.
  if (properties.contains(key::rank)) copy(key::local_rank, launchers.front().local_rank);
}

std::string random_id() {
  std::uint64_t number = 0;
  if (getentropy(&number, sizeof number) != 0)
    throw std::system_error{errno, std::generic_category(), "ringtap: a recording needs a random id"};
  return to_hex(number);
}

}  // namespace

std::string_view text_of(const Properties& properties, std::string_view key) noexcept {
  const auto found = properties.find(key);
  return found != properties.end() ? std::string_view{found->second} : std::string_view{};
}

std::optional<std::uint64_t> number_of(const Properties& properties, std::string_view key) noexcept {
  const std::string_view text = text_of(properties, key);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() && number < number_limit ? std::optional{number}
                                                                            : std::nullopt;
}

std::string to_hex(std::uint64_t number) {
  std::array<char, 17> text{};
  std::snprintf(text.data(), text.size(), "%016lx", number);
  return text.data();
}

std::string utc_stamp(std::chrono::system_clock::time_point time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss clock{time - day};
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), "%04d%02u%02uT%02ld%02ld%02ldZ", int{date.year()},
                unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(), clock.minutes().count(),
                clock.seconds().count());
  return text.data();
}

Properties describe_process(Options options, std::string_view parent) {
  const Time now = std::chrono::system_clock::now();
  const std::string id = random_id();
  utsname system{};
  uname(&system);
  Properties properties{{key::id, id},
                        {key::stream, utc_stamp(now) + '-' + id},
                        {key::started, std::to_string(now.time_since_epoch().count())},
                        {key::host, system.nodename},
                        {key::pid, std::to_string(getpid())},
                        {key::program, program_invocation_short_name},
                        {"clock", std::string{core::clock_name()}}};
  if (!parent.empty()) properties.emplace("parent", parent);
  for (const Option& option : detail::option_table()) {
    const std::string name{option.traits.property};
    if (!name.empty())
      std::visit([&](auto* value) { store(*value, name, properties); }, option.member(options));
  }
  describe_launch(properties);
  return properties;
}

Options analysis_options(const Properties& properties) {
  Options options = Options::defaults();
  for (const Option& option : detail::option_table()) {
    if (!option.traits.property.empty()) load(option, properties, options);
  }
  return options;
}

std::string process_name(const Properties& properties) {
  const auto shown = [&](const char* name) { return core::printable(text_of(properties, name)); };
  if (!properties.contains(key::pid)) return "stream " + shown(key::stream);
  return "pid " + shown(key::pid) + " on " + shown(key::host) +
         (properties.contains(key::rank) ? ", rank " + shown(key::rank) : "");
}

}  // namespace ringtap::config
