// The table of measurements, as a data source.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/format.hpp"
#include "core/text.hpp"
#include "opmodel/call.hpp"
#include "opmodel/grid.hpp"
#include "opmodel/rows.hpp"

namespace ringtap::inline RINGTAP_ABI::op {

using opmodel::Facts;

namespace {

// No CPU comes near this, so a table in which any call does was taken on matrix units.
constexpr double tiled_flops_per_us = 100e6;  // 100 TFLOP/s

double median_of(std::vector<double>& values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

double weighted_median_of(std::vector<std::pair<double, std::uint64_t>>& values) {
  std::ranges::sort(values);
  std::uint64_t total = 0;
  for (const auto& each : values) total += each.second;
  auto median = values.begin();
  for (std::uint64_t below = median->second; below < total - below;) below += (++median)->second;
  return median->first;
}

// addmm and linear differ only in the order of their inputs.
std::string_view family_of(const Facts& call) {
  return call.op == "addmm" ? "linear" : std::string_view{call.op};
}

// A convolution is the same whether or not its bias and its output are listed.
std::size_t input_count_of(const Facts& call) {
  return call.work.kind == opmodel::Kind::convolution ? 2 : call.inputs.size();
}

Lookup miss(MissReason reason, std::string details) {
  return {.miss_reason = reason, .details = std::move(details)};
}

}  // namespace

struct Table::Index {
  // Each level that a call is not found in has its own reason for the miss.
  using ByForm = std::map<std::string, opmodel::Grid>;
  using ByInputCount = std::map<std::size_t, ByForm>;
  using ByDtype = std::map<std::string, ByInputCount>;

  std::vector<Measurement> measurements;
  std::unordered_map<std::string_view, std::size_t> places;  // in that, by the calls' keys
  std::unordered_map<std::string_view, ByDtype> grids;       // by operator

