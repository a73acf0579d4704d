// The model: a data source with its fallback, and the account of what it was asked.
#include <stdexcept>
#include <unordered_map>

#include <boost/circular_buffer.hpp>

#include "core/text.hpp"
#include "opmodel/call.hpp"

namespace ringtap::inline RINGTAP_ABI::op {
namespace {

double share_of(double part, double whole) noexcept { return whole != 0 ? part / whole : 0; }

// Which of the distinct things have been marked, in bounded memory. When it is full it keeps those in half of
// the range of hashes, which is a fair sample.
class DistinctSample {
 public:
  void add(std::uint64_t hash, bool is_marked) {
    if (hash > highest_) return;
    marks_[hash] |= is_marked;
    while (marks_.size() > most_kept) {
      highest_ /= 2;
      std::erase_if(marks_, [&](const auto& entry) { return entry.first > highest_; });
    }
  }

  double share(bool of_marked) const {
    double count = 0;
    for (const auto& [hash, is_marked] : marks_) count += is_marked == of_marked ? 1 : 0;
    return share_of(count, static_cast<double>(marks_.size()));
  }

 private:
  static constexpr std::size_t most_kept = 65'536;

  std::unordered_map<std::uint64_t, bool> marks_;
  std::uint64_t highest_ = ~std::uint64_t{0};
};

struct Share {
  double hits = 0;
  double all = 0;

  void add(double amount, bool is_hit) noexcept {
    all += amount;
    hits += is_hit ? amount : 0;
  }
};

}  // namespace

struct Model::State {
  std::shared_ptr<const DataSource> source;
  std::shared_ptr<const Fallback> fallback;
  boost::circular_buffer<Prediction> records;
  Share calls{};
  Share analytic_us{};
  DistinctSample missed_ops{};
  DistinctSample missed_costly_ops{};
  DistinctSample hit_shapes{};
};

Model::Model(std::shared_ptr<const DataSource> source, std::shared_ptr<const Fallback> fallback,
             std::size_t history) {
  if (!fallback) throw std::invalid_argument{"ringtap: an operator model needs a fallback"};
  state_ = std::make_unique<State>(
      State{std::move(source), std::move(fallback), boost::circular_buffer<Prediction>{history}});
}

Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

Prediction Model::predict(const Call& call, std::uint64_t count) {
  State& state = *state_;
  Prediction prediction{call, state.source ? state.source->look_up(call) : Lookup{},
                        state.fallback->estimate(call)};
  Lookup& lookup = prediction.lookup;
  const bool is_hit = lookup.is_hit();
  const bool is_free = prediction.analytic.latency_us == 0;
  const bool is_analytic = lookup.source == Source::analytic;
  if (!is_hit && !lookup.miss_reason) lookup.miss_reason = MissReason::unmapped;
  prediction.latency_us = is_analytic ? prediction.analytic.latency_us : lookup.latency_us;
  prediction.confidence = is_analytic && is_free ? 1 : lookup.confidence;
  for (const Call& kernel : lookup.missing)
    prediction.latency_us += state.fallback->estimate(kernel).latency_us;

  state.records.push_back(prediction);
  if (count == 0) return prediction;
  const opmodel::Facts& facts = opmodel::Facts::of(call);
  state.calls.add(static_cast<double>(count), is_hit);
  state.analytic_us.add(static_cast<double>(count) * prediction.analytic.latency_us, is_hit);
  state.missed_ops.add(facts.op_hash, !is_hit);
  if (!is_free) {
    state.missed_costly_ops.add(facts.op_hash, !is_hit);
    state.hit_shapes.add(facts.shapes_hash, is_hit);
  }
  return prediction;
}

std::vector<Prediction> Model::records() const { return {state_->records.begin(), state_->records.end()}; }

Coverage Model::coverage() const {
  const State& state = *state_;
  return {share_of(state.calls.hits, state.calls.all), state.missed_ops.share(false),
          state.missed_costly_ops.share(false), state.hit_shapes.share(true),
          share_of(state.analytic_us.hits, state.analytic_us.all)};
}

std::string_view to_string(Source source) noexcept {
  return core::name_of(source, {"measured", "interpolated", "partial", "analytic"});
}

std::string_view to_string(MissReason reason) noexcept {
  return core::name_of(
      reason, {"unmapped", "shape_mismatch", "dtype_mismatch", "input_count_mismatch", "out_of_range"});
}

std::string_view to_string(Bound bound) noexcept {
  return core::name_of(bound, {"compute", "memory", "communication"});
}

}  // namespace ringtap::inline RINGTAP_ABI::op
