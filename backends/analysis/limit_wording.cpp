#include "analysis/limit_wording.hpp"

#include "analysis/rules.hpp"
#include "core/format.hpp"

namespace ringtap::analysis {
namespace {

using detect::TimedBound;

// As its owner wrote it: "90 s", and not "1.5 min".
std::string whole_time(std::int64_t seconds) {
  return seconds % 3600 == 0 ? std::to_string(seconds / 3600) + " h"
         : seconds % 60 == 0 ? std::to_string(seconds / 60) + " min"
                             : std::to_string(seconds) + " s";
}

class LimitSentence {
 public:
  LimitSentence(const LimitSubject& subject, const TimedBound::Terms& terms, const TimedBound::Sums& window)
      : subject_{subject}, terms_{terms}, window_{window} {}

  // The sums give no quantile, so for that it is the worst sample.
  double figure() const {
    if (terms_.measure == Measure::value) return window_.worst;
    return window_.amount /
           (terms_.measure == Measure::rate ? static_cast<double>(terms_.window) : window_.count);
  }

  std::string passed() const {
    const bool lasts = terms_.lasting != 0;
    return name() + (lasts ? " has been " : " is ") + (terms_.bound.is_upper ? "over" : "under") +
           " its limit of " + text(terms_.bound.value) + (lasts ? " for " + whole_time(terms_.lasting) : "") +
           ": " + detail() + '.';
  }

  // Only the predicate: the incident's end puts the name before it, and its length after.
  std::string holds() const { return "is within its limit of " + text(terms_.bound.value) + " again"; }

 private:
  bool is_share() const noexcept {
    return terms_.measure == Measure::failures || terms_.measure == Measure::cancellations;
  }

  std::string text(double number) const {
    if (is_share()) return core::format_number(100 * number) + '%';
    if (terms_.measure != Measure::rate) return core::format_value(number, subject_.unit);
    return core::format_number(number * seconds_of_rate(subject_.unit).value_or(1)) +
           (subject_.unit.empty() ? "/s" : subject_.unit);
  }

  std::string name() const {
    const std::string series = core::display_name(subject_.key.name, subject_.key.labels);
    if (terms_.bound.quantile)
      return "The p" + core::format_number(100 * *terms_.bound.quantile) + " of " + series;
    if (terms_.measure == Measure::rate) return "The rate of " + series;
    return terms_.measure == Measure::mean ? "The mean of " + series : series;
  }

  std::string detail() const {
    const std::string recently = " in the last " + whole_time(terms_.window);
    const auto some_of_all = [&](std::string_view one, std::string_view many) {
      return core::format_count(static_cast<std::uint64_t>(window_.amount)) + " of " +
             core::count_of(static_cast<std::uint64_t>(window_.count), one, many) + recently;
    };
    if (is_share()) {
      return some_of_all("request", "requests") +
             (terms_.measure == Measure::failures ? " failed (" : " were cancelled (") +
             core::format_percent(figure()) + ')';
    }
    if (terms_.bound.quantile) {
      return some_of_all("sample", "samples") +
             (terms_.bound.is_upper ? " were, up to " : " were, down to ") + text(figure());
    }
    if (terms_.measure == Measure::value) return "it is " + text(figure());
    return (window_.count == 0 ? "nothing came" : "it was " + text(figure())) + recently;
  }

  const LimitSubject& subject_;
  const TimedBound::Terms& terms_;
  const TimedBound::Sums& window_;
};

}  // namespace

Anomaly limit_anomaly(const LimitSubject& subject, const TimedBound::Terms& terms,
                      const TimedBound::Change& change) {
  const LimitSentence sentence{subject, terms, change.window};
  const detect::Bound& bound = terms.bound;
  Anomaly anomaly{.series = subject.key.name,
                  .labels = subject.key.labels,
                  .kind = AnomalyKind::limit,
                  .severity = bound.severity,
                  .row = subject.row,
                  .step = subject.step,
                  .time = Time{std::chrono::seconds{change.time}},
                  .value = sentence.figure(),
                  .expected = bound.allowed(),
                  .confidence = 1,
                  .message = change.is_over ? sentence.holds() : sentence.passed()};
  if (!change.is_over) anomaly.began = Time{std::chrono::seconds{change.since}};
  return anomaly;
}

}  // namespace ringtap::analysis
