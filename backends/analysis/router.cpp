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

}  // namespace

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

// Most events have one measurement, and a loop that knows it is half as long.
std::size_t Router::add(std::span<const core::Record> records) {
  const core::EventId event = records.front().event;
  Plan& plan = event < plans_.size() && plans_[event] ? *plans_[event] : make_plan(event);
  return plan.measurements.size() == 1 ? add_run(records, plan, std::span<Measurement, 1>{plan.measurements})
                                       : add_run(records, plan, std::span{plan.measurements});
}

template <class Measurements>
std::size_t Router::add_run(std::span<const core::Record> records, Plan& plan, Measurements measurements) {
  using detail::load;
  const core::EventId event = records.front().event;
  const Field step_field = plan.step;
  const Field label_field = plan.labels.empty() ? Field{} : plan.labels.front();
  const std::span<const std::int64_t> steps{steps_};

  const core::Record* record = records.data();
  for (const core::Record* const end = record + records.size(); record < end && record->event == event;
       ++record) {
    const unsigned present = record->present;
    const core::ExperimentId experiment = record->experiment;
    const std::int64_t step = (present & step_field.bit) != 0 ? load<std::int64_t>(*record, step_field.offset)
                              : experiment < steps.size()     ? steps[experiment]
                                                              : unknown;
    const std::int64_t time = record->time != 0 ? static_cast<std::int64_t>(record->time) : unknown;
    const core::NameId label = label_field.bit != 0 ? load<core::NameId>(*record, label_field.offset) : 0;
    for (Measurement& measurement : measurements) {
      if ((present & measurement.bit) == 0) continue;
      double value = number_in(*record, measurement.offset, measurement.type);
      if (RINGTAP_UNLIKELY(measurement.timing != Timing::none) &&
          !adjust_duration(*record, plan, measurement.timing, value))
        continue;
      const bool is_known =
          label < measurement.shortcuts.size() && measurement.shortcuts[label].experiment == experiment;
      const SeriesIndex series = RINGTAP_LIKELY(is_known) ? measurement.shortcuts[label].series
                                                          : look_up(*record, plan, measurement);
      table_.append(series, value, step, time);
    }
    if (RINGTAP_UNLIKELY(record->continuations != 0)) {
      plan.events -= record->continuations;
      record += record->continuations;
    }
  }
  const auto taken = static_cast<std::size_t>(record - records.data());
  plan.events += taken;
  return taken;
}

void Router::count_events(std::map<std::string, std::uint64_t>& counts) const {
  for (std::size_t event = 0; event != plans_.size(); ++event) {
    if (plans_[event])
      counts[std::string{catalogue_.event(static_cast<core::EventId>(event)).name}] += plans_[event]->events;
  }
}

// Requests differ in size, and a change in their mix is no slowdown. So where the tokens are known, it is
// the time for each that is watched. Any event whose fields have these names is a request.
void Router::plan_request(const Schema& schema, Plan& plan) {
  const auto find = [&](std::string_view name, FieldType type) {
    const auto* found = std::find_if(schema.begin(), schema.end(), [&](const FieldSchema& each) {
      return each.name == name && each.type == type;
    });
    return found != schema.end()
               ? Field{found->offset, static_cast<std::uint16_t>(1U << (found - schema.begin()))}
               : Field{};
  };
  plan.tokens = find("tokens", FieldType::integer);
  plan.first_token = find("time_to_first_token", FieldType::duration);
  plan.cancelled = find("cancelled", FieldType::flag);
  plan.input_tokens = find("input_tokens", FieldType::integer);
  const Field duration = find("duration", FieldType::duration);
  std::optional<Measurement> derived;
  for (Measurement& measurement : plan.measurements) {
    if (measurement.bit == plan.first_token.bit) measurement.size = plan.input_tokens;
    if (measurement.bit != duration.bit || (plan.tokens.bit | plan.cancelled.bit) == 0) continue;
    derived = measurement;
    measurement.timing = Timing::whole;
    measurement.size = plan.tokens;
  }
  if (!derived || plan.tokens.bit == 0) return;
  plan.measurements.emplace_back(*derived).timing = Timing::per_token;
  if (plan.input_tokens.bit != 0) plan.measurements.emplace_back(*derived).timing = Timing::per_input_token;
}

