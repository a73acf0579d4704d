// The catalogue gives ids their meaning: event schemas, labels, series, experiments, tags and threads.
//
// It owns all of its text, so it outlives the plugin or the file that a name came from. A process has
// one for its live events, and each file that is analysed gets its own.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <ringtap/event.hpp>

#include "core/origin.hpp"
#include "core/stable_vector.hpp"
#include "core/tag_table.hpp"

namespace ringtap::core {

using detail::EventId;
using detail::ExperimentId;
using detail::NameId;
using detail::Record;

// Like those in record.hpp, these ids are the same in every catalogue.
inline constexpr EventId handler_failure_event = 6;
inline constexpr EventId anomaly_event = 7;
inline constexpr EventId recovery_event = 8;

// What Options::max_names and max_experiments can be raised to.
inline constexpr std::size_t most_names = std::size_t{1} << 21U;
inline constexpr std::size_t most_experiments = 65'000;  // an ExperimentId has 16 bits

// Series with no labels have this much room, or half of a lower limit, even once labels have taken all the
// names. They are the ones that a program's limits and alarms are about.
inline constexpr std::size_t plain_series_reserved = 1024;

struct NameLimits {
  std::size_t names = 65'536;  // labels and series together
  std::size_t experiments = 16'384;
  TagLimits tags{};
};

struct SeriesKey {
  std::string name;
  Labels labels;

  bool operator==(const SeriesKey&) const = default;
};

// A Series. Those that differ only in their role feed the same series.
struct NamedSeries : SeriesKey {
  SeriesRole role = SeriesRole::automatic;

  bool operator==(const NamedSeries&) const = default;
};

struct SeriesKeyHash {
  std::size_t operator()(const SeriesKey& key) const noexcept;
};

// `name{key="value", ...}`, safe to print.
std::string display_name(std::string_view name, const Labels& labels);

}  // namespace ringtap::core

namespace ringtap::inline RINGTAP_ABI::detail {

// Calls that add to it must take turns. Looking up an id that one of them returned needs no lock.
class Catalogue {
 public:
  Catalogue();

  void set_limits(const core::NameLimits& limits) { limits_ = limits; }

  // Equal arguments give equal ids. Past a cap the result is refused_event, or the id of other_name.
  EventId add_event(const Schema& schema);
  NameId add_label(std::string_view text);
  NameId add_series(std::string_view name, std::span<const LabelText> labels = {},
                    SeriesRole role = SeriesRole::automatic);
  ExperimentId add_experiment(std::string_view name);
  // Past a cap, values become other_name: see TagTable. Throws std::invalid_argument for a bad set.
  NameId add_tags(std::span<const LabelText> pairs);

  // Unlike the rest, these may be added to without taking turns.
  core::ThreadTable& threads() noexcept { return threads_; }
  const core::ThreadTable& threads() const noexcept { return threads_; }

  // One past the highest id. Not for use while another thread adds.
  std::size_t event_count() const noexcept { return events_.size(); }
  std::size_t label_count() const noexcept { return labels_.keys.size(); }
  std::size_t series_count() const noexcept { return series_.keys.size(); }
  std::size_t experiment_count() const noexcept { return experiments_.keys.size(); }
  std::size_t tags_count() const noexcept { return tags_.size(); }

  // The event of this name that every catalogue starts with, if there is one.
  std::optional<EventId> find_builtin(std::string_view name) const noexcept;

  // One warning for each cap that was reached since the last call. The flag needs no lock.
  bool has_warnings() const noexcept { return has_warnings_.load(std::memory_order_relaxed); }
  std::vector<std::string> take_warnings();

  const Schema& event(EventId id) const noexcept { return events_[id]; }
  std::string_view label(NameId id) const noexcept { return *labels_.keys[id]; }
  const core::NamedSeries& series(NameId id) const noexcept { return *series_.keys[id]; }
  std::string_view experiment(ExperimentId id) const noexcept { return *experiments_.keys[id]; }
  const Labels& tags(NameId id) const noexcept { return tags_[id].pairs; }
  const core::TagSet& tag_set(NameId id) const noexcept { return tags_[id]; }

 private:
  // Id 0 is the empty key and id 1 is other_name; caps count neither.
  static constexpr std::size_t reserved_ids = 2;

  template <class Key, std::size_t cap, class Hash = std::hash<Key>>
  struct Table {
    std::unordered_map<Key, NameId, Hash> ids;
    core::StableVector<const Key*, cap + reserved_ids, 1024> keys;  // into the map, whose nodes stay put

    std::size_t size() const noexcept { return keys.size() - reserved_ids; }
    NameId intern(Key key, bool has_room);
  };

  bool has_room_for_name() const noexcept { return labels_.size() + series_.size() < limits_.names; }
  void warn_once(bool& warned, std::string_view offender, std::string_view what);
  std::string_view keep(std::string_view text) { return schema_text_.emplace_back(text); }

  core::NameLimits limits_;
  Table<std::string, core::most_names> labels_;
  Table<core::NamedSeries, core::most_names + core::plain_series_reserved, core::SeriesKeyHash> series_;
  std::size_t plain_series_ = 0;
  Table<std::string, core::most_experiments> experiments_;
  core::TagTable tags_;
  core::ThreadTable threads_;

  core::StableVector<Schema, max_event_types, 64> events_;
  std::unordered_map<std::uint64_t, EventId> events_by_fingerprint_;
  std::deque<std::vector<FieldSchema>> schema_fields_;
  std::deque<std::string> schema_text_;
  std::size_t builtin_events_ = 0;

  bool warned_of_names_ = false;
  bool warned_of_experiments_ = false;
  bool warned_of_events_ = false;
  bool warned_of_tags_ = false;
  std::vector<std::string> warnings_;
  std::atomic<bool> has_warnings_{false};
};

// Where an event from a file came from.
struct StoredProcess {
  Properties properties;
  std::array<Record, 1 + max_continuations> scratch;  // for Event::with_own_names()
};

// The library's way into an Event.
struct EventAccess {
  static Event view(const Record& record, const Catalogue& catalogue,
                    StoredProcess* process = nullptr) noexcept {
    return {record, catalogue.event(record.event), catalogue, process};
  }
  static const Catalogue& catalogue(const Event& event) noexcept { return *event.catalogue_; }
  // The labels of the event's Series, which are in none of its fields.
  static Labels series_labels(const Event& event) {
    const auto is_series = [](const FieldSchema& field) { return field.type == FieldType::series; };
    if (std::ranges::none_of(event.schema(), is_series)) return {};
    Labels labels = event.labels();
    if (const auto own = labels.find("experiment"); own != labels.end() && own->second == event.experiment())
      labels.erase(own);
    return labels;
  }
  static std::span<const Record> records(const Event& event) noexcept {
    return {event.record_, event.record_->continuations + std::size_t{1}};
  }
};

}  // namespace ringtap::inline RINGTAP_ABI::detail

namespace ringtap::core {

using detail::Catalogue;
using detail::EventAccess;

}  // namespace ringtap::core
