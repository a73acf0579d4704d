// A real training loop that is told of its own loss spike, rolls back, and finishes.
//
// Part-way, a faulty scheduler multiplies the learning rate. Nothing in the loop looks at the loss:
// it only emits, and checks a flag that ringtap's anomaly callback sets.
//
// `ringtap overhead -- training_loop` measures what ringtap costs it, and `--plant 2` adds 2% to that.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

#include <ringtap/ringtap.hpp>

#include "cost_meter.hpp"
#include "network.hpp"
#include "workers.hpp"

namespace {

constexpr std::int64_t steps = 2000;
constexpr std::int64_t steps_per_epoch = 500;
constexpr std::int64_t steps_per_checkpoint = 250;
constexpr std::int64_t faulty_step = 1100;
constexpr double good_learning_rate = 0.1;
constexpr double faulty_learning_rate = 4;

struct State {
  demo::Weights weights = demo::initial_weights();
  std::int64_t step = 0;  // the last one taken
  double learning_rate = good_learning_rate;
};

void take_step(State& state, demo::Workers& workers, demo::CostMeter& meter) {
  RINGTAP_SCOPE("train_step");
  const demo::Gradient gradient = workers.compute(state.weights, ++state.step);
  demo::descend(state.weights, gradient, state.learning_rate);
  const double loss = gradient.mean_loss();
  const double norm = gradient.norm();
  meter.time([&] {
    RINGTAP_EMIT(ringtap::training::Step{.step = state.step,
                                         .epoch = (state.step - 1) / steps_per_epoch + 1,
                                         .loss = loss,
                                         .grad_norm = norm,
                                         .learning_rate = state.learning_rate});
  });
}

void announce_checkpoint(const State& state) {
  constexpr std::size_t held_out = 2000;
  const demo::Gradient validation = demo::backpropagate(state.weights, 0, held_out);
  RINGTAP_EMIT(ringtap::training::Checkpoint{
      .step = state.step, .accuracy = validation.accuracy(), .val_loss = validation.mean_loss()});
  std::printf("step %4ld: checkpoint; validation loss %.4f, accuracy %.1f%%\n", state.step,
              validation.mean_loss(), 100 * validation.accuracy());
}

void train(ringtap::Monitor& monitor, demo::CostMeter& meter, double planted_percent) {
  std::atomic<bool> diverged{false};
  // This runs on ringtap's thread, so it only leaves a message for the loop.
  const auto alert = monitor.on_anomaly([&](const ringtap::Anomaly& anomaly) {
    if (anomaly.series != "training.step.loss") return;
    std::printf("    ALARM: %s\n", anomaly.message.c_str());
    diverged = true;
  });

  demo::Workers workers{planted_percent};
  State state;
  State checkpoint = state;
  bool fault_is_due = true;
  while (state.step != steps) {
    if (state.step + 1 == faulty_step && std::exchange(fault_is_due, false)) {
      state.learning_rate = faulty_learning_rate;
      std::printf("step %4ld: FAULT, the learning rate jumps from %g to %g\n", faulty_step,
                  good_learning_rate, faulty_learning_rate);
    }
    take_step(state, workers, meter);

    // Hear every verdict first: no bad weights are saved, and no late alarm causes a second rollback.
    const bool checkpoint_is_due = state.step % steps_per_checkpoint == 0;
    if (checkpoint_is_due || diverged) monitor.flush();
    if (diverged.exchange(false)) {
      std::printf("step %4ld: rolling back to the checkpoint of step %ld\n", state.step, checkpoint.step);
      state = checkpoint;
    } else if (checkpoint_is_due) {
      checkpoint = state;
      announce_checkpoint(state);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const bool plants = argc == 3 && std::string{argv[1]} == "--plant";
  if (argc != 1 && !plants) throw std::invalid_argument{"usage: training_loop [--plant PERCENT]"};

  ringtap::Options options = ringtap::Options::from_environment();
  // This is about the loss. Timings tell of whatever else the machine runs, and activations grow as it
  // learns.
  options.rules.insert(options.rules.begin(), {{"*.duration", ringtap::Preset::none},
                                               {"*.step_time", ringtap::Preset::none},
                                               {"activation_max", ringtap::Preset::none}});
  ringtap::Monitor monitor{options};
  ringtap::prepare_thread();

  demo::CostMeter meter;
  const auto start = std::chrono::steady_clock::now();
  RINGTAP_EMIT(ringtap::training::Start{.epoch = 1});
  train(monitor, meter, plants ? std::strtod(argv[2], nullptr) : 0);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  RINGTAP_EMIT(ringtap::training::Stop{.duration = took});

  const ringtap::Snapshot snapshot = monitor.snapshot();
  const double each = meter.nanoseconds();
  const double all = each * static_cast<double>(snapshot.events.emitted) / 1e9;
  std::printf("\n%s", ringtap::to_string(snapshot).c_str());
  std::printf(
      "Cost: a step's emit took %.0f ns in place, with cold caches (clock %s, kernels %s).\n"
      "      At that price all events took %.2f ms of the run's %.2f s, or %.3f%%.\n",
      each, std::string{monitor.clock()}.c_str(), std::string{monitor.instruction_set()}.c_str(), all * 1e3,
      took.count(), 100 * all / took.count());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
