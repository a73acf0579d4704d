// What BasicSpan is in C++, for events that are known only at run time. span_types.cpp gives it to Python.
#pragma once

#include "event_builder.hpp"

namespace ringtap::python {

// A span's events, and where it keeps each of their fields. It lasts for the life of the process.
struct SpanKind {
  static constexpr std::size_t none = SIZE_MAX;

  // One of its events.
  struct Part {
    EventKind* event = nullptr;
    std::vector<std::size_t> places;  // by field; none where the user cannot give it
    std::size_t id = none;            // the field `span`
    std::size_t duration = none;
  };

  // A field of the start, or else of the stop.
  struct Place {
    PyObject* keyword;
    const EventKind* event;
    std::size_t field;
  };

  // Throws std::invalid_argument unless all have the integer `span`, and the last two a `duration`.
  SpanKind(EventKind& start_event, EventKind& stop_event, EventKind* failure_event);

  // Raises TypeError.
  std::size_t place_of(PyObject* keyword) const;

  std::vector<Place> places;
  Part start;
  Part stop;
  Part failure;                   // the stop again, if it has no event of its own
  std::size_t told_field = none;  // of the failure: its first text, or else the stop's `failed`
  bool has_failure_event;

 protected:
  Part part_for(EventKind& event) const;
};

// It keeps its fields as Python's objects, so a tensor is read when its event is emitted. Its owner calls
// clear(): that may run Python code, which a destructor must not (see park_if_finalizing).
class Span {
 public:
  using Kind = SpanKind;

  // One for each place. Zeroed memory is one that is not set.
  struct Value {
    PyObject* object;     // owned
    detail::NameId name;  // unless 0, its id in a field of `type`: a label or tags are looked up only once
    FieldType type;
  };

  Span(const Kind& kind, Value* values) noexcept : kind_{&kind}, values_{values} {}
  virtual ~Span() = default;
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

  const SpanKind& kind() const noexcept { return *kind_; }

  // Null if it is not set.
  PyObject* get(std::size_t place) const noexcept {
    return place != SpanKind::none ? values_[place].object : nullptr;
  }

  // None unsets it. Raises TypeError unless it fits that field of the event.
  void set(const SpanKind::Place& field, std::size_t place, PyObject* value);
  void copy_fields(const Span& other);
  void clear();

  // Raises RuntimeError the second time. One whose start is switched off emits nothing.
  void start();

  // Once it has ended, these do nothing.
  virtual void stop() { end(kind_->stop, {}, {}); }
  virtual void fail(nb::handle reason);

 protected:
  // In place of the user's field.
  struct Given {
    std::size_t field = SpanKind::none;
    PyObject* value = nullptr;
  };

  // A time within the span, for a field that the user has not set.
  struct Lap {
    std::size_t field = SpanKind::none;
    std::uint64_t ticks = 0;
  };

  void store(std::size_t place, PyObject* value, detail::NameId name = 0, FieldType type = {});
  void emit(const SpanKind::Part& part, std::uint64_t now, Given given, std::initializer_list<Lap> laps);
  void emit_admitted(detail::EventId event, const SpanKind::Part& part, std::uint64_t now, Given given,
                     std::initializer_list<Lap> laps);
  void end(const SpanKind::Part& part, Given given, Lap lap);

  // Another thread's counter may be slightly behind.
  std::uint64_t ticks_until(std::uint64_t now) const noexcept { return now > began_ ? now - began_ : 0; }

  bool is_open() const noexcept { return is_open_; }
  bool is_timing() const noexcept { return is_open_ && ended_ == 0; }
  void end_timing() noexcept { ended_ = detail::read_clock(); }

 private:
  const SpanKind* kind_;
  Value* values_;
  std::int64_t id_ = 0;
  std::uint64_t began_ = 0;
  std::uint64_t ended_ = 0;  // set only if that was before its last event
  detail::ExperimentId experiment_ = 0;
  bool is_started_ = false;
  bool is_open_ = false;
};

// As inference::Span.
class Request : public Span {
 public:
  struct Kind : SpanKind {
    using SpanKind::SpanKind;

    Part first_token = part_for(EventKind::named("inference.first_token"));
    Part tokens = part_for(EventKind::named("inference.tokens"));
    std::size_t elapsed_field = first_token.event->index_of("elapsed");
    std::size_t count_field = tokens.event->index_of("count");
    std::size_t first_token_field = stop.event->index_of("time_to_first_token");
    std::size_t cancelled_field = stop.event->index_of("cancelled");
    std::size_t total_place = stop.places[stop.event->index_of("tokens")];
  };

  Request(const Kind& kind, Value* values) noexcept : Span{kind, values} {}

  void first_token();
  void add_tokens(nb::handle count);
  void show_progress();
  void stop_clock() noexcept { end_timing(); }

  void stop() override;
  void cancel();
  void fail(nb::handle reason) override;

 private:
  const Kind& own_kind() const noexcept { return static_cast<const Kind&>(kind()); }
  void fill_in_total();

  Lap first_token_;
  std::uint64_t tokens_ = 0;
};

// As regularizer::Span.
class Computation : public Span {
 public:
  struct Kind : SpanKind {
    using SpanKind::SpanKind;

    std::size_t weight_place = stop.places[stop.event->index_of("weight")];
    std::size_t value_place = stop.places[stop.event->index_of("value")];
    std::size_t contribution_place = stop.places[stop.event->index_of("contribution")];
  };

  Computation(const Kind& kind, Value* values) noexcept : Span{kind, values} {}

  void stop() override;

 private:
  const Kind& own_kind() const noexcept { return static_cast<const Kind&>(kind()); }
};

}  // namespace ringtap::python
