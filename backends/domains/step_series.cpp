#include "domains/step_series.hpp"

#include <array>

#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

// Steps far shorter than this are a test, or a log being replayed: their times are the scheduler's.
constexpr double step_time_resolution = 1e-3;

// A shared machine's pace comes and goes by half, for seconds at a time, in all parts of a step alike. So
// where the parts are known, a step that takes less than twice as long is told after a minute. A part that
// has doubled is told at once, as the step's slowdown.
constexpr double step_time_patience = 60;

// Steps that come this much further apart than before, and this much faster, were not run but leapt over.
constexpr double leap_in_strides = 64;
constexpr double leap_in_speed = 10;

}  // namespace

void StepSeries::watch_parts(const Schema& schema, std::vector<analysis::Feed>& feeds) {
  if (schema.name != training::Parts::schema().name) return;
  for (analysis::Feed& feed : feeds) {
    feed.role = SeriesRole::duration;
    feed.resolution = step_time_resolution;
    feed.patience = std::numeric_limits<double>::infinity();
  }
}

bool StepSeries::is_leap(double steps, std::uint64_t stride, Time time) const noexcept {
  return began_ && steps > leap_in_strides * static_cast<double>(stride) &&
         leap_in_speed * seconds_of(time - *began_) < steps * last_step_seconds_;
}

void StepSeries::add(const training::Step& step) noexcept {
  if (update_) {
    if (step.grad_norm.has_value()) update_->grad_norm = {};
    if (step.learning_rate.has_value()) update_->learning_rate = {};
  }
  if (step.tokens.has_value())
    tokens_since_ = tokens_since_.value_or(0) + static_cast<double>(step.tokens.value());
}

// Returns the seconds since the last step began.
RINGTAP_INLINE double StepSeries::count_time(Time time, std::uint64_t stride) noexcept {
  const double seconds = std::max(0.0, seconds_of(time - began_.value_or(time)));
  last_step_seconds_ = stride == 1 ? seconds : seconds / static_cast<double>(stride);
  timed_steps_ += stride;
  timed_seconds_ += seconds;
  return seconds;
}

// The rate has no detector: it would tell of each slowdown a second time.
void StepSeries::begin_step(std::int64_t step, std::uint64_t stride, const Event& event) {
  if (began_) {
    const double seconds = count_time(event.time(), stride);
    timed_tokens_ += tokens_since_.value_or(0);
    if (!has_parts_) add_step_time(last_step_seconds_, step, event);
    if (tokens_since_ && seconds > 0) {
      if (!token_rate_)
        token_rate_ = make_series("training.tokens_per_second", {"tokens/s", Preset::none}, event);
      append(*token_rate_, *tokens_since_ / seconds, step, event);
    }
  }
  began_ = event.time();
  tokens_since_.reset();
}

std::size_t StepSeries::room_for(const training::Step& step) const noexcept {
  if (has_parts_ || has_paused_ || !step_time_) return 0;
  if (!step.tokens.has_value()) return table_.room(*step_time_);
  if (!token_rate_ || token_rate_ == step_time_) return 0;  // past the cap on series, both are "(other)"
  return std::min(table_.room(*step_time_), table_.room(*token_rate_));
}

void StepSeries::add_columns(std::span<const core::Record> steps, std::uint64_t stride) noexcept {
  const bool has_tokens = fields_of<training::Step>(steps[0]).tokens.has_value();
  const analysis::Router::Orders orders = router_.add_columns(steps, has_tokens ? 2 : 1);
  std::array<double, analysis::SeriesState::max_batch> rates;
  const auto sample_at = [&](std::size_t i, double value, std::uint64_t series) {
    return analysis::Sample{value, fields_of<training::Step>(steps[i]).step.value(),
                            static_cast<std::int64_t>(steps[i].time),
                            orders.first + series + i * orders.stride};
  };
  table_.append_column(step_time_.value_or(0), steps.size(), [&](std::size_t i) {
    const Time time{std::chrono::nanoseconds{static_cast<std::int64_t>(steps[i].time)}};
    const auto tokens = static_cast<double>(fields_of<training::Step>(steps[i]).tokens.value());
    const double seconds = count_time(time, stride);
    began_ = time;
    if (has_tokens) {
      timed_tokens_ += tokens;
      rates[i] = tokens / seconds;
    }
    return sample_at(i, last_step_seconds_, 0);
  });
  if (has_tokens)
    table_.append_column(token_rate_.value_or(0), steps.size(),
                         [&](std::size_t i) { return sample_at(i, rates[i], 1); });
}

void StepSeries::add(const training::Parts& parts, std::int64_t step, const Event& event) {
  double seconds = 0;
  for (const Duration part :
       {parts.data, parts.forward, parts.backward, parts.optimizer, parts.gc, parts.other})
    seconds += seconds_of(std::chrono::nanoseconds{part.value()});
  has_parts_ = true;
  add_step_time(seconds, step, event);
  add_update_figures(event);
}

void StepSeries::add(const training::Update& update, const Event& event) {
  add_update_figures(event);
  update_ = update;
}

RINGTAP_INLINE void StepSeries::add_step_time(double seconds, std::int64_t step, const Event& event) {
  if (std::exchange(has_paused_, false) && step_time_) table_.excuse_next(*step_time_);
  if (!step_time_) {
    analysis::Declared declared{"s", Preset::latency, SeriesRole::duration, step_time_resolution};
    if (has_parts_) declared.patience = step_time_patience;
    step_time_ = make_series("training.step_time", declared, event);
  }
  append(*step_time_, seconds, step, event);
}

void StepSeries::add_update_figures(const Event& event) {
  const std::optional<training::Update> update = std::exchange(update_, std::nullopt);
  if (!update) return;
  const std::int64_t step = update->step.value_or(router_.step_of(experiment_of(event)));
  if (update->grad_norm.has_value()) {
    if (!grad_norm_) grad_norm_ = make_series("training.step.grad_norm", {}, event);
    append(*grad_norm_, update->grad_norm.value(), step, event);
  }
  if (update->learning_rate.has_value()) {
    if (!learning_rate_)
      learning_rate_ = make_series("training.step.learning_rate", {"", Preset::none}, event);
    append(*learning_rate_, update->learning_rate.value(), step, event);
  }
}

analysis::SeriesIndex StepSeries::make_series(const char* name, const analysis::Declared& declared,
                                              const Event& event) {
  return table_.find_or_add({name, event.labels()}, declared);
}

RINGTAP_INLINE void StepSeries::append(analysis::SeriesIndex series, double value, std::int64_t step,
                                       const Event& event) {
  table_.append(series, value, step, nanoseconds_of(event));
}

void StepSeries::summarise(TrainingSummary& summary) const {
  summary.steps_per_second = ratio(static_cast<double>(timed_steps_), timed_seconds_);
  summary.tokens_per_second = ratio(timed_tokens_, timed_seconds_);
}

}  // namespace ringtap::domains
