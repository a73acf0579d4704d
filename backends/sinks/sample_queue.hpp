// Samples on their way from the consumer to a sink's thread. A series that comes faster than the sink wants
// is thinned to the lowest and the highest of each stretch, so that no spike is lost.
#pragma once

#include <deque>

#include <boost/lockfree/spsc_queue.hpp>

#include <ringtap/sink.hpp>

#include "analysis/series.hpp"

namespace ringtap::sinks {

SeriesInfo info_of(const analysis::Batch& batch);
SeriesSample sample_of(const SeriesInfo& series, const analysis::Sample& sample, std::uint64_t row) noexcept;

class SampleQueue {
 public:
  explicit SampleQueue(SinkOptions options) : options_{std::move(options)} {}

  // For the consumer. tick() returns whether the sink's thread is to be woken.
  void put(const analysis::Batch& batch);
  bool tick(std::int64_t time) noexcept;
  void flush(bool is_last) noexcept;

  // For the sink's thread: visits what is there now, and returns how many were left out since the last call.
  std::uint64_t drain(const std::function<void(const SeriesSample&)>& visit);

 private:
  static constexpr std::size_t capacity = 262'144;  // 10 MiB
  static constexpr double burst = 100'000;          // samples that a series may give in full

  struct Item {
    const SeriesInfo* series;
    double value;
    std::int64_t step;
    std::int64_t time;
    std::uint64_t row;
  };

  struct Track {
    SeriesInfo series{};  // never changed once an item points to it
    double allowance = burst;
    std::int64_t refilled = 0;
    std::uint64_t held = 0;  // samples that wait for room, of which these two are kept
    Item low{};
    Item high{};
  };

  std::size_t room_for(Track& track) const noexcept;
  void release(bool is_forced) noexcept;
  void leave_out(const Track& track, std::uint64_t samples) noexcept;

  const SinkOptions options_;
  boost::lockfree::spsc_queue<Item> queue_{capacity};
  std::atomic<std::uint64_t> lost_{0};

  // The consumer's own.
  std::deque<Track> tracks_;  // by series
  std::vector<Track*> holding_;
  std::int64_t now_ = 0;
  std::int64_t last_release_ = 0;
  std::int64_t last_wake_ = 0;
  bool has_warned_ = false;
};

}  // namespace ringtap::sinks
