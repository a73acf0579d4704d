#include "job/output_watch.hpp"

#include "core/encode.hpp"

namespace ringtap::job {

OutputWatch::OutputWatch(const Options& options)
    : pipeline_{catalogue_, options, simd::kernels()},
      stalls_{options.stall_floor, "the output",
              "The program may hang, or hold its output back in a buffer."} {
  pipeline_.tap_anomalies([this](const Anomaly& anomaly) { news_.push_back(anomaly); });
  pipeline_.tap_recoveries([this](const Anomaly& anomaly) { news_.push_back(anomaly); });
}

void OutputWatch::add(std::size_t stream, std::string_view bytes, std::int64_t now) {
  bool is_at_work = false;
  throughput_.reset();
  texts_.at(stream).add(bytes, [&](std::string_view line, std::uint64_t number) {
    is_at_work = reader_.add(line, number, now) || is_at_work;
  });
  last_output_ = now;
  if (is_at_work) note_work(now);
}

// A piece of output is one piece of work, however many lines it has: a program that buffers them has no
// shorter gaps than those between its bursts.
void OutputWatch::note_work(std::int64_t now) {
  constexpr std::int64_t one_burst = 10'000'000;  // nanoseconds
  const std::optional<std::int64_t> last = stalls_.last_work();
  if (!last || now - *last >= one_burst)
    stalls_.advance(now, {0, reader_.last_step().value_or(analysis::unknown)});
  if (throughput_ == 0) stalls_.disarm();  // a server says so before it falls silent for want of requests
  if (!stall_) return;
  stall_->ended = Time{std::chrono::nanoseconds{now}};
  stall_->message = "the output goes on.";
  news_.push_back(*std::exchange(stall_, std::nullopt));
}

std::vector<Anomaly> OutputWatch::poll(std::int64_t now) {
  constexpr std::int64_t longest_wait = 3 * detect::one_second;
  if (last_poll_ && now - *last_poll_ > longest_wait) stalls_.excuse({*last_poll_, now});
  last_poll_ = now;
  const core::Record tick = core::make_tick(now, true);
  pipeline_.feed({&tick, 1});
  if (stalls_.is_due(now, last_output_)) pipeline_.raise(stall_.emplace(stalls_.raise(now, catalogue_)));
  return std::exchange(news_, {});
}

Snapshot OutputWatch::finish(std::int64_t now) {
  stalls_.disarm();
  for (importing::LogText& text : texts_)
    text.finish([&](std::string_view line, std::uint64_t number) { reader_.add(line, number, now); });
  std::vector<std::string> notes = reader_.finish();
  for (const importing::LogText& text : texts_) text.note_long_lines(notes);
  Snapshot snapshot = pipeline_.snapshot().finish();
  snapshot.events = {samples_, samples_, 0};
  snapshot.notes = std::move(notes);
  return snapshot;
}

std::size_t OutputWatch::add_series(core::SeriesKey key, const analysis::Declared& declared) {
  const SeriesRole role = analysis::guess_role(analysis::SeriesName{key.name}, declared.unit).role;
  series_.push_back({pipeline_.add_series(std::move(key), declared), role == SeriesRole::throughput});
  return series_.size() - 1;
}

void OutputWatch::add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                             std::optional<std::int64_t> time, bool /*is_derived*/) {
  ++samples_;
  if (series_[series].is_throughput) throughput_ = std::max(throughput_.value_or(value), value);
  pipeline_.add_sample(series_[series].index, value, step.value_or(analysis::unknown),
                       time.value_or(analysis::unknown));
}

}  // namespace ringtap::job
