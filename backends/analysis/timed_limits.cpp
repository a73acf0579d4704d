#include "analysis/timed_limits.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/limit_matching.hpp"
#include "analysis/presets.hpp"
#include "analysis/rules.hpp"
#include "analysis/series_names.hpp"
#include "explain/request_log.hpp"

namespace ringtap::analysis {
namespace {

constexpr std::int64_t usual_window_seconds = 60;

// A blip stays in the window for the window's length, which must be well short of what has to last.
constexpr std::int64_t windows_per_lasting = 5;

// A late sample counts as one of now. One this far before the whole window is from a table that is out of
// order.
constexpr std::int64_t latest_sample_seconds = 10;

std::int64_t second_of(std::int64_t nanoseconds) noexcept {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds{nanoseconds}).count();
}

std::int64_t window_of(const Limit& limit) {
  if (limit.window.count() != 0) return limit.window.count();
  if (limit.measure == Measure::value && !limit.quantile) return 1;
  const std::int64_t usual = limit.lasting.count() == 0
                                 ? usual_window_seconds
                                 : std::max<std::int64_t>(limit.lasting.count() / windows_per_lasting, 1);
  if (limit.measure != Measure::rate) return usual;
  // "Under 1/h" is about hours, and so is "under 0.001/s".
  const double bound = limit.above.value_or(limit.below.value_or(0));
  const double one_sample = seconds_of_rate(limit.unit).value_or(1) / (bound > 0 ? std::min(bound, 1.0) : 1);
  const auto longest = static_cast<double>(std::chrono::seconds{longest_limit_time}.count());
  return std::max(usual, static_cast<std::int64_t>(std::ceil(std::min(one_sample, longest))));
}

detect::TimedBound::Terms terms_of(const Limit& limit, std::optional<double> seconds_per_unit = {}) {
  const double given = limit.above.value_or(limit.below.value_or(0));
  const double bound = limit.unit == "%" ? given / 100
                       : limit.measure == Measure::rate
                           ? given / seconds_of_rate(limit.unit).value_or(1)
                           : in_unit_of_series(given, limit.unit, seconds_per_unit);
  return {{bound, limit.above.has_value(), limit.quantile, limit.severity},
          limit.measure,
          window_of(limit),
          limit.lasting.count()};
}

}  // namespace

TimedLimits::TimedLimits(const Options& options) : most_models_{options.max_series} {
  const auto take = [&](Limit limit, std::optional<double> Limit::*other_bound) {
    (limit.*other_bound).reset();
    const auto is_same = [&](const Limit& each) { return spell(each) == spell(limit); };
    if ((!limit.above && !limit.below) || std::ranges::any_of(limits_, is_same)) return;
    (is_on_requests(limit) ? is_on_requests_ : is_on_series_) = true;
    limits_.push_back(std::move(limit));
  };
  for (const Limit& limit : options.limits) {
    if (!is_timed(limit)) continue;
    take(limit, &Limit::below);
    take(limit, &Limit::above);
  }
  has_series_.resize(limits_.size());
}

// Each match keeps its own time, so a table may have one series after another.
void TimedLimits::add_samples(const Batch& batch) {
  const auto first =
      std::ranges::find_if(batch.samples, [](const Sample& each) { return each.time != unknown; });
  if (first == batch.samples.end()) return;
  if (batch.index >= is_known_.size()) is_known_.resize(batch.index + std::size_t{1});
  if (!is_known_[batch.index]) {
    Matches matches = match_series(batch.series, second_of(first->time));
    if (!matches.empty()) series_.emplace(batch.index, std::move(matches));
    is_known_[batch.index] = true;
  }
  const auto found = series_.find(batch.index);
  if (found == series_.end()) return;
  for (Match& match : found->second) {
    for (std::uint64_t row = batch.first_row(); const Sample& sample : batch.samples) {
      const std::uint64_t own_row = row++;
      if (sample.time == unknown || !(match.counts_samples || std::isfinite(sample.value))) continue;
      const std::int64_t second = second_of(sample.time);
      if (second < match.bound.due() - match.bound.terms().window - latest_sample_seconds) continue;
      if (second >= match.bound.due()) advance(match, second);
      match.bound.add(match.counts_samples ? 1 : sample.value);
      match.subject.row = own_row;
      match.subject.step = sample.known_step();
    }
  }
}

auto TimedLimits::match_series(const SeriesData& series, std::int64_t start) -> Matches {
  Matches matches;
  for (std::size_t index = 0; index != limits_.size(); ++index) {
    const Limit& limit = limits_[index];
    if (is_on_requests(limit) || !covers(limit, series.key.name)) continue;
    const bool is_rate = limit.measure == Measure::rate;
    matches.push_back({index,
                       {series.key, is_rate ? limit.unit : series.unit},
                       {terms_of(limit, SeriesName{series.key.name}.seconds_per_unit(series.unit)), start},
                       is_rate && !series.is_increment});
    has_series_[index] = true;
  }
  return matches;
}

