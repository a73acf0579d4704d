// The handler of `ensemble`: each member's latency, and each strategy's votes.
#include <ringtap/events/ensemble.hpp>

#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

struct Strategy {
  std::uint64_t votes = 0;
  std::uint64_t counted_votes = 0;  // that gave their number of models
  double models = 0;
  Distribution latency;
  Distribution consensus;
};

class EnsembleHandler final : public Builtin {
 public:
  explicit EnsembleHandler(const Context& context)
      : members_{context, "member"}, strategies_{context, "strategy"} {}

  void handle(const Event& event) override {
    if (const auto infer = event.as<ensemble::Infer>()) {
      members_.of(event, infer->model).add(infer->duration);
    } else if (const auto vote = event.as<ensemble::Vote>()) {
      Strategy& strategy = strategies_.of(event, vote->strategy);
      ++strategy.votes;
      strategy.counted_votes += vote->model_count.has_value() ? 1U : 0U;
      strategy.models += static_cast<double>(vote->model_count.value());
      strategy.latency.add_seconds(vote->duration);
      strategy.consensus.add(vote->consensus);
    }
  }

  void summarise(Snapshot& snapshot) const override {
    members_.for_each([&](std::string experiment, std::string name, const Calls& calls) {
      snapshot.ensemble_members.push_back(calls.summary(std::move(experiment), std::move(name)));
    });
    strategies_.for_each([&](std::string experiment, std::string name, const Strategy& strategy) {
      snapshot.votes.push_back({std::move(experiment), std::move(name), strategy.votes,
                                ratio(strategy.models, static_cast<double>(strategy.counted_votes)),
                                strategy.latency.statistics(), strategy.consensus.statistics()});
    });
  }

 private:
  StateTable<Calls> members_;
  StateTable<Strategy> strategies_;
};

}  // namespace

constinit const Domain ensemble_domain{"ensemble", make_handler<EnsembleHandler>};

}  // namespace ringtap::domains
