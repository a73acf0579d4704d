#include "analysis/rules.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "analysis/roles.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::analysis {
namespace {

constexpr double default_ratio_limit = 0.9;

// In the order of Measure.
constexpr std::array<std::string_view, 5> measure_names{"value", "mean", "rate", "failures", "cancellations"};

void require(bool holds, std::string_view series, std::string_view what) {
  if (!holds) throw std::invalid_argument{"for " + core::quote(series) + ", " + std::string{what}};
}

// Takes a number off the start of `text`.
std::optional<double> take_number(std::string_view& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{}) return std::nullopt;
  text = core::trim({end, text.end()});
  return number;
}

// What comes before `at`, and what comes after it, if anything.
std::pair<std::string_view, std::string_view> split_at(std::string_view text, std::size_t at) {
  return {core::trim(text.substr(0, at)),
          at != std::string_view::npos ? core::trim(text.substr(at + 1)) : ""};
}

template <class Enum>
Enum parse_name(std::string_view text, const char* what, const std::vector<Enum>& choices) {
  std::string listed;
  for (const Enum choice : choices) {
    if (core::lower_case(text) == to_string(choice)) return choice;
    listed.append(listed.empty() ? "" : ", ").append(to_string(choice));
  }
  throw std::invalid_argument{"there is no " + (what + (' ' + core::quote(text))) + "; use one of " + listed};
}

std::vector<SeriesRole> all_roles() {
  std::vector<SeriesRole> roles;
  for (int role = 0; role <= static_cast<int>(detail::last_role); ++role)
    roles.push_back(static_cast<SeriesRole>(role));
  return roles;
}

// Takes what comes before the next space or colon off the start of `text`.
std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t:"));
  text = core::trim(text.substr(word.size()));
  return word;
}

bool is_clause(std::string_view word) {
  return core::lower_case(word) == "over" || core::lower_case(word) == "for";
}

std::optional<double> seconds_in_word(std::string_view word) {
  constexpr std::array units{std::pair{"s sec secs second seconds", 1.0},
                             std::pair{"m min mins minute minutes", 60.0}, std::pair{"h hour hours", 3600.0},
                             std::pair{"d day days", 86400.0}};
  for (const auto& [names, seconds] : units) {
    if (std::ranges::count(core::split_list(names, ' '), core::lower_case(word)) != 0) return seconds;
  }
  return std::nullopt;
}

// Takes the time that follows "over" or "for", as in "90s" or "5 minutes".
std::chrono::seconds take_time(std::string_view& text, std::string_view series, const std::string& clause) {
  const std::optional<double> number = take_number(text);
  const std::string_view unit = take_word(text);
  const std::optional<double> scale = seconds_in(unit) ? seconds_in(unit) : seconds_in_word(unit);
  require(number && scale, series,
          core::quote(clause) + " takes a number and one of s, min, h or d, as in " + clause + " 5min");
  const double seconds = number.value_or(0) * scale.value_or(0);
  require(seconds >= 1 && seconds <= core::seconds_of(longest_limit_time) &&
              std::abs(seconds - std::round(seconds)) < 1e-6,
          series, "the time after " + core::quote(clause) + " is whole seconds, from 1 s to 30 days");
  return std::chrono::seconds{std::llround(seconds)};
}

// The series, and what is measured of it. A colon before anything else is part of the name.
Limit parse_subject(std::string_view subject) {
  auto [series, suffix] = split_at(subject, subject.rfind(':'));
  const auto* name = std::ranges::find(measure_names, core::lower_case(suffix));
  if (name != measure_names.end())
    return {.series = std::string{series}, .measure = static_cast<Measure>(name - measure_names.begin())};
  if (suffix.starts_with('p') || suffix.starts_with('P')) {
    suffix.remove_prefix(1);
    if (const auto percent = take_number(suffix); percent && suffix.empty())
      return {std::string{series}, *percent == 999 ? 0.999 : *percent / 100};  // as the JSON spells it
  }
  return {std::string{subject}};
}

