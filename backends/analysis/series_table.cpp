#include "analysis/series_table.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/prefetch.hpp"
#include "analysis/presets.hpp"
#include "analysis/series_names.hpp"
#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::analysis {
namespace {

constexpr std::size_t first_batch = 8;  // a slow series never needs a longer column

constexpr std::size_t first_sample_bytes =
    2048;  // of a column; from there on the CPU fetches ahead by itself

// A short batch costs about 0.3 µs. Waiting this long for each series that has one keeps the timer's
// cost to a few percent of a core: a hundred series are settled each millisecond, 10,000 each 100.
constexpr std::int64_t delay_per_series_nanoseconds = 10'000;

// For each of three reasons to pass max_series, so that no flood of one kind shuts another out.
constexpr std::size_t most_past_cap = 256;

constexpr std::size_t most_witnesses = 256;  // a timeline takes up to 100 KiB

}  // namespace

// NOLINTNEXTLINE(modernize-pass-by-value): every caller keeps its options
SeriesTable::SeriesTable(const Options& options, const simd::Kernels& kernels)
    : kernels_{kernels}, options_{options} {}

SeriesIndex SeriesTable::find_or_add(core::SeriesKey key, const Declared& declared) {
  if (const auto found = indices_.find(key); found != indices_.end()) return found->second;
  const bool is_known = names_.contains(key.name);
  const bool is_full = entries_.size() >= options_.max_series;
  if (!is_full || (!is_known && asked_for_past_cap_ != most_past_cap && is_asked_for(key, declared))) {
    asked_for_past_cap_ += is_full ? 1 : 0;
    names_.insert(key.name);
    return add(std::move(key), declared);
  }
  if (!std::exchange(warned_of_cap_, true)) {
    core::warn("with " + core::display_name(key.name, key.labels) +
               " there are more series than Options::max_series (" + core::format_count(options_.max_series) +
               "); further ones count as \"(other)\"");
  }
  const std::string other{core::other_name};
  core::SeriesKey stand_in =
      is_known ? core::SeriesKey{key.name, {{"series", other}}} : core::SeriesKey{other, {}};
  if (const auto found = indices_.find(stand_in); found != indices_.end()) return found->second;
  const SeriesIndex index = add(std::move(stand_in), {is_known ? declared.unit : "", Preset::none});
  entries_[index].is_stand_in = true;
  return index;
}

bool SeriesTable::is_asked_for(const core::SeriesKey& key, const Declared& declared) const {
  const auto names_it = [&](const auto& each) { return each.series != "*" && covers(each.series, key.name); };
  return choose_watch(key, declared, options_).preset == Preset::loss ||
         std::ranges::any_of(options_.rules, names_it) || std::ranges::any_of(options_.limits, names_it);
}

bool SeriesTable::needs_own_series(SeriesIndex index, double value) const noexcept {
  if (!is_stand_in(index)) return false;
  return std::isfinite(value)
             ? limited_past_cap_ != most_past_cap && entries_[index].state.watcher().is_past_a_limit(value)
             : nonfinite_past_cap_ != most_past_cap;
}

SeriesIndex SeriesTable::add_for_alarm(core::SeriesKey key, const Declared& declared, double value) {
  if (const auto found = indices_.find(key); found != indices_.end()) return found->second;
  ++(std::isfinite(value) ? limited_past_cap_ : nonfinite_past_cap_);
  return add(std::move(key), declared);
}

SeriesIndex SeriesTable::add(core::SeriesKey key, const Declared& declared) {
  const auto index = static_cast<SeriesIndex>(entries_.size());
  columns_.resize(index + std::size_t{1});
  const Watch watch = choose_watch(key, declared, options_);
  const bool may_keep_places = correlated_series_ < most_correlated_series;
  entries_.push_back(
      {SeriesState{index, key, declared.unit, watch, options_.window, may_keep_places, kernels_}});
  if (declared.is_increment) entries_.back().state.mark_as_increments();
  if (witnesses_.size() != most_witnesses) {
    witnesses_.push_back(index);
    entries_.back().state.keep_timeline();
  }
  company_.add(watch, next_order_);
  if (watch.is_loss() && watch.role == SeriesRole::loss && watch.certainty != Certainty::guessed)
    training_losses_.emplace(key.labels, index);
  if (watch.preset == Preset::loss)
    entries_.back().placeholders = PlaceholderFilter{is_rank_ || key.labels.contains("rank")};
  if (entries_.back().state.data().places) ++correlated_series_;
  indices_.emplace(std::move(key), index);
  return index;
}

void SeriesTable::make_room(SeriesIndex index) {
  Entry& entry = entries_[index];
  if (entry.is_waiting) {
    analyse(index);
    entry.buffer.resize(std::min(4 * entry.buffer.size(), SeriesState::max_batch));
  } else {
    entry.buffer.resize(std::max(entry.buffer.size(), first_batch));
    waiting_.push_back(index);
    entry.is_waiting = true;
  }
  columns_[index] = {entry.buffer.data(), entry.buffer.data() + entry.buffer.size()};
}

