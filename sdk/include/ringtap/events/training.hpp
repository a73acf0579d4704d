// The events of a training loop.
#pragma once

#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace training {

struct Start {
  Int epoch{};

  static constexpr auto schema() {
    return describe("training.start", field::attribute<&Start::epoch>("epoch"))
        .logged(LogLevel::debug, "training started[ at epoch {epoch}]");
  }
};

struct Stop {
  Int epoch{};
  Duration duration{};

  static constexpr auto schema() {
    return describe("training.stop", field::attribute<&Stop::epoch>("epoch"),
                    field::measurement<&Stop::duration>("duration"))
        .logged(LogLevel::debug, "training finished[ at epoch {epoch}][ after {duration}]");
  }
};

struct Epoch {
  Int epoch{};

  static constexpr auto schema() {
    return describe("training.epoch", field::attribute<&Epoch::epoch>("epoch"))
        .logged(LogLevel::debug, "epoch[ {epoch}]");
  }
};

/// This experiment's training has failed, which is a critical anomaly.
struct Exception {
  Text reason{};

  static constexpr auto schema() {
    return describe("training.exception", field::attribute<&Exception::reason>("reason"))
        .logged(LogLevel::error, "training failed[: {reason}]");
  }
};

/// The program is giving up, and with it the training in progress, if there is one. That is a critical
/// anomaly, unless its user has `interrupted` it. A Monitor that an exception ends emits this.
struct Abort {
  Text reason{};
  Flag interrupted{};

  static constexpr auto schema() {
    return describe("training.abort", field::attribute<&Abort::reason>("reason"),
                    field::attribute<&Abort::interrupted>("interrupted"))
        .logged(LogLevel::error, "the run was cut short[: {reason}]");
  }
};

/// A step was left out, as a LossGuard advises and emits. Many `in_a_row` are a critical anomaly.
struct Skip {
  Real loss{};
  Int in_a_row{};  ///< with this one

  static constexpr auto schema() {
    return describe("training.skip", field::attribute<&Skip::loss>("loss"),
                    field::attribute<&Skip::in_a_row>("in_a_row"))
        .logged(LogLevel::info, "step skipped[, loss {loss}][, {in_a_row} in a row]");
  }
};

/// Work goes on between two steps, as in a long evaluation, so their gap is no stall.
struct Heartbeat {
  Text phase{};
  Int steps{};  ///< made since the start, for a loop whose latest steps have had no event

  static constexpr auto schema() {
    return describe("training.heartbeat", field::attribute<&Heartbeat::phase>("phase"),
                    field::attribute<&Heartbeat::steps>("steps"))
        .logged(LogLevel::debug, "still working[ on {phase}]");
  }
};

/// Several events may share a step (gradient accumulation). A step that goes back is a rollback.
/// A loop may emit only every Nth step, under its true number, and with the `tokens` since its last event.
struct Step {
  Int step{};
  Int epoch{};
  Real loss{};
  Real grad_norm{};
  Real learning_rate{};
  Int tokens{};

  static constexpr auto schema() {
    return describe("training.step", field::step<&Step::step>(), field::attribute<&Step::epoch>("epoch"),
                    field::measurement<&Step::loss>("loss", "", Preset::loss),
                    field::measurement<&Step::grad_norm>("grad_norm"),
                    field::measurement<&Step::learning_rate>("learning_rate", "", Preset::none),
                    field::measurement<&Step::tokens>("tokens", "tokens", Preset::none))
        .logged(LogLevel::info,
                "step[ {step}][, epoch {epoch}][, loss {loss}][, grad_norm {grad_norm}]"
                "[, learning_rate {learning_rate}][, {tokens} tokens]");
  }
};

struct Checkpoint {
  Int step{};
  Real loss{};
  Real accuracy{};
  Real val_loss{};

  static constexpr auto schema() {
    return describe("training.checkpoint", field::step<&Checkpoint::step>(),
                    field::measurement<&Checkpoint::loss>("loss", "", Preset::loss),
                    field::measurement<&Checkpoint::accuracy>("accuracy"),
                    field::measurement<&Checkpoint::val_loss>("val_loss", "", Preset::loss))
        .logged(LogLevel::info,
                "checkpoint[ at step {step}][, loss {loss}][, accuracy {accuracy}][, val_loss {val_loss}]");
  }
};

}  // namespace training
}  // namespace RINGTAP_ABI
}  // namespace ringtap