  Lookup look_up_whole(const Facts& call) const;
  Lookup look_up_kernels(const Facts& linear, const Lookup& whole) const;
};

Lookup Table::Index::look_up_whole(const Facts& call) const {
  if (const auto place = places.find(call.key); place != places.end())
    return {Source::measured, measurements[place->second].latency_us, 1};

  const auto dtypes = grids.find(family_of(call));
  if (dtypes == grids.end()) return miss(MissReason::unmapped, "");
  const auto counts = dtypes->second.find(call.dtype);
  if (counts == dtypes->second.end())
    return miss(MissReason::dtype_mismatch, "measured in " + dtypes->second.begin()->first);
  const auto forms = counts->second.find(input_count_of(call));
  if (forms == counts->second.end())
    return miss(MissReason::input_count_mismatch,
                "measured with " + core::count_of(counts->second.begin()->first, "input", "inputs"));
  if (!call.work.misfit.empty()) return miss(MissReason::shape_mismatch, call.work.misfit);
  const auto grid = forms->second.find(call.work.place.form);
  if (grid == forms->second.end())
    return miss(MissReason::shape_mismatch, "measured only with shapes of another form");

  const auto found = grid->second.at(call.work.place.point);
  if (!found) return miss(MissReason::out_of_range, grid->second.why_not(call.work.place.point));
  // 2x64x512 and 128x512, times one matrix, are the very same kernel.
  if (found->measurements == 1 && call.work.place.form == opmodel::unbatched)
    return {Source::measured, found->latency_us, 1};
  return {Source::interpolated,
          found->latency_us,
          found->confidence,
          {},
          "from " + std::to_string(found->measurements) + " shapes"};
}

Lookup Table::Index::look_up_kernels(const Facts& linear, const Lookup& whole) const {
  const Lookup product = look_up_whole(Facts::of(linear.kernels[0]));
  Lookup sum = look_up_whole(Facts::of(linear.kernels[1]));
  if (!sum.is_hit()) {
    Lookup full = look_up_whole(Facts::of(linear.kernels[2]));
    if (full.is_hit() || sum.miss_reason == MissReason::shape_mismatch) sum = std::move(full);
  }
  const double latency_us = product.latency_us + sum.latency_us;
  if (product.is_hit() && sum.is_hit()) {
    return {std::max(product.source, sum.source),
            latency_us,
            (product.confidence * product.latency_us + sum.confidence * sum.latency_us) / latency_us,
            {},
            "matmul plus add"};
  }
  if (!product.is_hit() && !sum.is_hit()) return whole.miss_reason == MissReason::unmapped ? product : whole;
  const Call& missing = linear.kernels[product.is_hit() ? 1 : 0];
  constexpr double one_of_two = 0.5;
  return {Source::partial,
          latency_us,
          one_of_two,
          (product.is_hit() ? sum : product).miss_reason,
          "its " + missing.op() + " is analytic",
          {missing}};
}

Table::Table(const std::vector<Measurement>& measurements) {
  auto index = std::make_shared<Index>();
  std::vector<std::vector<double>> latencies;
  for (const Measurement& each : measurements) {
    opmodel::check(each);
    const auto [place, is_new] = index->places.emplace(Facts::of(each.call).key, latencies.size());
    if (is_new) {
      index->measurements.push_back(each);
      latencies.emplace_back();
    }
    latencies[place->second].push_back(each.latency_us);
  }

  std::vector<opmodel::Grid*> grids;
  bool is_tiled = false;
  for (std::size_t i = 0; i != latencies.size(); ++i) {
    const Facts& call = Facts::of(index->measurements[i].call);
    const double latency_us = index->measurements[i].latency_us = median_of(latencies[i]);
    const opmodel::Place& place = call.work.place;
    const auto [grid, is_new] =
        index->grids[family_of(call)][call.dtype][input_count_of(call)].try_emplace(place.form, place.axes);
    if (is_new) grids.push_back(&grid->second);
    grid->second.add(place.point, latency_us);
    is_tiled = is_tiled || call.work.flops > tiled_flops_per_us * latency_us;
  }
  for (opmodel::Grid* grid : grids) grid->finish(is_tiled);
  index_ = std::move(index);
}

Table Table::of(const std::vector<OperatorSummary>& operators) {
  std::vector<Measurement> measurements;
  // For each call, the medians of its summaries, with their counts.
  std::unordered_map<std::string, std::vector<std::pair<double, std::uint64_t>>> medians;
  for (const OperatorSummary& each : operators) try {
      // Events have whole nanoseconds.
      const Measurement measurement{{each.op, each.dtype, each.shapes},
                                    std::round(each.latency.p50 * 1e9) / 1e3};
      opmodel::check(measurement);
      auto& of_call = medians[Facts::of(measurement.call).key];
      if (of_call.empty()) measurements.push_back(measurement);
      of_call.emplace_back(measurement.latency_us, each.latency.count);
    } catch (const std::invalid_argument&) {  // it stays in the summaries, and its handler has warned of it
    }
  for (Measurement& each : measurements)
    each.latency_us = weighted_median_of(medians[Facts::of(each.call).key]);
  return Table{measurements};
}

Table Table::read(const std::string& path) try {
  return Table{opmodel::read_measurements(path)};
} catch (const std::runtime_error& error) {
  throw std::runtime_error{"ringtap: " + core::printable(path) + ": " + error.what()};
}

std::string Table::to_csv() const {
  std::string text = "op,dtype,shapes,latency_us\n";
  for (const auto& [call, latency_us] : measurements()) {
    text.append(core::csv_cell(call.op())).append(",").append(call.dtype()).append(",").append(call.shapes());
    text.append(",").append(core::format_exactly(latency_us)) += '\n';
  }
  return text;
}

const std::vector<Measurement>& Table::measurements() const noexcept { return index_->measurements; }

Lookup Table::look_up(const Call& call) const {
  const Facts& facts = Facts::of(call);
  Lookup whole = index_->look_up_whole(facts);
  if (whole.is_hit() || facts.kernels.empty()) return whole;
  return index_->look_up_kernels(facts, whole);
}

}  // namespace ringtap::inline RINGTAP_ABI::op
