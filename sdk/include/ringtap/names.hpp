// Handles for names that are known only at run time: Label, Series and Experiment.
//
// Making one interns its text, which takes a lock and may allocate, so make it once and keep it.
// Handles are valid for the life of the process, with or without a Monitor. Any thread may make, copy and
// use one. Past Options::max_names or max_experiments, new names all become "(other)".
#pragma once

#include <initializer_list>
#include <string_view>

#include <ringtap/detail/producer.hpp>
#include <ringtap/fields.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

/// What a series is. That decides which way is bad, what counts as a fault, and how much one matters:
/// docs/analysis.md has the table. Recordings store it by number, so new values go at the end.
enum class SeriesRole : std::uint8_t {
  automatic,        ///< go by its name
  loss,             ///< what a training minimises: it must fall
  validation_loss,  ///< the same on other data: it must not rise
  auxiliary_loss,   ///< a policy's, an adversary's or a regulariser's: it may rise
  error,            ///< a model's perplexity or error rate: lower is better
  accuracy,         ///< a model's accuracy, F1 or BLEU: higher is better
  reward,           ///< likewise, but noisy, and with no natural zero
  gradient_norm,
  duration,    ///< of work that the program waits for, such as a step or a scope
  latency,     ///< of requests, which overlap
  throughput,  ///< work for each second
  memory,      ///< in use: in bytes, or as a share of its limit
  gauge,       ///< anything else
  higher_is_worse,
  lower_is_worse,
  counter,  ///< or a schedule: it moves by plan, and is not watched
};

namespace detail {

inline constexpr SeriesRole last_role = SeriesRole::counter;
inline constexpr std::size_t max_name_bytes = 1024;  // longer names are cut, and end in "…"
inline constexpr std::size_t max_series_labels = 8;

struct LabelText {
  std::string_view key;
  std::string_view value;
};

RINGTAP_API NameId intern_label(std::string_view text);
RINGTAP_API NameId intern_series(std::string_view name, const LabelText* labels, std::size_t count,
                                 SeriesRole role = SeriesRole::automatic);
RINGTAP_API ExperimentId intern_experiment(std::string_view name);
RINGTAP_API std::string_view label_text(NameId label) noexcept;
RINGTAP_API std::string_view series_name(NameId series) noexcept;

RINGTAP_INLINE std::uint64_t bits_of(double value) noexcept {
  std::uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return bits;
}

// A user::Value, packed by hand because its schema needs Series. events/user.hpp checks the layout.
RINGTAP_INLINE void write_value(NameId series, std::uint64_t stamp, Real value, Int step = {}) noexcept {
  const auto present =
      static_cast<std::uint16_t>(1U | (value.has_value() ? 2U : 0U) | (step.has_value() ? 4U : 0U));
  write(value_event, {present, 0, {bits_of(value.value()), static_cast<std::uint64_t>(step.value()), series}},
        stamp);
}

// A user::Count, likewise.
RINGTAP_INLINE void write_count(NameId series, Real count) noexcept {
  const auto present = static_cast<std::uint16_t>(count.has_value() ? 3U : 1U);
  write(count_event, {present, 0, {bits_of(count.value()), series}}, stamp_now);
}

template <class T>
struct Codec;

}  // namespace detail

/// An interned string: a model's name, a strategy. As an event's field it takes four bytes.
class Label {
 public:
  constexpr Label() noexcept = default;
  /// Interns `text`, cut to 1,024 bytes. Equal texts give equal labels, and an empty one has no value.
  RINGTAP_INLINE explicit Label(std::string_view text)
      : id_{RINGTAP_ENABLED ? detail::intern_label(text) : 0} {}

  constexpr bool has_value() const noexcept { return id_ != 0; }
  /// Lasts for the life of the process. Empty if it has no value, as always under RINGTAP_DISABLE.
  RINGTAP_INLINE std::string_view text() const noexcept {
    return RINGTAP_ENABLED ? detail::label_text(id_) : std::string_view{};
  }

  friend constexpr bool operator==(Label a, Label b) noexcept { return a.id_ == b.id_; }
  friend constexpr bool operator!=(Label a, Label b) noexcept { return a.id_ != b.id_; }

 private:
  friend struct detail::Codec<Label>;
  detail::NameId id_ = 0;
};

