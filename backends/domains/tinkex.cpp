// The handler of `tinkex`: the count and the latency of each operation of a remote training service.
#include <ringtap/events/tinkex.hpp>

#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

enum Operation : std::uint8_t { forward_backward, optim_step, sample, session_start, checkpoint_saved };
constexpr std::array operation_names{"forward_backward", "optim_step", "sample", "session_start",
                                     "checkpoint_saved"};

class TinkexHandler final : public Builtin {
 public:
  explicit TinkexHandler(const Context& context)
      : experiments_{context, "experiment"}, training_{*context.training} {}

  void handle(const Event& event) override {
    add_stop<tinkex::ForwardBackwardStop>(forward_backward, event);
    add_stop<tinkex::OptimStepStop>(optim_step, event);
    add_stop<tinkex::SampleStop>(sample, event);
    if (event.as<tinkex::SessionStart>()) experiments_.of(event)[session_start].add({});
    if (event.as<tinkex::CheckpointSaved>()) {
      experiments_.of(event)[checkpoint_saved].add({});
      training_.handle(event);
    }
  }

  void summarise(Snapshot& snapshot) const override {
    experiments_.for_each(
        [&](const std::string& experiment, const std::string& /*label*/, const Operations& operations) {
          for (std::size_t i = 0; i != operations.size(); ++i) {
            if (operations[i].count != 0)
              snapshot.remote_calls.push_back(operations[i].summary(experiment, operation_names[i]));
          }
        });
  }

 private:
  using Operations = std::array<Calls, operation_names.size()>;

  template <class Stop>
  void add_stop(Operation operation, const Event& event) {
    const auto stop = event.as<Stop>();
    if (!stop) return;
    Calls& calls = experiments_.of(event)[operation];
    stop->failed.value() ? calls.add_failure() : calls.add(stop->duration);
  }

  StateTable<Operations> experiments_;
  Builtin& training_;
};

}  // namespace

constinit const Domain tinkex_domain{"tinkex", make_handler<TinkexHandler>};

}  // namespace ringtap::domains
