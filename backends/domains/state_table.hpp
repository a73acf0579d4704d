// What most handlers keep: a state for each experiment and label, up to a cap, with distributions in it.
#pragma once

#include <cmath>
#include <deque>
#include <unordered_map>

#include "analysis/summary.hpp"
#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "domains/builtin.hpp"

namespace ringtap::domains {

inline double ratio(double amount, double of) noexcept { return of != 0 ? amount / of : 0; }
inline double ratio(std::uint64_t amount, std::uint64_t of) noexcept {
  return ratio(static_cast<double>(amount), static_cast<double>(of));
}

inline double seconds_of(Duration duration) noexcept { return static_cast<double>(duration.value()) / 1e9; }
using core::seconds_of;

inline core::NameId id_of(Label label) noexcept {
  return static_cast<core::NameId>(detail::Codec<Label>::bits(label));
}

inline core::ExperimentId experiment_of(const Event& event) noexcept {
  return core::EventAccess::records(event)[0].experiment;
}

inline std::int64_t nanoseconds_of(const Event& event) noexcept {
  return event.time().time_since_epoch().count();
}

// Event::as() in two steps, for the events that come by the million: to clear its optional and to copy
// out of it is a large part of what their handlers cost.
template <class E>
bool is(const Event& event) noexcept {
  return event.schema().fingerprint == detail::EventType<E>::schema.fingerprint;
}

template <class E>
RINGTAP_INLINE E fields_of(const core::Record& record) noexcept {
  E fields;
  detail::unpack(record, fields);
  return fields;
}

template <class E>
RINGTAP_INLINE E fields_of(const Event& event) noexcept {
  return fields_of<E>(core::EventAccess::records(event)[0]);
}

// Statistics of numbers. It ignores those that are absent or not finite.
class Distribution {
 public:
  void add(Real number) {
    const double value = number.value();
    if (!number.has_value() || !std::isfinite(value)) return;
    moments_.merge({1, value, 0, 0, value, value});
    sketch_.add({&value, 1}, simd::kernels());
  }

  void add_seconds(Duration duration) {
    if (duration.has_value()) add(seconds_of(duration));
  }

  Statistics statistics() const { return analysis::estimate_statistics(moments_, sketch_); }

 private:
  simd::Moments moments_;
  analysis::Sketch sketch_;
};

struct Calls {
  std::uint64_t count = 0;
  std::uint64_t failures = 0;
  Distribution latency;

  void add(Duration duration) {
    ++count;
    latency.add_seconds(duration);
  }

  void add_failure() noexcept {
    ++count;
    ++failures;
  }
  CallSummary summary(std::string experiment, std::string name) const {
    return {std::move(experiment), std::move(name), count, failures, latency.statistics()};
  }
};

template <class State>
class StateTable {
 public:
  // `what` names the labels in a warning, as in "model".
  StateTable(const Context& context, const char* what) noexcept
      : catalogue_{context.catalogue}, cap_{context.max_series}, what_{what} {}

  // Past the cap, the one state of the experiment and the label "(other)".
  State& of(const Event& event, Label label = {}) {
    const std::uint64_t key = key_of(experiment_of(event), id_of(label));
    if (key != last_key_) {
      last_ = &find_or_add(experiment_of(event), id_of(label));
      last_key_ = key;
    }
    return *last_;
  }

  // Calls visit(experiment, label, state), in the order of their first events.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : entries_)
      visit(std::string{catalogue_.experiment(entry.experiment)}, std::string{catalogue_.label(entry.label)},
            entry.state);
  }

 private:
  struct Entry {
    core::ExperimentId experiment;
    core::NameId label;
    State state{};
  };

  static std::uint64_t key_of(std::uint64_t experiment, std::uint64_t label) noexcept {
    return experiment << 32U | label;
  }

  State& find_or_add(core::ExperimentId experiment, core::NameId label) {
    if (const auto found = states_.find(key_of(experiment, label)); found != states_.end())
      return *found->second;
    if (entries_.size() >= cap_) {
      if (const auto found = states_.find(key_of(core::other_id, core::other_id)); found != states_.end())
        return *found->second;
      core::warn("with the " +
                 (what_ + (' ' + core::quote(label != 0 ? catalogue_.label(label)
                                                        : catalogue_.experiment(experiment)))) +
                 " there are more summaries of its kind than Options::max_series; further ones count as "
                 "\"(other)\"");
      label = experiment = core::other_id;
    }
    entries_.push_back({experiment, label});
    return *(states_[key_of(experiment, label)] = &entries_.back().state);
  }

  const core::Catalogue& catalogue_;
  const std::size_t cap_;
  const char* const what_;
  std::deque<Entry> entries_;
  std::unordered_map<std::uint64_t, State*> states_;
  std::uint64_t last_key_ = ~std::uint64_t{0};  // mostly the next event's too
  State* last_ = nullptr;
};

}  // namespace ringtap::domains
