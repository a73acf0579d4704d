#include "analysis/rules.hpp"

#include <charconv>
#include <cmath>
#include <stdexcept>

#include "analysis/roles.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::analysis {
namespace {

constexpr double default_ratio_limit = 0.9;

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
  const auto [subject, condition] = split_at(text, sign);
  auto [amount, severity] = split_at(condition, condition.find(':'));
  const std::optional<double> bound = take_number(amount);
  if (subject.empty() || !bound)
    throw std::invalid_argument{"write each limit as in accuracy<0.5 or request.duration:p99>200ms"};

  Limit limit{.series = std::string{subject}, .unit = std::string{amount != "%" ? amount : ""}};
  (text[sign] == '>' ? limit.above : limit.below) = bound;
  if (!severity.empty()) limit.severity = parse_severity(severity);
  if (auto [series, suffix] = split_at(subject, subject.rfind(':'));
      suffix.starts_with('p') || suffix.starts_with('P')) {
    suffix.remove_prefix(1);
    if (const auto percent = take_number(suffix); percent && suffix.empty()) {
      limit.series = series;
      limit.quantile = *percent == 999 ? 0.999 : *percent / 100;  // as the JSON spells it
    }
  }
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
  const std::string subject =
      limit.series + (limit.quantile ? ":p" + core::format_exactly(100 * *limit.quantile) : "");
  const std::string end = (limit.unit + ':').append(to_string(limit.severity));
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
  require(limit.unit.empty() || seconds_in(limit.unit), limit.series,
          "a limit's unit is ns, us, ms, s, min or h; with none, it is the series' own");
}

}  // namespace ringtap::analysis
