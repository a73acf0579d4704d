// Switches a process's emits on and off in paired stretches of steps or requests, and times each stretch.
//
//   warm-up │ lead-in ┆ timed     │ lead-in ┆ timed     │ lead-in ┆ timed ...
//   on      │ on                  │ off                 │ off                  the order in a pair is random
//
// Each `training.step` and `inference.start` asks here, in both kinds of stretch, so what that costs cancels.
// It asks before its arguments are computed, which then fall into the stretch that it belongs to. The lead-in
// takes what the stretch before has left: work queued on a device, open scopes, requests in flight.
#pragma once

#include <ctime>

#include "monitor/trial_file.hpp"
#include "producer/runtime.hpp"

namespace ringtap::monitor {

class Stretches final : public core::EmitFilter {
 public:
  // One for a process, and never destroyed: an emit may ask while its Monitor ends.
  explicit Stretches(TrialFile& file);

  TrialFile& file() const noexcept { return file_; }

  // For a run that has just begun, whose consumer has this CPU clock.
  void begin(clockid_t consumer);

  // The mean time of recent requests. Until it is known, no pair of requests counts.
  void set_request_nanoseconds(double time) noexcept { request_nanoseconds_.store(time); }

  detail::Gate gate_for(core::EventId event, const Schema& schema) const noexcept override;
  bool admits(core::EventId event) noexcept override;

 private:
  enum class Phase : std::uint8_t { warm_up, lead_in, timed };

  struct Moment {
    std::uint64_t count = 0;
    std::int64_t nanoseconds = 0;
  };

  // Changed under the runtime's lock.
  struct Progress {
    Phase phase = Phase::warm_up;
    bool is_second = false;  // stretch of its pair
    std::uint64_t pair = 0;
    std::uint64_t length = 0;  // of each of its stretches
    Moment pair_began{};
    Moment timing_began{};
    std::int64_t consumer_began = 0;
    std::array<double, 2> each{};  // nanoseconds for a unit, with emits off and on
  };

  struct Schedule {
    TrialFile::Table& table;
    const core::EventId event;
    std::atomic<std::uint64_t> count{0};
    std::atomic<std::uint64_t> next{0};  // the count at which the phase ends
    Progress now{};
  };

  std::uint64_t advance(Schedule& schedule) noexcept;
  void begin_pair(Schedule& schedule, std::uint64_t count) noexcept;
  void add_pair(const Schedule& schedule, std::int64_t wall, std::int64_t consumer) const noexcept;
  std::int64_t read_clock(const Schedule& schedule) const noexcept;
  double wanted_nanoseconds(const Schedule& schedule) const noexcept;
  void switch_to(bool is_on) noexcept;

  TrialFile& file_;
  Schedule steps_;
  Schedule requests_;
  clockid_t consumer_{};
  std::atomic<double> request_nanoseconds_{-1};
  std::atomic<bool> is_on_{true};
};

}  // namespace ringtap::monitor
