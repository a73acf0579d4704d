#include <ringtap/analyzer.hpp>

#include "analysis/series_table.hpp"
#include "analysis/summary.hpp"
#include "config/options.hpp"

namespace ringtap::inline RINGTAP_ABI {

struct Analyzer::State {
  analysis::SeriesTable table;  // settled between calls
  std::size_t history;
  std::deque<Anomaly> anomalies{};
  std::uint64_t earlier_anomalies = 0;
  std::optional<Severity> worst{};
  std::uint64_t values = 0;
};

Analyzer::Analyzer(Preset preset) : Analyzer{Options{.rules = {{"*", preset}}}} {}

Analyzer::Analyzer(const Options& options) {
  state_ = std::make_unique<State>(State{{config::resolve(options), simd::kernels()}, options.history});
}

Analyzer::Analyzer(const Analyzer& other) : state_{std::make_unique<State>(*other.state_)} {}
Analyzer::Analyzer(Analyzer&& other) noexcept = default;
Analyzer& Analyzer::operator=(const Analyzer& other) { return *this = Analyzer{other}; }
Analyzer& Analyzer::operator=(Analyzer&& other) noexcept = default;
Analyzer::~Analyzer() = default;

std::vector<Anomaly> Analyzer::add(const Values& values, std::optional<std::int64_t> step) {
  State& state = *state_;
  for (const auto& [name, value] : values) {
    state.table.append(state.table.find_or_add({name, {}}, {}), value, step.value_or(analysis::unknown),
                       analysis::unknown);
  }
  state.values += values.size();
  state.table.settle();

  std::vector<Anomaly> raised;
  for (analysis::FoundAnomaly& found : state.table.take_anomalies()) {
    state.worst = std::max(state.worst, std::optional{found.anomaly.severity});
    raised.push_back(found.anomaly);
    state.anomalies.push_back(std::move(found.anomaly));
  }
  for (; state.anomalies.size() > state.history; ++state.earlier_anomalies) state.anomalies.pop_front();
  return raised;
}

Findings Analyzer::preview(const Values& values, std::optional<std::int64_t> step) const {
  Analyzer trial{*this};
  return {trial.add(values, step), trial.snapshot().patterns};
}

Snapshot Analyzer::snapshot() const {
  Snapshot snapshot;
  snapshot.events = {state_->values, state_->values, 0};
  snapshot.anomalies.assign(state_->anomalies.begin(), state_->anomalies.end());
  snapshot.earlier_anomalies = state_->earlier_anomalies;
  snapshot.worst = state_->worst;
  analysis::summarise(state_->table.copy("*"), simd::kernels(), snapshot);
  return snapshot;
}

}  // namespace ringtap::inline RINGTAP_ABI