auto TimedLimits::match_model(const Labels& labels, std::int64_t start) const -> Matches {
  const auto model = labels.find("model");
  Matches matches;
  for (std::size_t index = 0; index != limits_.size(); ++index) {
    const Limit& limit = limits_[index];
    if (!is_on_requests(limit) || !covers(limit, model != labels.end() ? model->second : "")) continue;
    const std::string name = explain::series_of(
        limit.measure == Measure::failures ? explain::Outcome::failed : explain::Outcome::cancelled);
    matches.push_back({index, {{name, labels}}, {terms_of(limit), start}});
  }
  return matches;
}

void TimedLimits::add_request(const Labels& labels, explain::Outcome outcome) {
  if (!is_on_requests_) return;
  const bool has_room = models_.size() < most_models_ || models_.contains(labels);
  Model& model = has_room ? models_[labels] : models_[{{"model", std::string{core::other_name}}}];
  ++model.requests;
  model.failures += outcome == explain::Outcome::failed ? 1 : 0;
  model.cancellations += outcome == explain::Outcome::cancelled ? 1 : 0;
}

void TimedLimits::add_requests(const Labels& labels, Model& model, std::int64_t second) {
  if (!model.matches) model.matches = match_model(labels, second);
  for (Match& match : *model.matches) {
    advance(match, second);
    const bool is_on_failures = match.bound.terms().measure == Measure::failures;
    match.bound.add_requests(model.requests, is_on_failures ? model.failures : model.cancellations);
    match.subject.row = model.ended + model.requests - 1;
  }
  model.ended += std::exchange(model.requests, 0);
  model.failures = model.cancellations = 0;
}

// A series that never begins has a rate of 0 too. The limit's own name stands in for it until it does. Its
// time starts again with the run's first sample, as that is where an export of the run begins.
void TimedLimits::watch_for_absence(std::int64_t now) {
  const auto start = [&](const Limit& limit) { return detect::TimedBound{terms_of(limit), now - 1}; };
  for (std::size_t index = 0; !had_samples_.has_value() && index != limits_.size(); ++index) {
    const Limit& limit = limits_[index];
    if (limit.measure == Measure::rate && limit.below)
      absent_.push_back({index, {{limit.series, {}}, limit.unit}, start(limit)});
  }
  const bool is_first_sample = std::exchange(had_samples_, has_samples_) != has_samples_;
  for (Match& match : absent_) {
    if (is_first_sample && !match.bound.is_open()) match.bound = start(limits_[match.limit]);
    if (has_series_[match.limit] && match.bound.is_open()) report(match, {true, now, now, {}});
  }
  std::erase_if(absent_, [&](const Match& match) { return has_series_[match.limit]; });
}

bool TimedLimits::close_second(std::int64_t time, std::vector<explain::Fault>& faults) {
  if (limits_.empty()) return false;
  const std::int64_t now = second_of(time);
  bool is_busy = false;
  const auto advance_all = [&](Matches& matches) {
    for (Match& match : matches) is_busy |= advance(match, now);
  };
  watch_for_absence(now);
  advance_all(absent_);
  for (auto& [index, matches] : series_) advance_all(matches);
  for (auto& [labels, model] : models_) {
    if (model.requests != 0) add_requests(labels, model, now - 1);
    if (model.matches) advance_all(*model.matches);
  }
  take_faults(faults);
  return is_busy;
}

// The order in which series were analysed depends on how their batches were cut.
void TimedLimits::take_faults(std::vector<explain::Fault>& faults) {
  std::ranges::sort(found_, {}, [](const explain::Fault& each) {
    return std::tie(each.anomaly.time, each.anomaly.series, each.anomaly.labels, each.watch);
  });
  std::ranges::move(found_, std::back_inserter(faults));
  found_.clear();
}

// Returns whether time alone can still change anything.
bool TimedLimits::advance(Match& match, std::int64_t now) {
  while (const auto change = match.bound.advance(now)) report(match, *change);
  return !match.bound.is_at_rest();
}

void TimedLimits::report(const Match& match, const detect::TimedBound::Change& change) {
  found_.push_back({.anomaly = limit_anomaly(match.subject, match.bound.terms(), change),
                    .watch = spell(limits_[match.limit]).front(),
                    .is_over = change.is_over,
                    .window = std::chrono::seconds{match.bound.terms().window}});
}

}  // namespace ringtap::analysis