// What follows the bound and its unit, in any order.
void parse_clauses(std::string_view text, Limit& limit) {
  while (!text.empty()) {
    if (text.starts_with(':')) {
      text = core::trim(text.substr(1));
      if (!text.empty()) limit.severity = parse_severity(take_word(text));
      continue;
    }
    const std::string clause = core::lower_case(take_word(text));
    require(is_clause(clause), limit.series,
            core::quote(clause) +
                " cannot follow the bound; write over 1min for a window, for 5min for how long "
                "it must last, or :critical for a severity");
    std::chrono::seconds& time = clause == "over" ? limit.window : limit.lasting;
    require(time.count() == 0, limit.series, core::quote(clause) + " is there twice; keep one");
    time = take_time(text, limit.series, clause);
  }
}

std::string spell_subject(const Limit& limit) {
  if (limit.quantile) return limit.series + ":p" + core::format_exactly(100 * *limit.quantile);
  if (limit.measure == Measure::value && parse_subject(limit.series).series == limit.series)
    return limit.series;
  return (limit.series + ':').append(measure_names.at(static_cast<std::size_t>(limit.measure)));
}

std::string spell_clause(const char* clause, std::chrono::seconds time) {
  const std::int64_t seconds = time.count();
  if (seconds == 0) return "";
  return clause + (seconds % 3600 == 0 ? std::to_string(seconds / 3600) + 'h'
                   : seconds % 60 == 0 ? std::to_string(seconds / 60) + "min"
                                       : std::to_string(seconds) + 's');
}

void check_share(const Limit& limit) {
  require(limit.unit.empty() || limit.unit == "%", limit.series,
          "a share has the unit % or none, as in *:failures>1% or *:failures>0.01");
  require(!limit.below, limit.series, "a share of requests can only be too high: write *:failures>1%");
  require(limit.above >= 0 && limit.above < (limit.unit.empty() ? 1 : 100), limit.series,
          "a share's bound is from 0 to under 100%; write one in a hundred as 1% or 0.01");
}

void check_rate(const Limit& limit) {
  require(seconds_of_rate(limit.unit).has_value(), limit.series,
          "a rate's unit is /s, /min or /h, as in heartbeat:rate<1/min");
  require(limit.above.value_or(0) >= 0 && limit.below.value_or(1) > 0, limit.series,
          "no rate is under 0; to hear when nothing comes, write a bound such as :rate<1/min");
}

void check_values(const Limit& limit) {
  require(limit.unit.empty() || !seconds_of_rate(limit.unit), limit.series,
          "that is the unit of a rate: put :rate after the name, as in heartbeat:rate<1/min");
  require(limit.unit.empty() || seconds_in(limit.unit), limit.series,
          "a limit's unit is ns, us, ms, s, min or h; with none, it is the series' own");
  require(
      limit.window.count() == 0 || limit.quantile || limit.measure == Measure::mean, limit.series,
      "a window needs a figure to take over it: write :mean or :p99 after the name, or \"for\" in place of "
      "\"over\" if every sample must be past the bound");
}

}  // namespace

Severity parse_severity(std::string_view text) {
  return parse_name<Severity>(text, "severity",
                              {Severity::low, Severity::medium, Severity::high, Severity::critical});
}

SeriesRule parse_rule(std::string_view text) {
  const auto [series, setting] = split_at(text, text.rfind('='));
  if (series.empty() || setting.empty())
    throw std::invalid_argument{
        "write each rule as series=preset, series=preset:threshold or series=role:name"};
  auto [name, rest] = split_at(setting, setting.find(':'));
  if (core::lower_case(name) == "role")
    return {.series = std::string{series}, .role = parse_name(rest, "role", all_roles())};
  const std::optional<double> number = take_number(rest);
  require(rest.empty(), series, "write a plain number after the colon");

  SeriesRule rule{std::string{series}};
  if (core::lower_case(name) == "ratio") {
    rule.ratio_limit = number.value_or(default_ratio_limit);
  } else {
    for (const SeriesRole role : all_roles()) {
      const bool is_role = core::lower_case(name) == to_string(role) &&
                           to_string(role) != to_string(preset_of(role)) && role != SeriesRole::automatic;
      require(!is_role, series, "that is a role: write role:" + std::string{to_string(role)});
    }
    rule.preset = parse_name<Preset>(
        name, "preset",
        {Preset::loss, Preset::general, Preset::latency, Preset::zscore, Preset::none, Preset::automatic});
    rule.threshold = number;
  }
  check(rule);
  return rule;
}

