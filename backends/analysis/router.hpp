// From events to series: every measurement of every event is one. It works from schemas alone.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "analysis/series_table.hpp"

namespace ringtap::analysis {

class Router {
 public:
  // `max_series` also bounds how many lookups are remembered.
  Router(const core::Catalogue& catalogue, SeriesTable& table, std::size_t max_series);

  // `record` is followed in memory by its continuations.
  void add(const core::Record& record) {
    Plan& plan = record.event < plans_.size() && plans_[record.event] ? *plans_[record.event]
                                                                      : make_plan(record.event);
    const std::int64_t step = (record.present & plan.step.bit) != 0
                                  ? detail::load<std::int64_t>(record, plan.step.offset)
                              : record.experiment < steps_.size() ? steps_[record.experiment]
                                                                  : unknown;
    const std::int64_t time = record.time != 0 ? static_cast<std::int64_t>(record.time) : unknown;
    const core::NameId label =
        plan.labels.empty() ? 0 : detail::load<core::NameId>(record, plan.labels[0].offset);
    for (Measurement& measurement : plan.measurements) {
      if ((record.present & measurement.bit) == 0) continue;
      const Shortcut* shortcut =
          label < measurement.shortcuts.size() ? &measurement.shortcuts[label] : nullptr;
      const bool hit = shortcut != nullptr && shortcut->experiment == record.experiment;
      table_.append(hit ? shortcut->series : look_up(record, plan, measurement),
                    value_of(record, measurement), step, time);
    }
  }

  // From now on, this experiment's events that carry no step belong to this one.
  void set_step(core::ExperimentId experiment, std::int64_t step) {
    if (experiment >= steps_.size()) steps_.resize(experiment + std::size_t{1}, unknown);
    steps_[experiment] = step;
  }

 private:
  struct Field {
    std::uint16_t offset = 0;
    std::uint16_t bit = 0;  // in Record::present; 0 if the event has no such field
  };

  // The series that a measurement last went to, for one value of the event's label.
  struct Shortcut {
    SeriesIndex series = 0;
    std::uint32_t experiment = std::numeric_limits<std::uint32_t>::max();  // at first, no experiment's
  };

  struct Measurement : Field {
    FieldType type = FieldType::real;
    const FieldSchema* schema = nullptr;
    std::vector<Shortcut> shortcuts{};  // by the label's id; events with several labels have none
  };

  // An event's schema, digested.
  struct Plan {
    std::vector<Measurement> measurements;
    std::vector<Field> labels;
    Field step;
  };

  // All that decides which series a measurement goes to.
  struct Source {
    const Measurement* measurement;
    core::ExperimentId experiment;
    std::array<core::NameId, detail::max_label_fields> labels;

    bool operator==(const Source&) const = default;
  };

  struct SourceHash {
    std::size_t operator()(const Source& source) const noexcept;
  };

  static double value_of(const core::Record& record, const Measurement& measurement) noexcept {
    if (measurement.type == FieldType::real) return detail::load<double>(record, measurement.offset);
    const auto number = static_cast<double>(detail::load<std::int64_t>(record, measurement.offset));
    return measurement.type == FieldType::duration ? number / 1e9 : number;
  }

  Plan& make_plan(core::EventId event);
  SeriesIndex look_up(const core::Record& record, const Plan& plan, Measurement& measurement);
  SeriesIndex resolve(const core::Record& record, const FieldSchema& measurement);

  const core::Catalogue& catalogue_;
  SeriesTable& table_;
  const std::size_t max_sources_;
  std::size_t shortcuts_left_;
  std::vector<std::unique_ptr<Plan>> plans_;  // by event
  std::unordered_map<Source, SeriesIndex, SourceHash> sources_;
  std::vector<std::int64_t> steps_;  // by experiment
};

}  // namespace ringtap::analysis
