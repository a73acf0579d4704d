#include "core/catalogue.hpp"

#include <algorithm>
#include <stdexcept>

#include <boost/container_hash/hash.hpp>

#include <ringtap/emit.hpp>
#include <ringtap/events/self.hpp>

#include "core/text.hpp"

namespace ringtap::core {

std::size_t SeriesKeyHash::operator()(const SeriesKey& key) const noexcept {
  std::size_t hash = boost::hash_range(key.labels.begin(), key.labels.end());
  boost::hash_combine(hash, key.name);
  return hash;
}

std::string display_name(std::string_view name, const Labels& labels) {
  std::string out = printable(name);
  const char* separator = "{";
  for (const auto& [key, value] : labels) {
    out += separator + printable(key) + "=\"" + printable(value) + '"';
    separator = ", ";
  }
  return labels.empty() ? out : out + '}';
}

}  // namespace ringtap::core

namespace ringtap::inline RINGTAP_ABI::detail {
namespace {

template <class... Events>
void add_events(Catalogue& catalogue) {
  (catalogue.add_event(EventType<Events>::schema), ...);
}

std::string within_limit(std::string_view name) { return core::shorten(name, max_name_bytes); }

}  // namespace

template <class Key, std::size_t cap, class Hash>
NameId Catalogue::Table<Key, cap, Hash>::intern(Key key, bool has_room) {
  if (const auto found = ids.find(key); found != ids.end()) return found->second;
  if (!has_room) return core::other_id;
  const auto id = static_cast<NameId>(keys.size());
  const Key*& slot = keys.push_back(nullptr);  // first, so that the map never holds an id without a slot
  slot = &ids.emplace(std::move(key), id).first->first;
  return id;
}

Catalogue::Catalogue() {
  for (const std::string_view reserved : {std::string_view{}, core::other_name}) {
    labels_.intern(std::string{reserved}, true);
    series_.intern({{std::string{reserved}, {}}}, true);
    experiments_.intern(std::string{reserved}, true);
  }
  while (events_.size() != value_event) events_.push_back({});  // ids that no handler sees
  add_events<user::Value, user::Scope, user::Count>(*this);     // this line and the next: the fixed ids
  add_events<self::HandlerFailure, self::AnomalyRaised, self::Recovered>(*this);
  add_events<training::Start, training::Stop, training::Epoch, training::Exception, training::Step,
             training::Checkpoint>(*this);
  add_events<inference::Start, inference::FirstToken, inference::Stop, inference::Exception,
             inference::ModelLoad, inference::ModelHit, inference::ModelEvict, inference::CacheClear>(*this);
  add_events<ensemble::Infer, ensemble::Vote, hedging::Dispatch, hedging::Winner>(*this);
  add_events<harness::StageStart, harness::StageStop, harness::StageError>(*this);
  add_events<tinkex::ForwardBackwardStart, tinkex::ForwardBackwardStop, tinkex::OptimStepStart,
             tinkex::OptimStepStop, tinkex::SampleStart, tinkex::SampleStop, tinkex::SessionStart,
             tinkex::CheckpointSaved>(*this);
  add_events<custom_loss::Start, custom_loss::Stop, custom_loss::Exception>(*this);
  add_events<regularizer::ComputeStart, regularizer::ComputeStop, regularizer::ComputeException>(*this);
  add_events<machine::Process, machine::Gpu>(*this);
  add_events<op::Invoke>(*this);
  add_events<training::Abort, training::Skip, training::Heartbeat>(*this);
  add_events<inference::Tokens>(*this);
  add_events<training::Parts, training::Update, training::Layer, training::Memory, training::Setting>(*this);
  builtin_events_ = events_.size();
}

std::optional<EventId> Catalogue::find_builtin(std::string_view name) const noexcept {
  for (EventId id = value_event; id != builtin_events_; ++id) {
    if (events_[id].name == name) return id;
  }
  return std::nullopt;
}

EventId Catalogue::add_event(const Schema& schema) {
  const auto found = events_by_fingerprint_.find(schema.fingerprint);
  if (found != events_by_fingerprint_.end()) return found->second;
  if (events_.size() == max_event_types) {
    warn_once(warned_of_events_, schema.name,
              "event types than the limit of 4,096; further ones are dropped");
    return refused_event;
  }
  std::vector<FieldSchema>& fields = schema_fields_.emplace_back(schema.begin(), schema.end());
  for (FieldSchema& field : fields) {
    field.name = keep(field.name);
    field.unit = keep(field.unit);
  }
  const auto id = static_cast<EventId>(events_.size());
  events_.push_back({keep(schema.name), fields.data(), fields.size(), schema.level, keep(schema.wording),
                     schema.fingerprint});
  events_by_fingerprint_.emplace(schema.fingerprint, id);
  return id;
}

constexpr std::string_view too_many_names =
    "names than Options::max_names; further ones count as \"(other)\"";

NameId Catalogue::add_label(std::string_view text) {
  const NameId id = labels_.intern(within_limit(text), has_room_for_name());
  if (id == core::other_id && text != core::other_name) warn_once(warned_of_names_, text, too_many_names);
  return id;
}

NameId Catalogue::add_series(std::string_view name, std::span<const LabelText> labels, SeriesRole role) {
  if (name.empty()) throw std::invalid_argument{"ringtap: a series needs a name"};
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument{"ringtap: the series " + core::quote(name) + ' ' + why};
  };
  if (labels.size() > max_series_labels) refuse("has more than 8 labels");
  core::NamedSeries key{{within_limit(name), {}}, role};
  for (const LabelText& label : labels) {
    if (label.key.empty()) refuse("has a label with an empty key");
    if (!key.labels.emplace(within_limit(label.key), within_limit(label.value)).second) {
      refuse("has the label " + core::quote(label.key) + " twice");
    }
  }
  const std::size_t known = series_.size();
  const bool is_reserved =
      labels.empty() && plain_series_ < std::min(limits_.names / 2, core::plain_series_reserved);
  const NameId id = series_.intern(std::move(key), has_room_for_name() || is_reserved);
  if (labels.empty()) plain_series_ += series_.size() - known;
  if (id == core::other_id && name != core::other_name) warn_once(warned_of_names_, name, too_many_names);
  return id;
}

ExperimentId Catalogue::add_experiment(std::string_view name) {
  const NameId id = experiments_.intern(within_limit(name), experiments_.size() < limits_.experiments);
  if (id == core::other_id && name != core::other_name) {
    warn_once(warned_of_experiments_, name,
              "experiments than Options::max_experiments; further ones count as \"(other)\"");
  }
  return static_cast<ExperimentId>(id);
}

NameId Catalogue::add_tags(std::span<const LabelText> pairs) {
  const auto [id, crowded_key] = tags_.add(pairs, limits_.tags);
  if (!crowded_key.empty()) {
    warn_once(warned_of_tags_, crowded_key,
              "distinct tags than are kept; further values count as \"(other)\". What differs for each "
              "request belongs in its request_id");
  }
  return id;
}

void Catalogue::warn_once(bool& warned, std::string_view offender, std::string_view what) {
  if (std::exchange(warned, true)) return;
  warnings_.push_back("with " + core::quote(offender) + " there are more " + std::string{what});
  has_warnings_.store(true, std::memory_order_relaxed);
}

std::vector<std::string> Catalogue::take_warnings() {
  has_warnings_.store(false, std::memory_order_relaxed);
  return std::exchange(warnings_, {});
}

}  // namespace ringtap::inline RINGTAP_ABI::detail
