// The handler of `hedging`: how often each strategy sends a backup, and what comes of it.
#include <ringtap/events/hedging.hpp>

#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

struct HedgeCounts {
  HedgingSummary totals{};  // its counts; the rest is derived for each snapshot
  double primaries_cost = 0;
  double backups_cost = 0;
  Distribution latency;
};

// As the Hedger counts it.
double cost_of(const hedging::Dispatch& dispatch) noexcept {
  const double cost = dispatch.cost.has_value() ? dispatch.cost.value() : 1;
  return std::isfinite(cost) && cost > 0 ? cost : 0;
}

class HedgingHandler final : public Builtin {
 public:
  explicit HedgingHandler(const Context& context) : strategies_{context, "strategy"} {}

  void handle(const Event& event) override {
    if (const auto dispatch = event.as<hedging::Dispatch>()) {
      HedgeCounts& strategy = strategies_.of(event, dispatch->strategy);
      HedgingSummary& totals = strategy.totals;
      (dispatch->attempt.value() <= 0 ? strategy.primaries_cost : strategy.backups_cost) +=
          cost_of(*dispatch);
      ++totals.attempts;
      if (dispatch->attempt.value() <= 0) ++totals.requests;
      if (dispatch->attempt.value() == 1) ++totals.hedged;
    } else if (const auto winner = event.as<hedging::Winner>()) {
      HedgeCounts& strategy = strategies_.of(event, winner->strategy);
      if (winner->winner_index.value() > 0) ++strategy.totals.backup_wins;
      strategy.latency.add_seconds(winner->duration);
    }
  }

  void summarise(Snapshot& snapshot) const override {
    strategies_.for_each([&](std::string experiment, std::string name, const HedgeCounts& strategy) {
      HedgingSummary& summary = snapshot.hedging.emplace_back(strategy.totals);
      summary.experiment = std::move(experiment);
      summary.strategy = std::move(name);
      summary.hedge_rate = ratio(summary.hedged, summary.requests);
      summary.win_rate = ratio(summary.backup_wins, summary.hedged);
      summary.effectiveness = ratio(summary.backup_wins, summary.requests);
      summary.extra_load = ratio(summary.attempts - summary.requests, summary.requests);
      summary.extra_cost = ratio(strategy.backups_cost, strategy.primaries_cost);
      summary.latency = strategy.latency.statistics();
    });
  }

 private:
  StateTable<HedgeCounts> strategies_;
};

}  // namespace

constinit const Domain hedging_domain{"hedging", make_handler<HedgingHandler>};

}  // namespace ringtap::domains
