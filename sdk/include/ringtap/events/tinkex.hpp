// The events of calls to a remote training service, such as the Tinker API.
#pragma once

#include <ringtap/span.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace tinkex {

/// The three calls have the same fields. `Names` gives the events their names and their lines in the log.
template <class Names>
struct BasicStart {
  Int step{};
  Int span{};

  static constexpr auto schema() {
    return describe(Names::start_name, field::step<&BasicStart::step>(),
                    field::attribute<&BasicStart::span>("span"))
        .logged(LogLevel::debug, Names::start_line);
  }
};

template <class Names>
struct BasicStop {
  Duration duration{};
  Int step{};
  Flag failed{};
  Int span{};

  static constexpr auto schema() {
    return describe(Names::stop_name, field::measurement<&BasicStop::duration>("duration"),
                    field::step<&BasicStop::step>(), field::attribute<&BasicStop::failed>("failed"),
                    field::attribute<&BasicStop::span>("span"))
        .logged(LogLevel::info, Names::stop_line);
  }
};

struct ForwardBackwardNames {
  static constexpr auto start_name = "tinkex.forward_backward_start";
  static constexpr auto start_line = "forward_backward started[ at step {step}]";
  static constexpr auto stop_name = "tinkex.forward_backward_stop";
  static constexpr auto stop_line = "forward_backward[ at step {step}][ took {duration}][ ({failed})]";
};
using ForwardBackwardStart = BasicStart<ForwardBackwardNames>;
using ForwardBackwardStop = BasicStop<ForwardBackwardNames>;

struct OptimStepNames {
  static constexpr auto start_name = "tinkex.optim_step_start";
  static constexpr auto start_line = "optim_step started[ at step {step}]";
  static constexpr auto stop_name = "tinkex.optim_step_stop";
  static constexpr auto stop_line = "optim_step[ at step {step}][ took {duration}][ ({failed})]";
};
using OptimStepStart = BasicStart<OptimStepNames>;
using OptimStepStop = BasicStop<OptimStepNames>;

struct SampleNames {
  static constexpr auto start_name = "tinkex.sample_start";
  static constexpr auto start_line = "sample started[ at step {step}]";
  static constexpr auto stop_name = "tinkex.sample_stop";
  static constexpr auto stop_line = "sample[ at step {step}][ took {duration}][ ({failed})]";
};
using SampleStart = BasicStart<SampleNames>;
using SampleStop = BasicStop<SampleNames>;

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
