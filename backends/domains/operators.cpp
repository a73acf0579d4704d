// The handler of `op`: the times of each operator in each shape, and which are slower than a table predicts.
#include <ringtap/events/op.hpp>

#include <boost/container_hash/hash.hpp>

#include "core/format.hpp"
#include "domains/state_table.hpp"
#include "opmodel/call.hpp"
#include "opmodel/slowness.hpp"

namespace ringtap::domains {
namespace {

// One operator in one dtype and experiment: what has a series `op.invoke.duration`.
struct Operator {
  opmodel::SlownessWatch watch;
  std::uint64_t rows = 0;
};

struct Entry {
  OperatorSummary summary;
  Operator* op = nullptr;  // null for the entry that stands for all past the cap
  double confidence = 0;   // of the prediction
  Distribution latency{};
  opmodel::Streak streak{};
};

class OperatorHandler final : public Builtin {
 public:
  explicit OperatorHandler(Context context) : context_{std::move(context)} {}

  void handle(const Event& event) override {
    const auto invoke = event.as<op::Invoke>();
    if (!invoke) return;
    Entry& entry = entry_of(*invoke, event);
    ++entry.summary.calls;
    if (!invoke->duration.has_value()) return;
    const double seconds = seconds_of(invoke->duration);
    entry.latency.add(seconds);
    add_kernel_time(seconds, event);
    if (entry.op == nullptr) return;
    if (entry.summary.predicted) {
      if (const auto slowness = entry.op->watch.add(seconds, *entry.summary.predicted, entry.streak))
        raise(*slowness, entry, seconds, event);
    }
    ++entry.op->rows;
  }

  void summarise(Snapshot& snapshot) const override {
    for (const Entry& entry : entries_)
      snapshot.operators.emplace_back(entry.summary).latency = entry.latency.statistics();
  }

 private:
  using Names = std::array<core::NameId, 3>;       // the experiment, the operator and the dtype
  using Key = std::pair<Names, std::string_view>;  // and the shapes, as they were spelled

  Entry& entry_of(const op::Invoke& invoke, const Event& event) {
    Key key{{experiment_of(event), id_of(invoke.op), id_of(invoke.dtype)}, invoke.shapes.value()};
    if (const auto found = places_.find(key); found != places_.end()) return *found->second;
    if (entries_.size() > context_.max_series) return entries_.back();

    OperatorSummary summary{};
    summary.experiment = event.experiment();
    summary.op = context_.catalogue.label(id_of(invoke.op));
    summary.dtype = context_.catalogue.label(id_of(invoke.dtype));
    summary.shapes = key.second;
    if (entries_.size() == context_.max_series) {
      core::warn(
          "with " + name_of(summary) +
          " there are more shapes of operators than Options::max_series; further ones count as \"(other)\"");
      return entries_.emplace_back(Entry{{{}, std::string{core::other_name}, {}, {}, 0, {}, {}}});
    }
    Entry& entry = entries_.emplace_back(Entry{std::move(summary), &operators_[key.first]});
    key.second = entry.summary.shapes;
    places_.emplace(key, &entry);
    predict(entry);
    return entry;
  }

  static std::string name_of(const OperatorSummary& summary) {
    return core::printable(summary.op + ' ' + summary.dtype + ' ' + summary.shapes);
  }

  // A roofline is too rough to call an operator slow, so only hits count.
  void predict(Entry& entry) try {
    const op::Call call{entry.summary.op, entry.summary.dtype, entry.summary.shapes};
    if (const std::string& misfit = opmodel::Facts::of(call).work.misfit; !misfit.empty())
      throw std::invalid_argument{misfit};
    const op::Lookup lookup = context_.operators ? context_.operators->look_up(call) : op::Lookup{};
    if (call.bytes() == 0) return;  // a view's time is its caller's
    if (lookup.is_hit()) entry.summary.predicted = lookup.latency_us / 1e6;
    entry.confidence = lookup.confidence;
    if (context_.operators && !lookup.is_hit() && !std::exchange(warned_of_miss_, true)) {
      core::warn("operators that the table misses are not checked for slowness; the first is " +
                 name_of(entry.summary) + " (" +
                 std::string{to_string(lookup.miss_reason.value_or(op::MissReason::unmapped))} + ')');
    }
  } catch (const std::invalid_argument& error) {
    if (!std::exchange(warned_of_bad_call_, true))
      core::warn("no table can hold the operator " + name_of(entry.summary) +
                 ", or any like it: " + error.what());
  }

  // It has no detector, as it mixes all operators.
  void add_kernel_time(double seconds, const Event& event) {
    auto [series, is_new] = kernel_times_.try_emplace(experiment_of(event));
    if (is_new) {
      Labels labels;
      if (!event.experiment().empty()) labels.emplace("experiment", event.experiment());
      series->second = context_.table.find_or_add({std::string{analysis::kernel_time_series}, labels},
                                                  {"s", Preset::none});
    }
    context_.table.append(series->second, seconds, context_.router.step_of(experiment_of(event)),
                          event.time().time_since_epoch().count());
  }

  void raise(const opmodel::Slowness& slowness, const Entry& entry, double seconds, const Event& event) {
    const double predicted = *entry.summary.predicted;
    Anomaly anomaly;
    anomaly.series = "op.invoke.duration";
    anomaly.labels = event.labels();
    anomaly.kind = AnomalyKind::slow;
    anomaly.severity = slowness.severity;
    anomaly.row = entry.op->rows;
    if (const std::int64_t step = context_.router.step_of(experiment_of(event)); step != analysis::unknown)
      anomaly.step = step;
    anomaly.time = event.time();
    anomaly.value = seconds;
    anomaly.expected = {0, opmodel::SlownessWatch::slow_ratio * predicted};
    anomaly.confidence = entry.confidence;
    const std::string times = core::format_number(std::floor(10 * slowness.ratio) / 10) + " times";
    anomaly.message =
        name_of(entry.summary) + " took " + core::format_seconds(seconds) +
        (anomaly.step ? " at step " + std::to_string(*anomaly.step) : "") + ", where the table predicts " +
        core::format_seconds(predicted) +
        (slowness.calls == 1
             ? ": " + times + " as long, once. A first call, or a stall, can do that."
             : ", and " + std::to_string(slowness.calls) + " calls in a row took at least " + times +
                   " theirs. Look for throttling, a shared device, or another kernel or layout.");
    context_.table.add_anomaly(std::move(anomaly));
  }

  Context context_;
  std::deque<Entry> entries_;
  std::unordered_map<Key, Entry*, boost::hash<Key>> places_;
  std::map<Names, Operator> operators_;
  std::unordered_map<core::ExperimentId, analysis::SeriesIndex> kernel_times_;
  bool warned_of_bad_call_ = false;
  bool warned_of_miss_ = false;
};

}  // namespace

constinit const Domain operator_domain{"op", make_handler<OperatorHandler>};

}  // namespace ringtap::domains