/// A series with a name and up to eight labels: the run-time form of RINGTAP_VALUE and RINGTAP_COUNT.
///
///     ringtap::Series depth{"queue_depth", {{"gpu", "0"}}};
///     depth.record(queue.size());
///     ringtap::Series payoff{"payoff", {}, ringtap::SeriesRole::reward};
///
/// A role counts if this Series gives the series its first sample.
/// The constructors throw std::invalid_argument for an empty name, too many labels or a repeated key.
class Series {
 public:
  /// Records nothing.
  constexpr Series() noexcept = default;

  RINGTAP_INLINE explicit Series(std::string_view name, std::initializer_list<detail::LabelText> labels = {},
                                 SeriesRole role = SeriesRole::automatic)
      : id_{RINGTAP_ENABLED ? detail::intern_series(name, labels.begin(), labels.size(), role) : 0} {}

  /// `labels` is any container of string pairs, such as a std::map.
  template <class Pairs, class = typename Pairs::value_type::first_type>
  RINGTAP_INLINE Series(std::string_view name, const Pairs& labels, SeriesRole role = SeriesRole::automatic) {
    detail::LabelText texts[detail::max_series_labels + 1];  // one more, so that too many are noticed
    std::size_t count = 0;
    for (const auto& label : labels) {
      if (count <= detail::max_series_labels) texts[count++] = {label.first, label.second};
    }
    id_ = RINGTAP_ENABLED ? detail::intern_series(name, texts, count, role) : 0;
  }

  /// Adds a number, as RINGTAP_VALUE does and with its guarantees. With no Monitor it does nothing.
  RINGTAP_INLINE void record(Real value, Int step = {}) const noexcept {
    if (RINGTAP_ENABLED && is_on(detail::value_event))
      detail::write_value(id_, detail::stamp_now, value, step);
  }

  /// As RINGTAP_SAMPLE: the same without reading the clock.
  RINGTAP_INLINE void sample(Real value, Int step = {}) const noexcept {
    if (RINGTAP_ENABLED && is_on(detail::value_event))
      detail::write_value(id_, detail::no_stamp, value, step);
  }

  /// As RINGTAP_COUNT: says that something happened `amount` more times.
  RINGTAP_INLINE void count(Real amount) const noexcept {
    if (RINGTAP_ENABLED && is_on(detail::count_event)) detail::write_count(id_, amount);
  }

  constexpr bool has_value() const noexcept { return id_ != 0; }
  /// Without its labels. Lasts for the life of the process, and is empty if it has no value.
  RINGTAP_INLINE std::string_view name() const noexcept {
    return RINGTAP_ENABLED ? detail::series_name(id_) : std::string_view{};
  }

 private:
  friend struct detail::Codec<Series>;

  RINGTAP_INLINE bool is_on(detail::EventId event) const noexcept {
    return detail::gate_of(event) == detail::Gate::open && id_ != 0;
  }

  detail::NameId id_ = 0;
};

/// An interned experiment name, for ExperimentScope.
class Experiment {
 public:
  RINGTAP_INLINE explicit Experiment(std::string_view name)
      : id_{RINGTAP_ENABLED ? detail::intern_experiment(name) : detail::ExperimentId{0}} {}

 private:
  friend class ExperimentScope;
  detail::ExperimentId id_;
};

/// While it lives, this thread's events belong to another experiment than Options::name. Scopes nest.
/// It must end on the thread that made it.
class ExperimentScope {
 public:
  RINGTAP_INLINE explicit ExperimentScope(Experiment experiment) noexcept {
    if (RINGTAP_ENABLED) {
      outer_ = detail::current_experiment();
      detail::set_experiment(experiment.id_);
    }
  }
  /// Interns the name each time: in a hot loop, keep an Experiment.
  RINGTAP_INLINE explicit ExperimentScope(std::string_view name) : ExperimentScope{Experiment{name}} {}

  RINGTAP_INLINE ~ExperimentScope() {
    if (RINGTAP_ENABLED) detail::set_experiment(outer_);
  }

  ExperimentScope(const ExperimentScope&) = delete;
  ExperimentScope& operator=(const ExperimentScope&) = delete;

 private:
  detail::ExperimentId outer_ = 0;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
