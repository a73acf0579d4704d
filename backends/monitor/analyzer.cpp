#include <ringtap/analyzer.hpp>

#include "analysis/by_severity.hpp"
#include "analysis/series_table.hpp"
#include "analysis/summary.hpp"
#include "config/options.hpp"

namespace ringtap::inline RINGTAP_ABI {

struct Analyzer::State {
  analysis::SeriesTable table;  // settled between calls
  analysis::AnomalyHistory history;
  std::uint64_t values = 0;
};

Analyzer::Analyzer(Preset preset) : Analyzer{Options{.rules = {{"*", preset}}}} {}

Analyzer::Analyzer(const Options& options) {
  state_ = std::make_unique<State>(
      State{{config::resolve(options), simd::kernels()}, analysis::AnomalyHistory{options.history}});
}

Analyzer::Analyzer(const Analyzer& other) : state_{std::make_unique<State>(*other.state_)} {}
Analyzer::Analyzer(Analyzer&& other) noexcept = default;
Analyzer& Analyzer::operator=(const Analyzer& other) { return *this = Analyzer{other}; }
Analyzer& Analyzer::operator=(Analyzer&& other) noexcept = default;
Analyzer::~Analyzer() = default;

std::vector<Anomaly> Analyzer::add(const Values& values, std::optional<std::int64_t> step) {
  State& state = *state_;
  for (const auto& [name, value] : values) {
    analysis::SeriesIndex series = state.table.find_or_add({name, {}}, {});
    if (state.table.needs_own_series(series, value))
      series = state.table.add_for_alarm({name, {}}, {}, value);
    state.table.append(series, value, step.value_or(analysis::unknown), analysis::unknown);
  }
  state.values += values.size();
  state.table.settle();

  std::vector<Anomaly> raised;
  for (analysis::FoundAnomaly& found : state.table.take_anomalies()) {
    raised.push_back(found.anomaly);
    state.history.add(std::move(found.anomaly), found.order);
  }
  return raised;
}

Findings Analyzer::preview(const Values& values, std::optional<std::int64_t> step) const {
  Analyzer trial{*this};
  return {trial.add(values, step), trial.snapshot().patterns};
}

Snapshot Analyzer::snapshot() const {
  Snapshot snapshot;
  snapshot.events = {state_->values, state_->values, 0};
  state_->history.fill(snapshot);
  analysis::summarise(state_->table.copy("*"), simd::kernels(), snapshot);
  return snapshot;
}

}  // namespace ringtap::inline RINGTAP_ABI
