#include "top/curves.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/presets.hpp"
#include "config/properties.hpp"

namespace ringtap::top {
namespace {

constexpr std::size_t most_stretches = 512;  // of a curve: twice the dots of a wide terminal's
constexpr std::size_t most_curves = 256;
constexpr double mean_memory = 20;  // steps

void join(std::optional<Range>& into, const std::optional<Range>& other) noexcept {
  if (other) into = into ? Range{std::min(into->low, other->low), std::max(into->high, other->high)} : other;
}

std::string name_of(const Properties& process) {
  return std::string{config::text_of(process, config::key::stream)}.append(
      config::text_of(process, config::key::rank));
}

}  // namespace

void Curve::add(const SeriesSample& sample) {
  const bool is_first = !axis_;
  if (is_first) axis_ = sample.step ? Axis::step : sample.time ? Axis::time : Axis::row;
  const double place = axis_ == Axis::row                   ? static_cast<double>(sample.row)
                       : axis_ == Axis::step && sample.step ? static_cast<double>(*sample.step)
                       : axis_ == Axis::time && sample.time
                           ? static_cast<double>(sample.time->time_since_epoch().count())
                           : furthest_;
  if (is_first) origin_ = place;
  furthest_ = place;
  last = sample.value;
  if (!std::isfinite(sample.value)) return;
  for (; place - origin_ >= width_ * most_stretches; width_ *= 2) {
    std::vector<std::optional<Range>> halved((stretches_.size() + 1) / 2);
    for (std::size_t i = 0; i != stretches_.size(); ++i) join(halved[i / 2], stretches_[i]);
    stretches_ = std::move(halved);
  }
  const auto index = static_cast<std::size_t>(std::max(place - origin_, 0.0) / width_);
  if (index >= stretches_.size()) stretches_.resize(index + 1);
  join(stretches_[index], Range{sample.value, sample.value});
}

std::vector<Range> Curve::columns(std::size_t count) const {
  std::vector<std::optional<Range>> joined(std::min(count, stretches_.size()));
  for (std::size_t i = 0; !joined.empty() && i != stretches_.size(); ++i)
    join(joined[i * joined.size() / stretches_.size()], stretches_[i]);
  std::vector<Range> filled;
  for (const std::optional<Range>& each : joined) {
    if (each) filled.push_back(*each);
  }
  return filled;
}

// A file that is read again may number its series anew.
void Curves::open(const Properties& process) {
  process_ = &processes_[name_of(process)];
  if (!process.contains(config::key::id)) process_->targets.clear();
}

void Curves::on_sample(const SeriesSample& sample) {
  std::vector<Target>& targets = process_->targets;
  if (sample.series.index >= targets.size()) targets.resize(sample.series.index + 1);
  Target& target = targets[sample.series.index];
  if (!target.is_known) target = target_of(sample.series);
  if (target.curve != nullptr) target.curve->add(sample);
  if (target.mean != nullptr && std::isfinite(sample.value))
    *target.mean +=
        (sample.value - *target.mean) / std::min(static_cast<double>(sample.row) + 1, mean_memory);
}

auto Curves::target_of(SeriesInfo series) -> Target {
  for (std::size_t part = 0; part != part_names.size(); ++part) {
    if (series.name == std::string{analysis::part_prefix} + part_names.at(part))
      return {nullptr, &process_->times.parts.at(part), true};
  }
  double* const mean = series.name == "training.step_time" ? &process_->times.whole : nullptr;
  series.labels.erase(config::key::rank);
  const auto same = std::ranges::find_if(curves_, [&](const Curve& each) {
    return each.series.name == series.name && each.series.labels == series.labels;
  });
  if (same != curves_.end()) return {&*same, mean, true};
  return {curves_.size() < most_curves ? &curves_.emplace_back(std::move(series)) : nullptr, mean, true};
}

StepTimes Curves::times_of(const Properties& process) const {
  const auto found = processes_.find(name_of(process));
  return found != processes_.end() ? found->second.times : StepTimes{};
}

}  // namespace ringtap::top