Limit parse_limit(std::string_view text) {
  const std::size_t sign = text.find_last_of("<>");
  auto [subject, condition] = split_at(text, sign);
  require(!condition.starts_with('='), subject, "a limit has < or >, with no =");
  const std::optional<double> bound = take_number(condition);
  if (subject.empty() || !bound)
    throw std::invalid_argument{
        "write each limit as in accuracy<0.5, request.duration:p99>200ms for 5min, or *:failures>1% over "
        "10min"};

  Limit limit = parse_subject(subject);
  require(!limit.series.empty(), subject, "put a name before the colon, or * for all");
  (text[sign] == '>' ? limit.above : limit.below) = bound;
  // A word with a number after it is meant as a clause, and no unit.
  std::string_view rest = condition;
  const std::string_view word = take_word(rest);
  if (!is_clause(word) && (seconds_in(word) || !take_number(rest))) limit.unit = take_word(condition);
  if (limit.unit == "%" && (limit.measure == Measure::value || limit.measure == Measure::mean))
    limit.unit.clear();  // it is the series' own
  parse_clauses(condition, limit);
  check(limit);
  return limit;
}

std::vector<std::string> spell(const SeriesRule& rule) {
  std::vector<std::string> texts;
  if (rule.role != SeriesRole::automatic)
    texts.push_back((rule.series + "=role:").append(to_string(rule.role)));
  texts.push_back((rule.series + '=').append(to_string(rule.preset)));
  if (rule.threshold) texts.back() += ':' + core::format_exactly(*rule.threshold);
  if (rule.ratio_limit) texts.push_back(rule.series + "=ratio:" + core::format_exactly(*rule.ratio_limit));
  return texts;
}

std::vector<std::string> spell(const Limit& limit) {
  const std::string subject = spell_subject(limit);
  const std::string end =
      (limit.unit + spell_clause(" over ", limit.window) + spell_clause(" for ", limit.lasting) + ':')
          .append(to_string(limit.severity));
  std::vector<std::string> texts;
  if (limit.above) texts.push_back(subject + '>' + core::format_exactly(*limit.above) + end);
  if (limit.below) texts.push_back(subject + '<' + core::format_exactly(*limit.below) + end);
  return texts;
}

void check(const SeriesRule& rule) {
  const double threshold = rule.threshold.value_or(1);
  const double ratio_limit = rule.ratio_limit.value_or(default_ratio_limit);
  require(threshold >= 0.01 && threshold <= 1000, rule.series, "the threshold can be 0.01 to 1,000");
  require(ratio_limit > 0 && ratio_limit <= 1, rule.series, "a ratio's limit is over 0 and at most 1");
}

void check(const Limit& limit) {
  const double quantile = limit.quantile.value_or(0.5);
  require((limit.above || limit.below) && std::isfinite(limit.above.value_or(0)) &&
              std::isfinite(limit.below.value_or(0)),
          limit.series, "a limit needs a finite bound, above or below");
  require(quantile >= 1e-6 && quantile <= 1 - 1e-6, limit.series,
          "a quantile is between 0 and 1, or p0 and p100");
  require(!limit.quantile || limit.measure == Measure::value, limit.series,
          "a quantile is of a series' values; leave out either `quantile` or `measure`");
  for (const std::chrono::seconds time : {limit.window, limit.lasting})
    require(time.count() >= 0 && time <= longest_limit_time, limit.series,
            "a limit's times are 0 to 30 days");
  if (is_on_requests(limit)) return check_share(limit);
  return limit.measure == Measure::rate ? check_rate(limit) : check_values(limit);
}

std::optional<double> seconds_of_rate(std::string_view unit) {
  if (unit.empty()) return 1;
  return unit.starts_with('/') ? seconds_in_word(unit.substr(1)) : std::nullopt;
}

}  // namespace ringtap::analysis