// Returns whether it is a sample: a cancelled request's is none. The first token's time is the prompt's, and
// is left out. A request with no token after that is all prompt.
bool Router::adjust_duration(const core::Record& record, const Plan& plan, Timing timing,
                             double& seconds) noexcept {
  const auto has = [&](Field field) { return (record.present & field.bit) != 0; };
  const auto count = [&](Field field) {
    return has(field) ? number_in(record, field.offset, FieldType::integer) : 0;
  };
  if (has(plan.cancelled) && detail::load<std::uint8_t>(record, plan.cancelled.offset) != 0) return false;
  if (timing == Timing::whole || !has(plan.tokens)) return timing == Timing::whole;

  const double tokens = count(plan.tokens) - (has(plan.first_token) ? 1 : 0);
  if (tokens <= 0 && count(plan.input_tokens) > 0) {
    seconds /= count(plan.input_tokens);
    return timing == Timing::per_input_token;
  }
  if (tokens > 0 && has(plan.first_token))
    seconds = std::max(0.0, seconds - number_in(record, plan.first_token.offset, FieldType::duration));
  seconds /= std::max(tokens, 1.0);
  return timing == Timing::per_token;
}

Router::Plan& Router::make_plan(core::EventId event) {
  auto plan = std::make_unique<Plan>();
  unsigned bit = 1;
  for (const FieldSchema& schema : catalogue_.event(event)) {
    const Field field{schema.offset, static_cast<std::uint16_t>(std::exchange(bit, bit << 1U))};
    if (schema.role == FieldRole::measurement) plan->measurements.push_back({field, schema.type, &schema});
    if (schema.role == FieldRole::label) plan->labels.push_back(field);
    if (schema.role == FieldRole::step) plan->step = field;
  }
  plan_request(catalogue_.event(event), *plan);
  if (event >= plans_.size()) plans_.resize(event + std::size_t{1});
  return *(plans_[event] = std::move(plan));
}

SeriesIndex Router::look_up(const core::Record& record, const Plan& plan, Measurement& measurement) {
  Source source{&measurement, record.experiment, {}};
  for (std::size_t i = 0; i != plan.labels.size(); ++i) {
    source.labels[i] = detail::load<core::NameId>(record, plan.labels[i].offset);
  }
  const auto found = sources_.find(source);
  const SeriesIndex series = found != sources_.end() ? found->second : resolve(record, measurement);
  if (found == sources_.end() && sources_.size() < max_sources_) sources_.emplace(source, series);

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

// A series is `event.field`. A Series field's name takes the event's place, and then "value" is implied.
SeriesIndex Router::resolve(const core::Record& record, const Measurement& measurement) {
  const Event event = core::EventAccess::view(record, catalogue_);
  const FieldSchema& schema = *measurement.schema;
  std::string name = std::string{event.name()}.append(".").append(schema.name);
  for (const FieldSchema& field : event.schema()) {
    if (field.type != FieldType::series || field.role != FieldRole::label) continue;
    const std::string& given = catalogue_.series(detail::load<core::NameId>(record, field.offset)).name;
    if (!given.empty()) name = schema.name == "value" ? given : (given + '.').append(schema.name);
  }
  Declared declared{schema.unit, schema.preset};
  if (measurement.timing >= Timing::per_token) {
    name += measurement.timing == Timing::per_token ? "_per_token" : "_per_input_token";
    declared.resolution = 1e-9;  // or the rounding of a simulated, constant speed would be a jump
  } else if ((record.present & measurement.size.bit) != 0 && schema.preset == Preset::automatic) {
    declared.preset = Preset::none;
  }
  return table_.find_or_add({std::move(name), event.labels()}, declared);
}

}  // namespace ringtap::analysis
