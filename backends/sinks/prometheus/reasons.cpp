#include "sinks/prometheus/reasons.hpp"

#include <algorithm>
#include <set>
#include <system_error>

#include "sinks/prometheus/encoding.hpp"

namespace ringtap::sinks {
namespace {

// Of each model. It is more than one process has, and few enough to draw.
constexpr std::size_t most_reasons = 32;

Labels with_other_reason(Labels labels) {
  labels["reason"] = render::other_reasons;
  return labels;
}

// It only grows, so a reason that was refused once is always refused.
class LabelledReasons {
 public:
  explicit LabelledReasons(std::size_t most_in_all) : most_in_all_{most_in_all} {}

  bool admit(const Labels& labels) {
    if (admitted_.contains(labels)) return true;
    std::size_t& of_model = by_model_[with_other_reason(labels)];
    if (of_model == most_reasons || admitted_.size() == most_in_all_) return false;
    ++of_model;
    admitted_.insert(labels);
    return true;
  }

  std::size_t size() const noexcept { return admitted_.size(); }

  // They are stored as the points of one family.
  void load(const std::string& bytes) {
    for (const render::MetricFamily& family : decode(bytes).families) {
      for (const render::MetricFamily::Point& point : family.points) admit(point.labels);
    }
  }

  std::string bytes() const {
    render::MetricSet set;
    render::MetricFamily& family = set.families.emplace_back();
    for (const Labels& labels : admitted_) family.points.push_back({labels, 0});
    return encode(set);
  }

 private:
  const std::size_t most_in_all_;
  std::set<Labels> admitted_;
  std::map<Labels, std::size_t> by_model_;
};

}  // namespace

void bound_reasons(render::MetricSet& metrics, const Siblings& siblings, bool has_turn,
                   std::size_t max_series) {
  const auto family =
      std::ranges::find(metrics.families, render::failure_reasons_family, &render::MetricFamily::name);
  if (family == metrics.families.end() || family->points.empty()) return;
  LabelledReasons labelled{max_series};
  labelled.load(siblings.read_reasons());
  const std::size_t known = labelled.size();

  std::map<Labels, double> counts;
  for (const auto& [labels, count] : family->points) {
    const Labels other = with_other_reason(labels);
    counts[labels != other && labelled.admit(labels) ? labels : other] += count;
  }
  family->points.clear();
  for (const auto& [labels, count] : counts) family->points.push_back({labels, count});
  try {
    if (has_turn && labelled.size() != known) siblings.write_reasons(labelled.bytes());
  } catch (const std::system_error&) {  // no room: the next scrape admits them again
  }
}

}  // namespace ringtap::sinks