void SeriesTable::analyse(SeriesIndex index) {
  if (columns_[index].next == nullptr) return;
  const Entry& entry = entries_[index];
  prefetch(&entry, sizeof entry);
  analyse_beside(index, training_loss_for(entry.state));
}

// Empties the column first: if memory runs out, no sample is analysed twice.
void SeriesTable::analyse_beside(SeriesIndex index, const LossTrace* training_loss) {
  const Sample* const end = std::exchange(columns_[index], {}).next;
  Entry& entry = entries_[index];
  if (end == nullptr) return;
  std::span<const Sample> samples{entry.buffer.data(), end};
  while (!samples.empty() && entry.placeholders.is_placeholder(samples.front().value))
    samples = samples.subspan(1);
  if (samples.empty()) return;
  prefetch(samples.data(), std::min(samples.size_bytes(), first_sample_bytes));
  if (tap_) tap_({index, entry.state.data(), samples});
  entry.state.add(samples, {epochs_, company_, training_loss}, found_);
  if (entry.state.watcher().trace() != nullptr) check_resumed(entry.state);
}

// It is brought up to date first, so that what it shows does not depend on how the batches were cut.
const LossTrace* SeriesTable::training_loss_for(const SeriesState& series) {
  if (series.data().role != SeriesRole::validation_loss) return nullptr;
  const auto found = training_losses_.find(series.data().key.labels);
  if (found == training_losses_.end()) return nullptr;
  analyse_beside(found->second, nullptr);
  return entries_[found->second].state.watcher().trace();
}

void SeriesTable::check_resumed(SeriesState& series) {
  const std::optional<std::int64_t> step = series.watcher().awaited_step();
  if (!step) return;
  if (earlier_attempts_) return series.compare_with(*earlier_attempts_, company_, found_);
  resumed_step_ = std::min(*step, resumed_step_.value_or(*step));
}

void SeriesTable::set_earlier_attempts(EarlierAttempts attempts) {
  earlier_attempts_ = std::move(attempts);
  resumed_step_.reset();
  for (Entry& entry : entries_) check_resumed(entry.state);
}

LossTraces SeriesTable::loss_traces() const {
  LossTraces traces;
  for (const Entry& entry : entries_) {
    if (const LossTrace* trace = entry.state.watcher().trace())
      traces.emplace(entry.state.data().key, *trace);
  }
  return traces;
}

void SeriesTable::excuse_next(SeriesIndex index) {
  analyse(index);
  entries_[index].state.excuse_next();
}

void SeriesTable::restart_steps() {
  constexpr std::size_t most_epochs = 256;
  epochs_.push_back(event_order_);
  if (epochs_.size() != most_epochs) return;
  settle();
  epochs_.erase(epochs_.begin(), epochs_.begin() + most_epochs / 2);
}

void SeriesTable::tick(std::int64_t time, bool must) {
  if (!must &&
      time - last_settled_ < delay_per_series_nanoseconds * static_cast<std::int64_t>(waiting_.size()))
    return;
  last_settled_ = time;
  settle();
}

void SeriesTable::settle() {
  for (const SeriesIndex index : waiting_) {
    entries_[index].is_waiting = false;
    analyse(index);
  }
  waiting_.clear();
}

void SeriesTable::settle_witnesses() {
  for (const SeriesIndex index : witnesses_) analyse(index);
}

void SeriesTable::age_timelines(std::int64_t time) {
  for (const SeriesIndex index : witnesses_) entries_[index].state.age_timeline(time);
}

std::optional<SeriesIndex> SeriesTable::whole_step_of(SeriesIndex part, std::uint64_t order) const {
  if (!company_.has_whole_of(series(part).watcher().watch(), order)) return std::nullopt;
  const auto whole = std::ranges::find_if(witnesses_, [&](SeriesIndex index) {
    const Watch& watch = series(index).watcher().watch();
    return watch.is_whole_step && watch.role == SeriesRole::duration && watch.has_role_detector() &&
           std::ranges::includes(series(part).data().key.labels, series(index).data().key.labels);
  });
  return whole != witnesses_.end() ? std::optional{*whole} : std::nullopt;
}

std::vector<FoundAnomaly> SeriesTable::take_anomalies() {
  std::ranges::stable_sort(found_, {}, &FoundAnomaly::order);
  return std::exchange(found_, {});
}

std::vector<SeriesData> SeriesTable::copy(std::string_view pattern) const {
  std::vector<SeriesData> copies;
  for_each([&](const SeriesState& series) {
    const SeriesData& data = series.data();
    if (core::glob_match(pattern, data.key.name)) copies.push_back(data);
  });
  return copies;
}

}  // namespace ringtap::analysis
