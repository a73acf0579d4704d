// An event being put together from Python's values, by a schema that is known only at run time.
#pragma once

#include <ringtap/detail/call_site.hpp>

#include "interpreter.hpp"

namespace ringtap::python {

// What detail::EventType is for a struct. It lasts for the life of the process.
struct EventKind {
  explicit EventKind(const Schema& described);

  // Of a known event. Throws std::invalid_argument.
  static EventKind& named(std::string_view name);

  // Raises TypeError.
  std::size_t index_of(PyObject* keyword) const {
    for (std::size_t index = 0; index != keywords.size(); ++index) {
      if (keywords[index] == keyword) return index;
    }
    return index_by_text(keyword);
  }
  std::size_t index_of(const char* keyword) const { return index_by_text(nb::str{keyword}.ptr()); }

  const Schema schema;
  std::vector<PyObject*> keywords;  // interned, as those of a call are
  nb::dict types;                   // each keyword's, by name
  std::size_t fixed_bytes = 0;
  bool fits_one_record = true;
  std::atomic<detail::EventId> id{detail::unregistered_event};

 private:
  std::size_t index_by_text(PyObject* keyword) const;
};

// A number that is still on a device.
struct Promise {
  bool is_settled = false;
  std::optional<double> value{};  // none: it could not be read
};

// The id of a Label's or a Series' name, which is a str. It is interned on first sight.
detail::NameId name_id(FieldType type, PyObject* text);

// The id of a ringtap.Tags, or of a mapping, which is interned. None for any other object. Raises TypeError
// or ValueError for a mapping that cannot be tags.
std::optional<detail::NameId> tags_id(nb::handle tags);

class EventBuilder {
 public:
  // With `event` 0 the event is off, and its fields are only checked.
  EventBuilder(const EventKind& kind, detail::EventId event) noexcept : kind_{&kind}, event_{event} {}

  // None leaves the field unset. Raises TypeError, which names the field.
  void set(std::size_t index, PyObject* value) {
    const FieldType type = kind_->schema.fields[index].type;
    if (type == FieldType::real && PyFloat_CheckExact(value)) {
      put(index, detail::bits_of(float_value(value)));
    } else if (value != Py_None) {
      convert(index, value);
    }
  }

  void put(std::size_t index, std::uint64_t bits) noexcept {
    const std::size_t offset = kind_->schema.fields[index].offset;
    contents_.present = static_cast<std::uint16_t>(contents_.present | 1U << index);
    contents_.slots[offset / 8] |= bits << offset % 8 * 8;
  }

  // For a duration that ends at the stamp. The drain converts it.
  void put_ticks(std::size_t index, std::uint64_t ticks);

  const EventKind& kind() const noexcept { return *kind_; }
  detail::EventId event() const noexcept { return event_; }
  bool has_promises() const noexcept { return !promised_.empty(); }
  bool is_settled() const noexcept;
  std::size_t most_records() const noexcept {
    return kind_->fits_one_record ? 1 : 1 + detail::max_continuations;
  }

  // Into this thread's ring, once it is settled. If one of its numbers was lost, it counts as dropped. It
  // needs no GIL if it has no promises.
  void write() noexcept;

  std::uint64_t stamp = detail::stamp_now;
  std::optional<detail::ExperimentId> experiment;  // in place of the thread's

 private:
  void convert(std::size_t index, PyObject* value);
  bool convert_builtin(std::size_t index, PyObject* value);
  void put_number(std::size_t index, double number) noexcept;
  void put_text(std::size_t index, PyObject* text);
  [[noreturn]] void reject(std::size_t index, PyObject* value, const char* cause) const;

  struct Promised {
    std::size_t index;
    const Promise* promise;
  };

  const EventKind* kind_;
  detail::EventId event_;
  std::uint8_t tick_slots_ = 0;
  bool is_lost_ = false;
  std::vector<Promised> promised_;
  std::vector<nb::object> owners_;  // of its texts and promises
  detail::LongContents contents_;
};

}  // namespace ringtap::python
