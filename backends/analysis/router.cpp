#include "analysis/router.hpp"

#include <algorithm>

#include <boost/container_hash/hash.hpp>

namespace ringtap::analysis {
namespace {

// Both caches are only for speed, and stop growing here: sources past the cap on series still get a
// place in the hash table for a while, and the shortcuts take 8 MiB at most.
constexpr std::size_t sources_per_series = 4;
constexpr std::size_t max_shortcuts = std::size_t{1} << 20U;

// A duration's series is in seconds.
double number_in(const core::Record& record, std::size_t offset, FieldType type) noexcept {
  if (RINGTAP_LIKELY(type == FieldType::real)) return detail::load<double>(record, offset);
  const auto number = static_cast<double>(detail::load<std::int64_t>(record, offset));
  return type == FieldType::duration ? number / 1e9 : number;
}

// Its Series, if it has one.
const core::NamedSeries* series_of(const Event& event) noexcept {
  const core::NamedSeries* series = nullptr;
  for (const FieldSchema& field : event.schema()) {
    if (field.type != FieldType::series || field.role != FieldRole::label) continue;
    const auto id = detail::load<core::NameId>(core::EventAccess::records(event).front(), field.offset);
    if (id != 0) series = &core::EventAccess::catalogue(event).series(id);
  }
  return series;
}

}  // namespace

std::string_view stem_of(const Event& event) noexcept {
  const core::NamedSeries* series = series_of(event);
  return series != nullptr ? series->name : event.name();
}

std::string series_name(const Event& event, const FieldSchema& measurement) {
  const std::string_view stem = stem_of(event);
  if (measurement.name == "value" && stem.data() != event.name().data()) return std::string{stem};
  return std::string{stem}.append(".").append(measurement.name);
}

Router::Router(const core::Catalogue& catalogue, SeriesTable& table, std::size_t max_series)
    : catalogue_{catalogue},
      table_{table},
      max_sources_{sources_per_series * max_series},
      shortcuts_left_{max_shortcuts} {}

std::size_t Router::SourceHash::operator()(const Source& source) const noexcept {
  std::size_t hash = boost::hash_range(source.labels.begin(), source.labels.end());
  boost::hash_combine(hash, source.measurement);
  boost::hash_combine(hash, source.experiment);
  return hash;
}

std::size_t Router::add(std::span<const core::Record> records, std::uint64_t until) {
  const core::EventId event = records.front().event;
  Plan& plan = event < plans_.size() && plans_[event] ? *plans_[event] : make_plan(event);
  std::size_t taken = 0;
  do {
    const core::Record& record = records[taken];
    add_one(record, plan);
    taken += record.continuations + std::size_t{1};
    const bool is_repeated = taken < records.size() && header_of(records[taken]) == header_of(record);
    const std::size_t alike = is_repeated ? add_alike(record, records.subspan(taken), plan, until) : 0;
    taken += alike;
    plan.events += alike + 1;
  } while (taken < records.size() && records[taken].event == event && records[taken].time < until);
  return taken;
}

RINGTAP_INLINE std::int64_t Router::step_of(const core::Record& record, const Plan& plan) const noexcept {
  if ((record.present & plan.step.bit) != 0) return detail::load<std::int64_t>(record, plan.step.offset);
  return step_of(record.experiment);
}

RINGTAP_INLINE void Router::add_one(const core::Record& record, Plan& plan) {
  const std::int64_t step = step_of(record, plan);
  const std::int64_t time = record.time != 0 ? static_cast<std::int64_t>(record.time) : unknown;
  const core::NameId label =
      plan.labels.empty() ? 0 : detail::load<core::NameId>(record, plan.labels[0].offset);
  for (Measurement& measurement : plan.measurements) {
    if ((record.present & measurement.bit) == 0) continue;
    double value = number_in(record, measurement.offset, measurement.type);
    if (RINGTAP_UNLIKELY(measurement.adjust) && !measurement.adjust(record, value)) continue;
    const bool is_known =
        label < measurement.shortcuts.size() && measurement.shortcuts[label].experiment == record.experiment;
    const SeriesIndex series = RINGTAP_LIKELY(is_known) ? measurement.shortcuts[label].series
                                                        : look_up(record, plan, measurement, value);
    table_.append(series, value, step, time);
  }
}

// As add_one(), for the commonest stream: values or scopes, which differ from the `first` only in their
// series and their numbers. It stops at whatever needs more, and returns how many it has added.
[[gnu::noinline]] std::size_t Router::add_alike(const core::Record& first, std::span<const core::Record> rest,
                                                const Plan& plan, std::uint64_t until) noexcept {
  using detail::load;
  if (plan.measurements.size() != 1 || plan.labels.size() != 1 || first.continuations != 0) return 0;
  const Measurement& measurement = plan.measurements[0];
  if ((first.present & measurement.bit) == 0 || measurement.adjust) return 0;

  const std::uint64_t header = header_of(first);
  const std::uint32_t experiment = first.experiment;
  const std::span<const Shortcut> shortcuts{measurement.shortcuts};
  const std::size_t label_offset = plan.labels[0].offset;
  const std::size_t value_offset = measurement.offset;
  // One comparison stops both at `until` and at a time of 0, which is not known.
  const auto is_alike = [&](const core::Record* record) {
    return record != std::to_address(rest.end()) && header_of(*record) == header &&
           record->time - 1 < until - 1;
  };
  const auto label_in = [&](const core::Record& record) { return load<core::NameId>(record, label_offset); };
  const auto is_known = [&](core::NameId label) {
    return label < shortcuts.size() && shortcuts[label].experiment == experiment;
  };
  SeriesTable::Appender appender{table_};
  const auto add_all = [&](FieldType type, auto step_in) {
    const core::Record* record = rest.data();
    const auto try_add = [&](SeriesTable::Column& column) {
      return appender.try_append(column, number_in(*record, value_offset, type), step_in(*record),
                                 static_cast<std::int64_t>(record->time));
    };
    // While the series stays the same, a copy of its column stays in registers: no sample waits for a store.
    if (const core::NameId label = label_in(first); is_known(label)) {
      SeriesTable::Column column = appender.column(shortcuts[label].series);
      while (is_alike(record) && label_in(*record) == label && try_add(column)) ++record;
      appender.column(shortcuts[label].series) = column;
    }
    while (is_alike(record) && is_known(label_in(*record)) &&
           try_add(appender.column(shortcuts[label_in(*record)].series)))
      ++record;
    return static_cast<std::size_t>(record - rest.data());
  };
  if ((first.present & plan.step.bit) == 0)
    return add_all(measurement.type, [step = step_of(first, plan)](const core::Record&) { return step; });
  return add_all(measurement.type, [offset = plan.step.offset](const core::Record& record) {
    return load<std::int64_t>(record, offset);
  });
}

std::size_t Router::room_for(const core::Record& record) const noexcept {
  const Plan& plan = *plans_[record.event];
  if (!plan.labels.empty() || !plan.step.is_in(record) || record.continuations != 0) return 0;
  std::size_t room = SeriesState::max_batch;
  for (const Measurement& each : plan.measurements) {
    if (!each.is_in(record)) continue;
    if (each.adjust || each.shortcuts.empty() || each.shortcuts[0].experiment != record.experiment) return 0;
    room = std::min(room, table_.room(each.shortcuts[0].series));
  }
  return room;
}

Router::Orders Router::add_columns(std::span<const core::Record> records, std::uint64_t derived) noexcept {
  Plan& plan = *plans_[records[0].event];
  const auto is_present = [&](const Measurement& each) { return each.is_in(records[0]); };
  const std::uint64_t stride =
      static_cast<std::uint64_t>(std::ranges::count_if(plan.measurements, is_present)) + derived;
  std::uint64_t first = table_.take_orders(stride * records.size());
  for (const Measurement& each : plan.measurements) {
    if (!is_present(each)) continue;
    const auto sample_at = [records, first, stride, offset = each.offset, type = each.type,
                            step = plan.step.offset](std::size_t i) {
      return Sample{number_in(records[i], offset, type), detail::load<std::int64_t>(records[i], step),
                    static_cast<std::int64_t>(records[i].time), first + i * stride};
    };
    table_.append_column(each.shortcuts[0].series, records.size(), sample_at);
    ++first;
  }
  plan.events += records.size();
  return {first, stride};
}

void Router::count_events(std::map<std::string, std::uint64_t>& counts) const {
  for (std::size_t event = 0; event != plans_.size(); ++event) {
    if (plans_[event])
      counts[std::string{catalogue_.event(static_cast<core::EventId>(event)).name}] += plans_[event]->events;
  }
}

Router::Plan& Router::make_plan(core::EventId event) {
  auto plan = std::make_unique<Plan>();
  std::vector<Feed> feeds;
  unsigned bit = 1;
  for (const FieldSchema& schema : catalogue_.event(event)) {
    const FieldPlace field{schema.offset, static_cast<std::uint16_t>(std::exchange(bit, bit << 1U))};
    if (schema.role == FieldRole::measurement) feeds.push_back({field, schema.type, &schema});
    if (schema.role == FieldRole::label) plan->labels.push_back(field);
    if (schema.role == FieldRole::step) plan->step = field;
  }
  for (const Derive derive : derivations_) derive(catalogue_.event(event), feeds);
  for (Feed& feed : feeds) plan->measurements.push_back({std::move(feed)});
  if (event >= plans_.size()) plans_.resize(event + std::size_t{1});
  return *(plans_[event] = std::move(plan));
}

SeriesIndex Router::look_up(const core::Record& record, const Plan& plan, Measurement& measurement,
                            double value) {
  Source source{&measurement, record.experiment, {}};
  for (std::size_t i = 0; i != plan.labels.size(); ++i) {
    source.labels[i] = detail::load<core::NameId>(record, plan.labels[i].offset);
  }
  const auto found = sources_.find(source);
  SeriesIndex series = found != sources_.end() ? found->second : resolve(record, measurement, {});
  if (table_.needs_own_series(series, value)) series = resolve(record, measurement, value);
  if (found != sources_.end()) {
    found->second = series;
  } else if (sources_.size() < max_sources_) {
    sources_.emplace(source, series);
  }
  if (table_.is_stand_in(series)) return series;  // with no shortcut, each of its values comes by here

  std::vector<Shortcut>& shortcuts = measurement.shortcuts;
  const std::size_t label = source.labels[0];
  const std::size_t growth = label < shortcuts.size() ? 0 : label + 1 - shortcuts.size();
  if (plan.labels.size() <= 1 && growth <= shortcuts_left_) {
    shortcuts.resize(shortcuts.size() + growth);
    shortcuts_left_ -= growth;
    shortcuts[label] = {series, record.experiment};
  }
  return series;
}

SeriesIndex Router::resolve(const core::Record& record, const Measurement& measurement,
                            std::optional<double> alarming) {
  const Event event = core::EventAccess::view(record, catalogue_);
  const FieldSchema& schema = *measurement.schema;
  Declared declared{schema.unit, schema.preset, schema.series_role, measurement.resolution};
  declared.patience = measurement.patience;
  declared.is_increment = record.event == detail::count_event;
  declared.is_scope = measurement.type == FieldType::duration;
  if (const core::NamedSeries* named = series_of(event);
      named != nullptr && named->role != SeriesRole::automatic)
    declared.role = named->role;
  if (declared.role == SeriesRole::automatic) declared.role = measurement.role;
  if (measurement.size.is_in(record) && schema.preset == Preset::automatic) declared.preset = Preset::none;
  core::SeriesKey key{series_name(event, schema).append(measurement.suffix), event.labels()};
  return alarming ? table_.add_for_alarm(std::move(key), declared, *alarming)
                  : table_.find_or_add(std::move(key), declared);
}

}  // namespace ringtap::analysis
