// The events of an experiment's stages.
#pragma once

#include <ringtap/span.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace harness {

struct StageStart {
  Label stage{};
  Int span{};

  static constexpr auto schema() {
    return describe("harness.stage_start", field::label<&StageStart::stage>("stage"),
                    field::attribute<&StageStart::span>("span"))
        .logged(LogLevel::info, "stage[ {stage}] started");
  }
};

struct StageStop {
  Label stage{};
  Duration duration{};
  Text result{};
  Int span{};

  static constexpr auto schema() {
    return describe("harness.stage_stop", field::label<&StageStop::stage>("stage"),
                    field::measurement<&StageStop::duration>("duration"),
                    field::attribute<&StageStop::result>("result"),
                    field::attribute<&StageStop::span>("span"))
        .logged(LogLevel::info, "stage[ {stage}] finished[ in {duration}][: {result}]");
  }
};

struct StageError {
  Label stage{};
  Text error{};
  Duration duration{};
  Int span{};

  static constexpr auto schema() {
    return describe("harness.stage_error", field::label<&StageError::stage>("stage"),
                    field::attribute<&StageError::error>("error"),
                    field::attribute<&StageError::duration>("duration"),
                    field::attribute<&StageError::span>("span"))
        .logged(LogLevel::error, "stage[ {stage}] failed[ after {duration}][: {error}]");
  }
};

struct Stage {
  using Start = StageStart;
  using Stop = StageStop;

  static constexpr Stop stop_of(const Start& start) noexcept { return {start.stage}; }
  static constexpr Stop completed(const Stop& stop) noexcept { return stop; }
  static constexpr StageError failure_of(const Stop& stop, Text reason) noexcept {
    return {stop.stage, reason};
  }
};

/// One stage: emits StageStart, and then StageStop or StageError.
using Span = BasicSpan<Stage>;

}  // namespace harness
}  // namespace RINGTAP_ABI
}  // namespace ringtap
