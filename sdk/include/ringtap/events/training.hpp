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

/// Where the time of one step went. The parts add up to the step, and their sum is then the series
/// `training.step_time`. A slowdown's evidence names the one that grew.
struct Parts {
  Duration data{};  ///< waiting for a batch
  Duration forward{};
  Duration backward{};  ///< with the collectives that run in it
  Duration optimizer{};
  Duration gc{};
  Duration other{};
  Int step{};

  static constexpr auto schema() {
    return describe("training.parts", field::measurement<&Parts::data>("data"),
                    field::measurement<&Parts::forward>("forward"),
                    field::measurement<&Parts::backward>("backward"),
                    field::measurement<&Parts::optimizer>("optimizer"), field::measurement<&Parts::gc>("gc"),
                    field::measurement<&Parts::other>("other"), field::step<&Parts::step>())
        .logged(LogLevel::debug,
                "step's parts[, data {data}][, forward {forward}][, backward {backward}]"
                "[, optimizer {optimizer}][, gc {gc}][, other {other}]");
  }
};

/// What the optimiser did in one step. Its first two fields go into the series of Step's, unless that step's
/// own event has them. Weights that do not change are an anomaly.
struct Update {
  Real grad_norm{};  ///< before clipping
  Real learning_rate{};
  Real weights_changed{};  ///< the share of the model's tensors, since this was last given
  Int step{};
  Flag skipped{};  ///< the optimiser did not step

  static constexpr auto schema() {
    return describe("training.update", field::attribute<&Update::grad_norm>("grad_norm"),
                    field::attribute<&Update::learning_rate>("learning_rate"),
                    field::attribute<&Update::weights_changed>("weights_changed"),
                    field::step<&Update::step>(), field::attribute<&Update::skipped>("skipped"))
        .logged(LogLevel::debug, "update[, grad_norm {grad_norm}][, learning_rate {learning_rate}]");
  }
};

/// Where a NaN or an explosion began. It is evidence for the anomaly that follows it.
struct Layer {
  Text layer{};     ///< with none, it was in the model's input
  Flag backward{};  ///< it began in the backward pass, and not in the forward
  Real growth{};    ///< of an explosion, as a factor; with none, it is a NaN

  static constexpr auto schema() {
    return describe("training.layer", field::attribute<&Layer::layer>("layer"),
                    field::attribute<&Layer::backward>("backward"),
                    field::attribute<&Layer::growth>("growth"))
        .logged(LogLevel::debug, "trouble began[ in the layer {layer}]");
  }
};

/// Memory in use after a step. A steady climb is an anomaly. The shares are of what the process may use.
struct Memory {
  Real host_bytes{};
  Real host_usage{};
  Real device_bytes{};
  Real device_usage{};

  static constexpr auto schema() {
    return describe("training.memory",
                    field::measurement<&Memory::host_bytes>("host_bytes", "bytes", SeriesRole::memory),
                    field::measurement<&Memory::host_usage>("host_usage", "ratio", SeriesRole::memory),
                    field::measurement<&Memory::device_bytes>("device_bytes", "bytes", SeriesRole::memory),
                    field::measurement<&Memory::device_usage>("device_usage", "ratio", SeriesRole::memory))
        .logged(LogLevel::debug, "memory[: host {host_bytes} bytes][, device {device_bytes} bytes]");
  }
};

/// Adds to this experiment's config, as Options::config does for the whole run.
struct Setting {
  Text key{};
  Text value{};

  static constexpr auto schema() {
    return describe("training.setting", field::attribute<&Setting::key>("key"),
                    field::attribute<&Setting::value>("value"))
        .logged(LogLevel::debug, "{key} = {value}");
  }
};

}  // namespace training
}  // namespace RINGTAP_ABI
}  // namespace ringtap
