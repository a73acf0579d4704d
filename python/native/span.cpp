#include "span.hpp"

#include <algorithm>

#include <ringtap/span.hpp>

#include "sending.hpp"

namespace ringtap::python {
namespace {

template <class Condition>
std::size_t first_field(const EventKind& event, Condition fits) {
  const FieldSchema* const found = std::find_if(event.schema.begin(), event.schema.end(), fits);
  return found != event.schema.end() ? static_cast<std::size_t>(found - event.schema.begin())
                                     : SpanKind::none;
}

std::size_t required_field(const EventKind& event, std::string_view name, FieldType type,
                           const char* wanted) {
  const std::size_t field =
      first_field(event, [&](const FieldSchema& each) { return each.name == name && each.type == type; });
  if (field == SpanKind::none)
    throw std::invalid_argument{std::string{event.schema.name} + " needs " + wanted};
  return field;
}

// Of an interned keyword.
std::size_t find_place(const std::vector<SpanKind::Place>& places, PyObject* keyword) noexcept {
  const auto found = std::ranges::find(places, keyword, &SpanKind::Place::keyword);
  return found != places.end() ? static_cast<std::size_t>(found - places.begin()) : SpanKind::none;
}

}  // namespace

SpanKind::SpanKind(EventKind& start_event, EventKind& stop_event, EventKind* failure_event)
    : has_failure_event{failure_event != nullptr} {
  for (const EventKind* event : {&start_event, &stop_event}) {
    for (std::size_t field = 0; field != event->keywords.size(); ++field) {
      if (find_place(places, event->keywords[field]) == none)
        places.push_back({event->keywords[field], event, field});
    }
  }
  const auto last_part = [&](EventKind& event) {
    Part part = part_for(event);
    part.duration = required_field(event, "duration", FieldType::duration, "the field duration");
    return part;
  };
  start = part_for(start_event);
  stop = last_part(stop_event);
  failure = failure_event != nullptr ? last_part(*failure_event) : stop;
  told_field = first_field(*failure.event, [&](const FieldSchema& each) {
    return has_failure_event ? each.type == FieldType::text : each.name == "failed";
  });
}

SpanKind::Part SpanKind::part_for(EventKind& event) const {
  Part part{&event, {}, required_field(event, "span", FieldType::integer, "the integer field span")};
  part.places.reserve(event.keywords.size());
  for (PyObject* const keyword : event.keywords) part.places.push_back(find_place(places, keyword));
  return part;
}

std::size_t SpanKind::place_of(PyObject* keyword) const {
  if (const std::size_t place = find_place(places, keyword); place != none) return place;
  const bool is_of_start = start.event->types.contains(nb::handle{keyword});
  const Part& part = is_of_start ? start : stop;
  return part.places[part.event->index_of(keyword)];
}

void Span::set(const SpanKind::Place& field, std::size_t place, PyObject* value) {
  if (value == Py_None) return store(place, nullptr);
  const FieldType type = field.event->schema.fields[field.field].type;
  detail::NameId name = 0;
  if (type == FieldType::label && PyUnicode_Check(value)) name = name_id(type, value);
  if (type == FieldType::tags) name = tags_id(value).value_or(0);
  if (name == 0) EventBuilder{*field.event, 0}.set(field.field, value);
  store(place, value, name, type);
}

void Span::store(std::size_t place, PyObject* value, detail::NameId name, FieldType type) {
  Py_XINCREF(value);
  const Value old = std::exchange(values_[place], {value, name, type});
  Py_XDECREF(old.object);
}

// Without their ids, as a dict of tags may have changed since.
void Span::copy_fields(const Span& other) {
  for (std::size_t place = 0; place != kind_->places.size(); ++place) store(place, other.get(place));
}

void Span::clear() {
  for (std::size_t place = 0, count = kind_->places.size(); place != count; ++place) {
    if (get(place) != nullptr) store(place, nullptr);
  }
}

void Span::start() {
  if (is_started_) {
    PyErr_SetString(PyExc_RuntimeError, "a span can be started once: make a new one each time");
    throw nb::python_error{};
  }
  if (const detail::EventId event = admit(*kind_->start.event); event != 0) {
    id_ = detail::next_span_id();
    experiment_ = context_experiment();
    emit_admitted(event, kind_->start, detail::start_timing(), {}, {});
    began_ = detail::read_clock();  // after that emit, which is slow in a process that has just been forked
    is_open_ = true;
  }
  is_started_ = true;
}

void Span::fail(nb::handle reason) {
  if (!is_open_) return;
  const nb::object told = kind_->has_failure_event ? call_api(PyObject_Str, reason) : nb::bool_{true};
  end(kind_->failure, {kind_->told_field, told.ptr()}, {});
}

void Span::end(const SpanKind::Part& part, Given given, Lap lap) {
  if (!std::exchange(is_open_, false)) return;
  const std::uint64_t now = detail::read_clock();
  emit(part, now, given, {{part.duration, ticks_until(ended_ != 0 ? ended_ : now)}, lap});
}

void Span::emit(const SpanKind::Part& part, std::uint64_t now, Given given, std::initializer_list<Lap> laps) {
  emit_admitted(admit(*part.event), part, now, given, laps);
}

void Span::emit_admitted(detail::EventId event, const SpanKind::Part& part, std::uint64_t now, Given given,
                         std::initializer_list<Lap> laps) {
  EventBuilder builder{*part.event, event};
  builder.put(part.id, static_cast<std::uint64_t>(id_));
  for (const Lap& lap : laps) {
    if (lap.field != SpanKind::none && get(part.places[lap.field]) == nullptr)
      builder.put_ticks(lap.field, lap.ticks);
  }
  if (given.field != SpanKind::none) builder.set(given.field, given.value);
  for (std::size_t field = 0, count = part.places.size(); field != count; ++field) {
    if (get(part.places[field]) == nullptr || field == part.id || field == given.field) continue;
    const Value& value = values_[part.places[field]];
    if (value.name != 0 && value.type == part.event->schema.fields[field].type) {
      builder.put(field, value.name);
    } else {
      // With a reference of its own: while a tensor is read, another thread may set the field anew.
      builder.set(field, nb::borrow(value.object).ptr());
    }
  }
  builder.stamp = now;
  builder.experiment = experiment_;
  send(builder);
}

void Request::first_token() {
  if (!is_timing() || first_token_.field != SpanKind::none) return;
  const std::uint64_t now = detail::read_clock();
  first_token_ = {own_kind().first_token_field, ticks_until(now)};
  emit(own_kind().first_token, now, {}, {{own_kind().elapsed_field, first_token_.ticks}});
}

void Request::add_tokens(nb::handle count) {
  const nb::object integer = call_api(PyNumber_Index, count);
  int overflow = 0;  // the emit refuses one that is too large
  const long long number = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (!is_timing() || (number < 1 && overflow < 1)) return;
  first_token();
  emit(own_kind().tokens, detail::read_clock(), {own_kind().count_field, integer.ptr()}, {});
  tokens_ += static_cast<std::uint64_t>(number);
}

void Request::show_progress() {
  if (is_open())
    emit(own_kind().tokens, detail::read_clock(), {own_kind().count_field, nb::int_{0}.ptr()}, {});
}

void Request::fill_in_total() {
  if (is_open() && tokens_ != 0 && get(own_kind().total_place) == nullptr)
    store(own_kind().total_place, nb::int_{tokens_}.ptr());
}

void Request::stop() {
  fill_in_total();
  end(own_kind().stop, {}, first_token_);
}

void Request::cancel() {
  fill_in_total();
  end(own_kind().stop, {own_kind().cancelled_field, Py_True}, first_token_);
}

void Request::fail(nb::handle reason) {
  fill_in_total();
  Span::fail(reason);
}

void Computation::stop() {
  const nb::object weight = nb::borrow(get(own_kind().weight_place));
  const nb::object value = nb::borrow(get(own_kind().value_place));
  if (is_open() && weight.is_valid() && value.is_valid() && get(own_kind().contribution_place) == nullptr)
    store(own_kind().contribution_place, call_api(PyNumber_Multiply, weight, value).ptr());
  Span::stop();
}

}  // namespace ringtap::python
