// `ringtap overhead`: what each macro costs on this machine, beside a bare read of the CPU's counter.
#include <deque>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "cli/commands.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "render/json.hpp"
#include "timing/bursts.hpp"

namespace ringtap::cli {
namespace {

using render::Json;
using timing::Bursts;

constexpr std::chrono::seconds measuring_time{2};

struct Subject {
  const char* key;
  const char* title;
  void (*time)(Bursts&, Monitor&);
};

constexpr std::array subjects{
    Subject{"emit", "RINGTAP_EMIT, a training step",
            [](Bursts& bursts, Monitor&) { bursts.time(timing::emit_step); }},
    Subject{"value", "RINGTAP_VALUE",
            [](Bursts& bursts, Monitor&) {
              bursts.time([](std::int64_t, double x) { RINGTAP_VALUE("value", x); });
            }},
    Subject{"sample", "RINGTAP_SAMPLE",
            [](Bursts& bursts, Monitor&) {
              bursts.time([](std::int64_t, double x) { RINGTAP_SAMPLE("sample", x); });
            }},
    Subject{
        "scope", "RINGTAP_SCOPE",
        [](Bursts& bursts, Monitor&) { bursts.time([](std::int64_t, double) { RINGTAP_SCOPE("scope"); }); }},
    Subject{"off", "An event that is switched off", [](Bursts& bursts, Monitor& monitor) {
              monitor.set_enabled("training", false);
              bursts.time(timing::emit_step);
              monitor.set_enabled("training", true);
            }}};

// AArch64's kernel gives none.
std::string cpu_name() {
  std::ifstream info{"/proc/cpuinfo"};
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name"))
      return std::string{core::trim(std::string_view{line}.substr(line.find(':') + 1))};
  }
  return "not named";
}

// Of the environment, only what bears on an emit's cost: nothing is recorded or exported.
Options options_to_measure() {
  const Options environment;
  constexpr std::size_t least_ring_bytes = 8 * Bursts::length * sizeof(detail::Record);  // no burst waits
  Options options = Options::defaults();
  options.overflow = Overflow::block;
  options.ring_bytes = std::max(environment.ring_bytes, least_ring_bytes);
  options.consumer_cpu = environment.consumer_cpu;
  return options;
}

Json measure() {
  Monitor monitor{options_to_measure()};
  std::deque<Bursts> timers;
  while (timers.size() != subjects.size()) timers.emplace_back(monitor);
  const auto end = std::chrono::steady_clock::now() + measuring_time;
  do {
    for (std::size_t i = 0; i != subjects.size(); ++i) subjects[i].time(timers[i], monitor);
  } while (std::chrono::steady_clock::now() < end);
  monitor.flush();

  constexpr double nanoseconds = 1e9 / Bursts::length;
  Json costs;
  for (std::size_t i = 0; i != subjects.size(); ++i) {
    timing::Pairs& pairs = timers[i].pairs();
    costs[subjects[i].key] = {{"ns", pairs.subject() * nanoseconds},
                              {"ratio", pairs.ratio()},
                              {"ratio_p10", pairs.ratio(0.1)},
                              {"ratio_p90", pairs.ratio(0.9)}};
  }
  const Counts counts = monitor.counts();
  return {{"cpu", cpu_name()},
          {"clock", monitor.clock()},
          {"instruction_set", monitor.instruction_set()},
          {"counter_ns", timers.front().pairs().baseline() * nanoseconds},
          {"costs", costs},
          {"events",
           {{"emitted", counts.emitted}, {"delivered", counts.delivered}, {"dropped", counts.dropped}}}};
}

void write_text(const Json& report, std::ostream& out) {
  constexpr int title_width = 32;
  const auto text = [&](const char* key) { return core::printable(report[key].get<std::string>()); };
  const auto number = [](const Json& json) { return json.get<double>(); };
  out << "CPU: " << text("cpu") << "\nClock: " << text("clock")
      << "\nInstruction set: " << text("instruction_set") << "\n\n"
      << std::string(title_width, ' ') << "    ns  times the counter (p10 to p90)\n"
      << std::fixed << std::setprecision(1) << std::left << std::setw(title_width)
      << "A bare read of the CPU's counter" << std::right << std::setw(6) << number(report["counter_ns"])
      << '\n';
  for (const Subject& subject : subjects) {
    const Json& cost = report["costs"][subject.key];
    out << std::left << std::setw(title_width) << subject.title << std::right << std::setprecision(1)
        << std::setw(6) << number(cost["ns"]) << std::setprecision(2) << "  " << number(cost["ratio"]) << " ("
        << number(cost["ratio_p10"]) << " to " << number(cost["ratio_p90"]) << ")\n";
  }
  out << "\nMedians of bursts of " << core::format_count(Bursts::length)
      << ", with warm caches and the consumer running. " << core::format_count(report["events"]["emitted"])
      << " events, " << core::format_count(report["events"]["dropped"]) << " dropped.\n";
  if (text("clock") == "clock_gettime")
    out << "The CPU's counter is not in use, so every emit takes a slower path.\n";
}

}  // namespace

int overhead_command(const Arguments& arguments) {
  if (arguments.lacks_command)
    throw std::invalid_argument{
        "write the command after two dashes: ringtap overhead [--json] -- COMMAND [ARGUMENT...]"};
  if (!arguments.command.empty()) return trial_command(arguments);
  const Json report = measure();
  arguments.json ? void(std::cout << render::text_of(report) << '\n') : write_text(report, std::cout);
  return 0;
}

}  // namespace ringtap::cli
