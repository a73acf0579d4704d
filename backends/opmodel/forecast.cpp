#include "opmodel/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "import/omissions.hpp"
#include "opmodel/call.hpp"

namespace ringtap::opmodel {
namespace {

std::vector<Suggestion> suggest(const std::vector<ForecastRow>& rows, const op::Fallback& fallback) {
  std::vector<Suggestion> suggestions;
  std::unordered_map<std::string_view, std::size_t> places;
  const auto add = [&](const op::Call& call, double doubt_us, std::string_view reason) {
    if (doubt_us == 0 || !Facts::of(call).work.misfit.empty()) return;
    const auto [place, is_new] = places.emplace(Facts::of(call).key, suggestions.size());
    if (is_new) suggestions.push_back({call, 0, reason});
    suggestions[place->second].doubt_us += doubt_us;
  };
  for (const ForecastRow& row : rows) {
    const op::Lookup& lookup = row.prediction.lookup;
    const std::string_view reason =
        lookup.miss_reason ? to_string(*lookup.miss_reason) : to_string(lookup.source);
    if (lookup.missing.empty())
      add(row.prediction.call, row.total_us() * (1 - row.prediction.confidence), reason);
    for (const op::Call& kernel : lookup.missing)
      add(kernel, fallback.estimate(kernel).latency_us * static_cast<double>(row.count), reason);
  }
  std::ranges::stable_sort(suggestions, std::greater{}, &Suggestion::doubt_us);
  return suggestions;
}

// A CPU's table beside a GPU's roofline makes a total that is of neither.
void note_other_device(Forecast& forecast) {
  constexpr double implausible = 10;  // times the roofline, or that much under it
  double measured = 0;
  double analytic = 0;
  for (const ForecastRow& row : forecast.rows) {
    if (!row.prediction.lookup.is_hit()) continue;
    measured += row.total_us();
    analytic += row.prediction.analytic.latency_us * static_cast<double>(row.count);
  }
  if (analytic == 0 || forecast.coverage.m5 == 1 ||
      std::abs(std::log(measured / analytic)) < std::log(implausible))
    return;
  forecast.notes.push_back("the table's times are " + core::format_number(measured / analytic) +
                           " times the roofline of " + core::printable(forecast.device) +
                           ", which fills in its misses: is it of that device?");
}

}  // namespace

Forecast predict(const std::vector<WorkloadRow>& workload, std::shared_ptr<const op::DataSource> table,
                 const op::Device& device, std::vector<std::string> notes) {
  const auto roofline = std::make_shared<op::Roofline>(device);
  op::Model model{std::move(table), roofline, 0};
  Forecast forecast{.device = device.name, .notes = std::move(notes)};
  importing::Omissions misfits;
  for (const auto& [call, count, line] : workload) {
    const ForecastRow& row = forecast.rows.emplace_back(ForecastRow{model.predict(call, count), count});
    forecast.total_us += row.total_us();
    forecast.us_by_bound.at(static_cast<std::size_t>(row.prediction.analytic.bound)) += row.total_us();
    forecast.us_by_source.at(static_cast<std::size_t>(row.prediction.lookup.source)) += row.total_us();
    if (const std::string& misfit = Facts::of(call).work.misfit; !misfit.empty())
      misfits.add((line != 0 ? "line " + std::to_string(line) + ", " : "") + describe(call) + ": " + misfit);
  }
  misfits.note("row does not fit its operator, and is costed by its bytes",
               "rows do not fit their operators, and are costed by their bytes", forecast.notes);
  forecast.coverage = model.coverage();
  note_other_device(forecast);
  forecast.suggestions = suggest(forecast.rows, *roofline);
  return forecast;
}

}  // namespace ringtap::opmodel
