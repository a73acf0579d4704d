// From events to series: every measurement of every event is one. It works from schemas alone.
#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <unordered_map>

#include "analysis/series_table.hpp"

namespace ringtap::analysis {

// What an event's series are named after: the name of its Series, or else its own.
std::string_view stem_of(const Event& event) noexcept;

// "event.field". A Series field's name takes the event's place, and then ".value" is implied.
std::string series_name(const Event& event, const FieldSchema& measurement);

// Its event, its experiment, which fields it has and how long it is; but not its thread.
inline std::uint64_t header_of(const core::Record& record) noexcept {
  std::uint64_t header = 0;
  std::memcpy(&header, reinterpret_cast<const char*>(&record) + offsetof(core::Record, event), sizeof header);
  return header << 8U;
}

// Where a field is in the records of its event.
struct FieldPlace {
  std::uint16_t offset = 0;
  std::uint16_t bit = 0;  // in Record::present; 0 if the event has no such field

  bool is_in(const core::Record& record) const noexcept { return (record.present & bit) != 0; }
};

// How one field of an event feeds one series.
struct Feed : FieldPlace {
  FieldType type = FieldType::real;
  const FieldSchema* schema = nullptr;

  // A domain may set the rest.
  std::function<bool(const core::Record&, double& value)> adjust{};  // false: it gives no sample
  FieldPlace size{};          // where the event has this, the value depends on it, and is not watched
  std::string_view suffix{};  // of the series' name
  double resolution = 0;      // as in Declared
  SeriesRole role = SeriesRole::automatic;  // unless the schema has one
  double patience = 0;                      // as in Declared
};

class Router {
 public:
  // Given a feed for each measurement of an event, it may change them, and add derived ones.
  using Derive = void (*)(const Schema& schema, std::vector<Feed>& feeds);

  // `max_series` also bounds how many lookups are remembered.
  Router(const core::Catalogue& catalogue, SeriesTable& table, std::size_t max_series);

  // Before the first event.
  void add_derivation(Derive derive) { derivations_.push_back(derive); }

  // Adds the first event of `records`, and those of the same type that directly follow it before the time
  // `until`. Returns the number of records that they take.
  std::size_t add(std::span<const core::Record> records, std::uint64_t until);

  // How many more events with the header of this one, which has been added, add_columns() can take.
  std::size_t room_for(const core::Record& record) const noexcept;

  // The orders of one of the series of some events.
  struct Orders {
    std::uint64_t first;
    std::uint64_t stride;
  };

  // As add(), a series at a time, for events of one record with a step and a time. Each leaves so many orders
  // free after those of its samples, and the result is the first of those.
  Orders add_columns(std::span<const core::Record> records, std::uint64_t derived) noexcept;

  // Adds how many events it has had of each name.
  void count_events(std::map<std::string, std::uint64_t>& counts) const;

  // From now on, this experiment's events that carry no step belong to this one.
  void set_step(core::ExperimentId experiment, std::int64_t step) {
    if (experiment >= steps_.size()) steps_.resize(experiment + std::size_t{1}, unknown);
    steps_[experiment] = step;
  }
  std::int64_t step_of(core::ExperimentId experiment) const noexcept {
    return experiment < steps_.size() ? steps_[experiment] : unknown;
  }

 private:
  // The series that a measurement last went to, for one value of the event's label.
  struct Shortcut {
    SeriesIndex series = 0;
    std::uint32_t experiment = std::numeric_limits<std::uint32_t>::max();  // at first, no experiment's
  };

  struct Measurement : Feed {
    std::vector<Shortcut> shortcuts{};  // by the label's id; events with several labels have none
  };

  // An event's schema, digested.
  struct Plan {
    std::vector<Measurement> measurements;
    std::vector<FieldPlace> labels;
    FieldPlace step;
    std::uint64_t events = 0;  // so far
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

  void add_one(const core::Record& record, Plan& plan);
  std::size_t add_alike(const core::Record& first, std::span<const core::Record> rest, const Plan& plan,
                        std::uint64_t until) noexcept;
  std::int64_t step_of(const core::Record& record, const Plan& plan) const noexcept;
  Plan& make_plan(core::EventId event);
  SeriesIndex look_up(const core::Record& record, const Plan& plan, Measurement& measurement, double value);
  SeriesIndex resolve(const core::Record& record, const Measurement& measurement,
                      std::optional<double> alarming);

  const core::Catalogue& catalogue_;
  SeriesTable& table_;
  const std::size_t max_sources_;
  std::size_t shortcuts_left_;  // NOLINT(modernize-use-default-member-init): its limit is in the source file
  std::vector<Derive> derivations_;
  std::vector<std::unique_ptr<Plan>> plans_;  // by event
  std::unordered_map<Source, SeriesIndex, SourceHash> sources_;
  std::vector<std::int64_t> steps_;  // by experiment
};

}  // namespace ringtap::analysis
