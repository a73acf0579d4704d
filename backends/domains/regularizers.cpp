// The handlers of `custom_loss` and `regularizer`: what each regularizer adds, and their share of the loss.
#include <ringtap/events/custom_loss.hpp>
#include <ringtap/events/regularizer.hpp>

#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

class CustomLossHandler final : public Builtin {
 public:
  explicit CustomLossHandler(const Context& context) : losses_{context, "experiment"} {}

  void handle(const Event& event) override {
    if (event.as<custom_loss::Exception>()) losses_.of(event).calls.add_failure();
    const auto stop = event.as<custom_loss::Stop>();
    if (!stop) return;
    Loss& loss = losses_.of(event);
    loss.calls.add(stop->duration);
    const auto is_finite = [](Real number) { return number.has_value() && std::isfinite(number.value()); };
    if (!is_finite(stop->loss_total) || !is_finite(stop->regularizer_total)) return;
    loss.total += stop->loss_total.value();
    loss.of_regularizers += stop->regularizer_total.value();
  }

  void summarise(Snapshot& snapshot) const override {
    losses_.for_each([&](std::string experiment, const std::string& /*label*/, const Loss& loss) {
      snapshot.custom_losses.push_back({std::move(experiment), loss.calls.count, loss.calls.failures,
                                        ratio(loss.of_regularizers, loss.total),
                                        loss.calls.latency.statistics()});
    });
  }

 private:
  struct Loss {
    Calls calls;
    double total = 0;
    double of_regularizers = 0;
  };

  StateTable<Loss> losses_;
};

class RegularizerHandler final : public Builtin {
 public:
  explicit RegularizerHandler(const Context& context) : regularizers_{context, "regularizer"} {}

  void handle(const Event& event) override {
    if (const auto failure = event.as<regularizer::ComputeException>())
      regularizers_.of(event, failure->name).calls.add_failure();
    const auto stop = event.as<regularizer::ComputeStop>();
    if (!stop) return;
    Regularizer& state = regularizers_.of(event, stop->name);
    state.calls.add(stop->duration);
    if (stop->weight.has_value()) state.weight = stop->weight.value();
    state.value.add(stop->value);
    state.contribution.add(regularizer::Computation::completed(*stop).contribution);
  }

  void summarise(Snapshot& snapshot) const override {
    regularizers_.for_each([&](std::string experiment, std::string name, const Regularizer& state) {
      snapshot.regularizers.push_back({std::move(experiment), std::move(name), state.calls.count,
                                       state.calls.failures, state.weight, state.value.statistics(),
                                       state.contribution.statistics(), state.calls.latency.statistics()});
    });
  }

 private:
  struct Regularizer {
    Calls calls;
    std::optional<double> weight;
    Distribution value;
    Distribution contribution;
  };

  StateTable<Regularizer> regularizers_;
};

}  // namespace

constinit const Domain custom_loss_domain{"custom_loss", make_handler<CustomLossHandler>};
constinit const Domain regularizer_domain{"regularizer", make_handler<RegularizerHandler>};

}  // namespace ringtap::domains
