#include <ringtap/hedger.hpp>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "analysis/window.hpp"

namespace ringtap {
namespace {

constexpr std::size_t remembered = 1000;
constexpr std::size_t fewest = 10;
constexpr std::size_t interval = 16;  // latencies between two updates, once there are many: one takes 3 µs

// A primary that lost would have taken at least as long as the request did, and counts as that. It is beyond
// the delay either way, so the quantile is right; leaving it out would bring the delay down with each hedge.
class DelayLearner {
 public:
  DelayLearner(Label strategy, double quantile, std::atomic<std::int64_t>& delay) noexcept
      : strategy_{strategy}, quantile_{quantile}, delay_{delay} {}

  void operator()(const hedging::Winner& winner) {
    if (winner.strategy != strategy_ || !winner.duration.has_value()) return;
    const std::int64_t latency = winner.duration.value();
    latencies_.append({&latency, 1});
    if (++count_ < fewest || (count_ > remembered / 10 && count_ % interval != 0)) return;
    std::vector<std::int64_t> sorted = latencies_.values();
    const double rank = std::ceil(quantile_ * static_cast<double>(sorted.size()) * (1 - 1e-12));
    const auto place = sorted.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
    std::ranges::nth_element(sorted, place);
    delay_.store(*place, std::memory_order_relaxed);
  }

 private:
  Label strategy_;
  double quantile_;
  std::atomic<std::int64_t>& delay_;
  analysis::Window<std::int64_t> latencies_{remembered};
  std::uint64_t count_ = 0;
};

}  // namespace

Hedger::Hedger(Monitor& monitor, Label strategy, const HedgePolicy& policy)
    : strategy_{strategy}, delay_{policy.delay.count()} {
  constexpr double most_budget = 10;
  const double quantile = policy.quantile.value_or(1);
  if (!(quantile > 0 && quantile <= 1 && policy.budget >= 0 && policy.budget <= most_budget &&
        policy.delay.count() >= 0))
    throw std::invalid_argument{
        "ringtap: a HedgePolicy needs a quantile in (0, 1], a budget of 0 to 10, and a delay of 0 or more"};
  earning_ = std::floor(policy.budget * credit_per_cost);
  if (policy.quantile) learner_ = monitor.attach<hedging::Winner>(DelayLearner{strategy, quantile, delay_});
}

}  // namespace ringtap
