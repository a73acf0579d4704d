#include "cli/trial_report.hpp"

#include <cmath>
#include <iomanip>
#include <sstream>

#include "core/format.hpp"
#include "timing/slowdown.hpp"

namespace ringtap::cli {
namespace {

using monitor::TrialFile;
using render::Json;

// An interval that holds 0, and is wider than this, does not tell a cost that matters from none.
constexpr double widest_answer = 0.05;

struct Timings {
  const TrialFile::Table* table;
  std::vector<timing::TimedPair> pairs{};
  std::uint64_t units = 0;  // on each side
  double off_nanoseconds = 0;
};

Timings timings_in(const TrialFile::Table& table) {
  Timings timings{&table};
  for (const TrialFile::Pair& pair : table.pairs) {
    const std::uint64_t units = pair.units;
    const timing::TimedPair times{static_cast<double>(pair.on_nanoseconds),
                                  static_cast<double>(pair.off_nanoseconds)};
    if (units == 0 || times.subject == 0 || times.baseline == 0) continue;
    timings.pairs.push_back(times);
    timings.units += units;
    timings.off_nanoseconds += times.baseline;
  }
  return timings;
}

Timings timings_to_report(const TrialFile& file) {
  if (file.monitors == 0) {
    throw std::runtime_error{
        std::string{
            "nothing was measured, as the command made no ringtap::Monitor. A process that has one must "
            "inherit the variable "} +
        TrialFile::variable + ", see the file that it names, and not be built with RINGTAP_DISABLE"};
  }
  if (file.steps.has_units == 0 && file.requests.has_units == 0) {
    throw std::runtime_error{
        "nothing was measured, as the command had no steps and no requests. That takes training.step events "
        "or "
        "inference spans, whose category is not switched off"};
  }
  Timings steps = timings_in(file.steps);
  if (steps.pairs.size() >= timing::fewest_pairs) return steps;
  Timings requests = timings_in(file.requests);
  if (requests.pairs.size() >= timing::fewest_pairs) return requests;
  throw std::runtime_error{
      "the run was too short: it had " +
      core::count_of(std::max(steps.pairs.size(), requests.pairs.size()), "pair", "pairs") +
      " of stretches, and an answer takes " + std::to_string(timing::fewest_pairs) + ". Give it " +
      (file.steps.has_units != 0
           ? "at least 100 steps, and at least 0.1 s in all"
           : "a steady load for some seconds, and for 200 times as long as a request takes")};
}

const char* verdict_on(const timing::Interval& slowdown) {
  if (slowdown.low > 0) return "slower";
  if (slowdown.high < 0) return "faster";
  return slowdown.high - slowdown.low > widest_answer ? "too_noisy" : "none_seen";
}

Json interval_json(const timing::Interval& interval) {
  return {{"estimate", interval.estimate}, {"low", interval.low}, {"high", interval.high}};
}

std::string percent_text(double share, bool has_sign = true) {
  std::ostringstream out;
  out << (has_sign ? std::showpos : std::noshowpos) << std::fixed << std::setprecision(2) << 100 * share
      << '%';
  return out.str();
}

std::string interval_text(const Json& interval) {
  return percent_text(interval["estimate"]) + " (" + percent_text(interval["low"]) + " to " +
         percent_text(interval["high"]) + ')';
}

std::string verdict_text(const Json& report) {
  const std::string verdict = report["verdict"];
  const std::string unit = report["unit"];
  const Json& slowdown = report["slowdown"];
  const auto time_of = [&](const char* key) {
    return core::format_seconds(std::abs(slowdown[key].get<double>()) * report["seconds_each"].get<double>());
  };
  if (verdict == "slower") return "Emits add about " + time_of("estimate") + " to a " + unit + '.';
  if (verdict == "none_seen")
    return "No cost stands out from the noise. Emits add at most " + time_of("high") + " to a typical " +
           unit + '.';
  if (verdict == "faster") return "It ran faster with emits on. That can be chance: measure again.";
  constexpr double useful_width = 0.02;
  const double width = slowdown["high"].get<double>() - slowdown["low"].get<double>();
  return "The noise allows no answer. For one within 1%, run it about " +
         core::format_count(static_cast<std::uint64_t>(std::min(std::pow(width / useful_width, 2), 1e9))) +
         " times as long, or on a quieter machine.";
}

}  // namespace

Json trial_report(const TrialFile& file) {
  const Timings timings = timings_to_report(file);
  const timing::Slowdown slowdown = timing::estimate_slowdown(timings.pairs);
  const bool is_of_steps = timings.table == &file.steps;
  const double cpu = static_cast<double>(timings.table->consumer_nanoseconds) /
                     static_cast<double>(timings.table->wall_nanoseconds);
  return {{"verdict", verdict_on(slowdown.best())},
          {"slowdown", interval_json(slowdown.best())},
          {"confidence", timing::confidence},
          {"typical", interval_json(slowdown.typical)},
          {"overall", interval_json(slowdown.overall)},
          {"is_uneven", slowdown.is_uneven},
          {"unit", is_of_steps ? "step" : "request"},
          {"measured", is_of_steps ? "wall_time" : "cpu_time"},
          {"seconds_each", timings.off_nanoseconds / 1e9 / static_cast<double>(timings.units)},
          {"pairs", timings.pairs.size()},
          {"timed", 2 * timings.units},
          {"monitors", file.monitors.load()},
          {"consumer",
           {{"cpu", cpu},
            {"cpu_at_most", 2 * cpu},
            {"bytes", file.consumer_bytes.load()},
            {"ring_bytes", file.ring_bytes.load()}}},
          {"events", {{"emitted", file.emitted.load()}, {"dropped", file.dropped.load()}}}};
}

std::string trial_text(const Json& report) {
  constexpr int title_width = 16;
  const bool is_of_steps = report["unit"] == "step";
  const Json& consumer = report["consumer"];
  const auto megabytes = [&](const char* key) { return consumer[key].get<double>() / 1e6; };
  std::ostringstream out;
  const auto row = [&](const char* title) -> std::ostream& {
    return out << '\n' << std::setw(title_width) << title;
  };
  out << std::left << std::fixed << std::setprecision(1)
      << "Slowdown: " << (report["verdict"] == "too_noisy" ? "unknown; " : "")
      << interval_text(report["slowdown"]) << ", with " << core::format_percent(report["confidence"])
      << " confidence\n"
      << verdict_text(report)
      << (report["is_uneven"].get<bool>() ? " The cost is uneven, so this is of all pairs.\n" : "\n");
  row("Measured") << (is_of_steps ? "the time from step to step"
                                  : "the program's CPU time for a request, and not its latency")
                  << ": " << core::format_seconds(report["seconds_each"]) << " with emits off";
  row("Timed") << core::format_count(report["timed"]) << (is_of_steps ? " steps in " : " requests in ")
               << core::format_count(report["pairs"]) << " pairs of stretches, under "
               << core::count_of(report["monitors"], "Monitor", "Monitors");
  row("Typical pairs") << interval_text(report["typical"])
                       << ": without the extremes, so blind to a rare cost";
  row("All pairs") << interval_text(report["overall"]) << ": with rare costs, and all of the noise";
  row("Consumer's CPU") << percent_text(consumer["cpu"], false)
                        << " of a core for half of the events, so up to "
                        << percent_text(consumer["cpu_at_most"], false) << " for all. It comes on top.";
  row("Memory") << "about " << megabytes("bytes") << " MB for the consumer, and " << megabytes("ring_bytes")
                << " MB of rings";
  row("Events") << core::format_count(report["events"]["emitted"]) << " emitted, "
                << core::format_count(report["events"]["dropped"])
                << " dropped, and about as many left out as emitted\n";
  if (report["monitors"] != 1)
    out << "\nThe consumer's CPU is the mean of the processes, and the memory is the largest.\n";
  return out.str();
}

}  // namespace ringtap::cli
