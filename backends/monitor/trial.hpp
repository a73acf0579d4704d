// A run's part in `ringtap overhead -- COMMAND`: it keeps the gaps in its events from raising alarms, has its
// emits switched, and tells what its consumer takes.
#pragma once

#include <thread>

#include <ringtap/options.hpp>

#include "consumer/consumer.hpp"
#include "consumer/dispatcher.hpp"
#include "monitor/stretches.hpp"

namespace ringtap::monitor {

class Trial {
 public:
  // Nothing unless the environment asks for one. It is no option, so that no code of the host's can unset it.
  static std::optional<Trial> find();

  // Marks the run's config, and leaves only the alarms that no gap can raise. A recording keeps both.
  static void fit(Options& options);

  // For the pipeline: those whose silence is now no stall and no hang.
  static void add_blind_categories(std::vector<std::string>& disabled) {
    disabled.insert(disabled.end(), {"training", "inference"});
  }

  // To attach before the consumer starts.
  core::HandlerSpec request_timer() const;

  // Under the runtime's lock, once the run has begun.
  void begin(std::thread& consumer) const;

  // For the consumer: before each feed, and after each tick. It tells as it goes, as a server is often
  // killed.
  void begin_feed() noexcept;
  void tick(const core::Record& tick, const core::Consumer& consumer, const core::RingPool& pool);

 private:
  explicit Trial(Stretches& stretches) noexcept : stretches_{&stretches} {}

  Stretches* stretches_;
  std::uint64_t next_time_ = 0;
  Counts told_{};
  std::optional<long> faults_before_round_{};  // a round is the feeds up to a tick
  long faults_ = 0;
};

}  // namespace ringtap::monitor
