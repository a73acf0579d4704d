// The handler of `hedging`: how often each strategy sends a backup, and what comes of it.
#include <ringtap/events/hedging.hpp>

#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

struct HedgeCounts {
  std::uint64_t requests = 0;
  std::uint64_t backups = 0;
  std::uint64_t hedged = 0;
  std::uint64_t backup_wins = 0;
  Distribution latency;
};

class HedgingHandler final : public Builtin {
 public:
  explicit HedgingHandler(const Context& context) : strategies_{context, "strategy"} {}

  void handle(const Event& event) override {
    if (const auto dispatch = event.as<hedging::Dispatch>()) {
      HedgeCounts& strategy = strategies_.of(event, dispatch->strategy);
      ++(dispatch->attempt.value() > 0 ? strategy.backups : strategy.requests);
      if (dispatch->attempt.value() == 1) ++strategy.hedged;
    } else if (const auto winner = event.as<hedging::Winner>()) {
      HedgeCounts& strategy = strategies_.of(event, winner->strategy);
      if (winner->winner_index.value() > 0) ++strategy.backup_wins;
      strategy.latency.add_seconds(winner->duration);
    }
  }

  void summarise(Snapshot& snapshot) const override {
    strategies_.for_each([&](std::string experiment, std::string name, const HedgeCounts& strategy) {
      snapshot.hedging.push_back({.experiment = std::move(experiment),
                                  .strategy = std::move(name),
                                  .requests = strategy.requests,
                                  .attempts = strategy.requests + strategy.backups,
                                  .hedged = strategy.hedged,
                                  .backup_wins = strategy.backup_wins,
                                  .hedge_rate = ratio(strategy.hedged, strategy.requests),
                                  .win_rate = ratio(strategy.backup_wins, strategy.hedged),
                                  .effectiveness = ratio(strategy.backup_wins, strategy.requests),
                                  .extra_load = ratio(strategy.backups, strategy.requests),
                                  .latency = strategy.latency.statistics()});
    });
  }

 private:
  StateTable<HedgeCounts> strategies_;
};

}  // namespace

constinit const Domain hedging_domain{"hedging", make_handler<HedgingHandler>};

}  // namespace ringtap::domains
