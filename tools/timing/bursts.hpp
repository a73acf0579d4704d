// Timing emits: bursts of them alternate with bursts of bare clock reads, at a pace that the consumer
// can follow.
#pragma once

#include <array>
#include <random>

#include <ringtap/emit.hpp>
#include <ringtap/monitor.hpp>

#include "timing/paired.hpp"

namespace ringtap::timing {

inline constexpr auto emit_step = [](std::int64_t step, double x) {
  RINGTAP_EMIT(training::Step{.step = step, .epoch = 1, .loss = x, .grad_norm = x});
};

class Bursts {
 public:
  static constexpr std::int64_t length = 1024;

  explicit Bursts(Monitor& monitor) : monitor_{monitor} { prepare_thread(); }

  // Returns the seconds of one burst of call(step, value).
  template <class Call>
  double time(Call call) {
    const double baseline = time_burst(0, read_counter);
    const double subject = time_burst(calls_, call);
    calls_ += length;
    pairs_.add(subject, baseline);
    while (waiting() > 2 * length) time_burst(0, read_counter);
    return subject;
  }

  // The system sampler may have added some.
  bool delivered_all() {
    return monitor_.flush() == Status::ok && monitor_.counts().dropped == 0 &&
           monitor_.counts().delivered >= static_cast<std::uint64_t>(calls_) &&
           monitor_.counts().unrecorded == 0;
  }

  Pairs& pairs() { return pairs_; }

 private:
  static constexpr auto read_counter = [](std::int64_t, double) {
    __asm__ volatile("" : : "r"(detail::read_cpu_counter()));
  };

  static inline const std::array<double, length> noise = [] {
    std::mt19937_64 random{1};
    std::array<double, length> values{};
    for (double& value : values) value = std::normal_distribution{3.0, 0.1}(random);
    return values;
  }();

  // Flattened, so that the macro stands in the loop itself, as it does in a program.
  template <class Call>
  [[gnu::noinline, gnu::flatten]] static double time_burst(std::int64_t first, Call call) {
    return seconds_for([&] {
      for (std::size_t i = 0; i != length; ++i) call(first + static_cast<std::int64_t>(i), noise[i]);
    });
  }

  std::uint64_t waiting() const {
    const Counts counts = monitor_.counts();
    return counts.emitted - counts.dropped - counts.delivered;
  }

  Monitor& monitor_;
  Pairs pairs_;
  std::int64_t calls_ = 0;
};

}  // namespace ringtap::timing
