#include "config/properties.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>

#include "analysis/rules.hpp"
#include "analysis/settings.hpp"
#include "config/options.hpp"
#include "core/clock.hpp"
#include "core/file.hpp"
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

// The innermost first: torchrun, mpirun and mpiexec are often started by Slurm, whose variables then describe
// them.
constexpr std::array launchers{
    Launcher{"RANK", "LOCAL_RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"},
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE", "SLURM_JOB_ID",
             "SLURM_RESTART_COUNT"},
    Launcher{"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE", "SLURM_JOB_ID", "SLURM_RESTART_COUNT"},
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
  } else if constexpr (std::is_same_v<T, Labels>) {
    for (const auto& [key, text] : value) properties.emplace(name + key, text);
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
  if (const auto* labels = std::get_if<Labels*>(&member)) {
    for (const auto& [key, value] : properties) {
      if (key.starts_with(name)) analysis::add_setting(key.substr(name.size()), value, **labels);
    }
  }
  for (std::size_t index = 0; option.is_list_of_rules() && properties.contains(name + std::to_string(index));
       ++index) {
    try {
      detail::set_option(options, option, text_of(properties, name + std::to_string(index)));
    } catch (const std::invalid_argument&) {  // a later release's
    }
  }
}

std::optional<std::uint64_t> number_in_variable(const char* variable) {
  return number_of({{"", std::string{core::variable(variable)}}}, "");
}

// srun sets PMI_RANK too, but not MPICH's local rank.
const Launcher* find_launcher() {
  const auto is_set = [](const char* variable) { return !core::variable(variable).empty(); };
  const auto* found = std::ranges::find_if(launchers, [&](const Launcher& each) {
    const bool is_sruns =
        std::string_view{each.rank} == "PMI_RANK" && !is_set(each.local_rank) && is_set("SLURM_PROCID");
    return is_set(each.rank) && !is_sruns;
  });
  return found != launchers.end() ? found : nullptr;
}

// Lightning starts a node's ranks itself, with LOCAL_RANK and no RANK. Their other variables are those of the
// process that started them. A script may also just copy its launcher's local rank to LOCAL_RANK.
bool is_lightnings(const Launcher* launcher) {
  const auto local_rank = number_in_variable("LOCAL_RANK");
  if (!local_rank || launcher == launchers.data()) return false;
  return launcher == nullptr || local_rank != number_in_variable(launcher->local_rank) ||
         number_in_variable("WORLD_SIZE") > number_in_variable(launcher->world_size).value_or(1);
}

// Where nothing says how many ranks a node has, one on a later node is called as in "2.5".
std::string lightnings_rank(std::uint64_t local_rank) {
  const std::uint64_t node = number_in_variable("NODE_RANK").value_or(0);
  const std::uint64_t nodes = number_in_variable("SLURM_NNODES").value_or(0);
  const std::uint64_t per_node = nodes != 0 ? number_in_variable("WORLD_SIZE").value_or(0) / nodes : 0;
  if (node == 0 || per_node > local_rank) return std::to_string(node * per_node + local_rank);
  return std::to_string(node) + '.' + std::to_string(local_rank);
}

void describe_launch(Properties& properties) {
  const auto copy = [&](const char* key, const char* variable) {
    if (const std::string_view value = core::variable(variable); !value.empty())
      properties.emplace(key, value);
  };
  const Launcher* launcher = find_launcher();
  if (is_lightnings(launcher)) {
    const std::uint64_t local_rank = number_in_variable("LOCAL_RANK").value_or(0);
    properties.emplace(key::rank, lightnings_rank(local_rank));
    copy(key::local_rank, "LOCAL_RANK");
    copy(key::world_size, "WORLD_SIZE");
    // The node's first rank has started the others, and may have made its Monitor before it was a rank.
    if (local_rank != 0 && properties.contains(key::world_size)) {
      properties.emplace(key::launcher_pid, std::to_string(getppid()));
      properties.emplace(key::launcher_rank, lightnings_rank(0));
    }
  }
  if (launcher == nullptr) return;
  copy(key::rank, launcher->rank);
  copy(key::local_rank, launcher->local_rank);
  copy(key::world_size, launcher->world_size);
  copy(key::run_id, launcher->run_id);
  copy("restart_count", launcher->restart_count);
}

std::string boot_id() try {
  constexpr std::size_t length = 36;
  return core::File{"/proc/sys/kernel/random/boot_id", O_RDONLY}.read(0, length);
} catch (const std::system_error&) {
  return "";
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
  const std::chrono::nanoseconds uptime = std::chrono::steady_clock::now().time_since_epoch();
  const Time now{uptime + std::chrono::nanoseconds{core::unix_offset()}};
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
  if (!parent.empty()) properties.emplace(key::parent, parent);
  if (std::string boot = boot_id(); !boot.empty()) {
    properties.emplace(key::boot, std::move(boot));
    properties.emplace(key::uptime, std::to_string(uptime.count()));
  }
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
