// The events of calls to a remote training service, such as the Tinker API.
#pragma once

#include <ringtap/span.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace tinkex {

struct ForwardBackwardStart {
  Int step{};
  Int span{};

  static constexpr auto schema() {
    return describe("tinkex.forward_backward_start", field::step<&ForwardBackwardStart::step>(),
                    field::attribute<&ForwardBackwardStart::span>("span"))
        .logged(LogLevel::debug, "forward_backward started[ at step {step}]");
  }
};

struct ForwardBackwardStop {
  Duration duration{};
  Int step{};
  Flag failed{};
  Int span{};

  static constexpr auto schema() {
    return describe("tinkex.forward_backward_stop",
                    field::measurement<&ForwardBackwardStop::duration>("duration"),
                    field::step<&ForwardBackwardStop::step>(),
                    field::attribute<&ForwardBackwardStop::failed>("failed"),
                    field::attribute<&ForwardBackwardStop::span>("span"))
        .logged(LogLevel::info, "forward_backward[ at step {step}][ took {duration}][ ({failed})]");
  }
};

struct OptimStepStart {
  Int step{};
  Int span{};

  static constexpr auto schema() {
    return describe("tinkex.optim_step_start", field::step<&OptimStepStart::step>(),
                    field::attribute<&OptimStepStart::span>("span"))
        .logged(LogLevel::debug, "optim_step started[ at step {step}]");
  }
};

struct OptimStepStop {
  Duration duration{};
  Int step{};
  Flag failed{};
  Int span{};

  static constexpr auto schema() {
    return describe("tinkex.optim_step_stop", field::measurement<&OptimStepStop::duration>("duration"),
                    field::step<&OptimStepStop::step>(), field::attribute<&OptimStepStop::failed>("failed"),
                    field::attribute<&OptimStepStop::span>("span"))
        .logged(LogLevel::info, "optim_step[ at step {step}][ took {duration}][ ({failed})]");
  }
};

struct SampleStart {
  Int step{};
  Int span{};

  static constexpr auto schema() {
    return describe("tinkex.sample_start", field::step<&SampleStart::step>(),
                    field::attribute<&SampleStart::span>("span"))
        .logged(LogLevel::debug, "sample started[ at step {step}]");
  }
};

struct SampleStop {
  Duration duration{};
  Int step{};
  Flag failed{};
  Int span{};

  static constexpr auto schema() {
    return describe("tinkex.sample_stop", field::measurement<&SampleStop::duration>("duration"),
                    field::step<&SampleStop::step>(), field::attribute<&SampleStop::failed>("failed"),
                    field::attribute<&SampleStop::span>("span"))
        .logged(LogLevel::info, "sample[ at step {step}][ took {duration}][ ({failed})]");
  }
};

struct SessionStart {
  Int step{};

  static constexpr auto schema() {
    return describe("tinkex.session_start", field::step<&SessionStart::step>())
        .logged(LogLevel::info, "session started[ at step {step}]");
  }
};

/// It counts as a checkpoint of the training summary too.
struct CheckpointSaved {
  Int step{};

  static constexpr auto schema() {
    return describe("tinkex.checkpoint_saved", field::step<&CheckpointSaved::step>())
        .logged(LogLevel::info, "checkpoint saved[ at step {step}]");
  }
};

/// A call that fails has a stop, with `failed` set.
template <class CallStart, class CallStop>
struct Call {
  using Start = CallStart;
  using Stop = CallStop;

  static constexpr Stop stop_of(const Start& start) noexcept { return {{}, start.step}; }
  static constexpr Stop completed(const Stop& stop) noexcept { return stop; }
  static constexpr Stop failure_of(const Stop& stop, Text /*reason*/) noexcept {
    return {{}, stop.step, true};
  }
};

using ForwardBackwardSpan = BasicSpan<Call<ForwardBackwardStart, ForwardBackwardStop>>;
using OptimStepSpan = BasicSpan<Call<OptimStepStart, OptimStepStop>>;
using SampleSpan = BasicSpan<Call<SampleStart, SampleStop>>;

}  // namespace tinkex
}  // namespace RINGTAP_ABI
}  // namespace ringtap
