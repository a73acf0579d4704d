#include "sinks/prometheus/totals.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "core/diagnostics.hpp"
#include "sinks/prometheus/encoding.hpp"
#include "sinks/prometheus/reasons.hpp"

namespace ringtap::sinks {
namespace {

using pipeline::SeriesMetric;
using render::MetricFamily;
using render::MetricSet;

// Of each series, over all workers. A scrape of OpenMetrics has room for one in each bucket.
constexpr std::size_t most_exemplars = 32;

// Names and series keep the order in which they first came.
class Sum {
 public:
  void add(MetricSet metrics, bool is_alive) {
    for (const MetricFamily& family : metrics.families) add(family, is_alive);
    for (SeriesMetric& series : metrics.series) add(std::move(series));
    std::ranges::move(metrics.exemplars, std::back_inserter(sum_.exemplars));
  }

  MetricSet take() && {
    std::vector<analysis::Exemplar> newest;
    for (const auto& [key, all] : render::exemplars_by_series(sum_)) {
      for (const analysis::Exemplar* each : std::span{all}.last(std::min(all.size(), most_exemplars)))
        newest.push_back(*each);
    }
    sum_.exemplars = std::move(newest);
    return std::move(sum_);
  }

 private:
  void add(const MetricFamily& family, bool is_alive) {
    const auto [place, is_new] = families_.try_emplace(family.name, sum_.families.size());
    if (is_new) sum_.families.push_back({family.name, family.help, family.kind, {}});
    std::vector<MetricFamily::Point>& points = sum_.families[place->second].points;
    for (const MetricFamily::Point& point : family.points) {
      const auto [at, is_first] = points_.try_emplace({place->second, point.labels}, points.size());
      if (is_first) points.push_back({point.labels, 0});
      double& value = points[at->second].value;
      if (family.kind == MetricFamily::Kind::peak) {
        value = std::max(value, point.value);
      } else if (family.is_counter() || is_alive) {
        value += point.value;
      }
    }
  }

  void add(SeriesMetric series) {
    const auto [place, is_new] = series_.try_emplace(*series.key, sum_.series.size());
    if (is_new) return sum_.series.push_back(std::move(series));
    SeriesMetric& all = sum_.series[place->second];
    if (series.latest_time > all.latest_time) {
      all.latest = series.latest;
      all.latest_time = series.latest_time;
    }
    all.nonfinite += series.nonfinite;
    all.moments.merge(series.moments);
    all.sketch.merge(series.sketch);
  }

  MetricSet sum_;
  std::map<std::string, std::size_t> families_;
  std::map<std::pair<std::size_t, Labels>, std::size_t> points_;
  std::unordered_map<core::SeriesKey, std::size_t, core::SeriesKeyHash> series_;
};

// Each worker may have had names of its own, and they must not add up for ever.
void cut_to_size(MetricSet& retired, std::size_t max_series) {
  static std::atomic<bool> has_warned{false};
  if (retired.series.size() > max_series && !has_warned.exchange(true))
    core::warn(
        "workers that have ended had more series than Options::max_series; /metrics forgets the further "
        "ones");
  std::unordered_set<core::SeriesKey, core::SeriesKeyHash> forgotten;
  for (; retired.series.size() > max_series; retired.series.pop_back())
    forgotten.insert(*retired.series.back().key);
  std::erase_if(retired.exemplars,
                [&](const analysis::Exemplar& each) { return forgotten.contains(each.series); });
  constexpr std::size_t fixed_points = 4096;  // of events, and of kinds of anomalies
  for (MetricFamily& family : retired.families)
    family.points.resize(std::min(family.points.size(), max_series + fixed_points));
}

// The totals of all of `others` that have ended. In its turn, it also stores them and removes their files.
MetricSet total_of_ended(const Siblings& siblings, const std::vector<Siblings::Other>& others, bool has_turn,
                         std::size_t max_series) {
  std::vector<Siblings::Id> counted;  // already: whoever retired them died before it had removed them
  Sum sum;
  sum.add(decode(siblings.read_retired(), &counted), false);
  std::vector<Siblings::Id> ended;
  for (const auto& [id, is_alive] : others) {
    if (is_alive) continue;
    ended.push_back(id);
    if (std::ranges::count(counted, id) == 0) sum.add(decode(siblings.read(id)), false);
  }
  MetricSet retired = std::move(sum).take();
  if (!has_turn || ended.empty()) return retired;
  bound_reasons(retired, siblings, true, max_series);
  cut_to_size(retired, max_series);
  try {
    siblings.write_retired(encode(retired, ended));
    for (const Siblings::Id id : ended) siblings.remove(id);
  } catch (const std::system_error&) {  // no room: they keep their own files
  }
  return retired;
}

}  // namespace

MetricSet add_siblings(MetricSet own, const Siblings& siblings, std::size_t max_series) {
  const Siblings::Turn turn = siblings.take_turn();
  const std::vector<Siblings::Other> others = siblings.others();
  Sum sum;
  sum.add(total_of_ended(siblings, others, turn != nullptr, max_series), false);
  for (const auto& [id, is_alive] : others) {
    if (id > siblings.id()) sum.add(std::exchange(own, {}), true);
    if (is_alive) sum.add(decode(siblings.read(id)), true);
  }
  sum.add(std::move(own), true);
  MetricSet all = std::move(sum).take();
  bound_reasons(all, siblings, turn != nullptr, max_series);
  return all;
}

void keep_labels_of(MetricSet& own, const Siblings& siblings, std::size_t max_series) {
  const Siblings::Turn turn = siblings.take_turn();
  bound_reasons(own, siblings, turn != nullptr, max_series);
}

void retire_the_ended(const Siblings& siblings, std::size_t max_series) {
  const Siblings::Turn turn = siblings.take_turn();
  const std::vector<Siblings::Other> others = siblings.others();
  if (turn && !std::ranges::all_of(others, &Siblings::Other::is_alive))
    total_of_ended(siblings, others, true, max_series);
}

}  // namespace ringtap::sinks
