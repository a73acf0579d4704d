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

struct Exception {
  Text reason{};

  static constexpr auto schema() {
    return describe("training.exception", field::attribute<&Exception::reason>("reason"))
        .logged(LogLevel::error, "training failed[: {reason}]");
  }
};

/// Several events may share a step (gradient accumulation). A step that goes back is a rollback.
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
