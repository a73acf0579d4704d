#include "sinks/sample_queue.hpp"

#include <cmath>

#include "core/diagnostics.hpp"
#include "core/text.hpp"

namespace ringtap::sinks {
namespace {

// NaN is the highest of all.
bool is_below(double a, double b) noexcept { return a < b || (std::isnan(b) && !std::isnan(a)); }

}  // namespace

SeriesInfo info_of(const analysis::Batch& batch) {
  return {batch.index,       batch.series.key.name, batch.series.key.labels,
          batch.series.unit, batch.series.preset,   batch.series.role};
}

SeriesSample sample_of(const SeriesInfo& series, const analysis::Sample& sample, std::uint64_t row) noexcept {
  return {series, sample.value, row, sample.known_step(), sample.known_time()};
}

void SampleQueue::put(const analysis::Batch& batch) {
  if (batch.index >= tracks_.size()) tracks_.resize(batch.index + std::size_t{1});
  Track& track = tracks_[batch.index];
  if (track.series.name.empty()) track.series = info_of(batch);
  std::size_t room = track.held != 0 ? 0 : room_for(track);
  std::uint64_t row = batch.first_row();
  for (const analysis::Sample& sample : batch.samples) {
    const Item item{&track.series, sample.value, sample.step, sample.time, row++};
    if (room != 0) {
      queue_.push(item);
      --room;
      --track.allowance;
      continue;
    }
    if (track.held == 0) holding_.push_back(&track);
    if (track.held == 0 || is_below(item.value, track.low.value)) track.low = item;
    if (track.held == 0 || !is_below(item.value, track.high.value)) track.high = item;
    ++track.held;
  }
}

// Waking the thread costs the consumer a system call, so a few samples wait for a tenth of a second.
bool SampleQueue::tick(std::int64_t time) noexcept {
  constexpr std::size_t many = 8192;
  constexpr std::int64_t longest_wait = 100'000'000;
  now_ = time;
  if (static_cast<double>(time - last_release_) * options_.samples_per_second >= 2e9) release(false);
  const std::size_t waiting = capacity - queue_.write_available();
  if (waiting < (time - last_wake_ >= longest_wait ? 1 : many)) return false;
  last_wake_ = time;
  return true;
}

void SampleQueue::flush(bool is_last) noexcept {
  release(true);
  if (!is_last) return;
  for (const Track* track : std::exchange(holding_, {})) leave_out(*track, track->held);
}

std::uint64_t SampleQueue::drain(const std::function<void(const SeriesSample&)>& visit) {
  Item item{};
  for (std::size_t left = queue_.read_available(); left != 0 && queue_.pop(item); --left)
    visit(sample_of(*item.series, {item.value, item.step, item.time, 0}, item.row));
  return lost_.exchange(0);
}

std::size_t SampleQueue::room_for(Track& track) const noexcept {
  const std::int64_t before = std::exchange(track.refilled, now_);  // 0 until the first tick
  const double seconds = before != 0 ? static_cast<double>(now_ - before) / 1e9 : 0;
  if (seconds > 0) track.allowance = std::min(track.allowance + seconds * options_.samples_per_second, burst);
  return std::min(queue_.write_available(), static_cast<std::size_t>(track.allowance));
}

void SampleQueue::release(bool is_forced) noexcept {
  last_release_ = now_;
  std::erase_if(holding_, [&](Track* track) {
    if (room_for(*track) < 2 && !(is_forced && queue_.write_available() >= 2)) return false;
    const auto [first, second] = std::ranges::minmax(track->low, track->high, {}, &Item::row);
    queue_.push(first);
    if (track->held > 1) queue_.push(second);
    track->allowance = std::max(track->allowance - 2, 0.0);
    if (track->held > 2) leave_out(*track, track->held - 2);
    track->held = 0;
    return true;
  });
}

void SampleQueue::leave_out(const Track& track, std::uint64_t samples) noexcept try {
  lost_ += samples;
  if (std::exchange(has_warned_, true)) return;
  core::warn(
      core::display_name(track.series.name, track.series.labels) + " comes faster than the sink " +
      core::quote(options_.name) +
      " takes samples, so that gets only the lowest and the highest of each stretch; a recording has all");
} catch (const std::exception&) {  // out of memory
}

}  // namespace ringtap::sinks
