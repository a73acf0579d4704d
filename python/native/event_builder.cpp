#include "event_builder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <ringtap/event.hpp>

#include "core/schema_words.hpp"
#include "host_tensors.hpp"
#include "sending.hpp"

namespace ringtap::python {
namespace {

constexpr Py_ssize_t most_cached_names = 65'536;

// By FieldType.
constexpr std::array wanted{"an integer", "a number", "a number of seconds or a timedelta", "a bool", "a str",
                            "a str",      "a str",    "a dict of str, or a ringtap.Tags"};

// As in `async_`.
PyObject* keyword_for(std::string_view name) {
  nb::object text = to_str(name);
  if (nb::cast<bool>(nb::module_::import_("keyword").attr("iskeyword")(text))) text = text + nb::str("_");
  PyObject* interned = text.release().ptr();
  PyUnicode_InternInPlace(&interned);
  return interned;
}

}  // namespace

EventKind::EventKind(const Schema& described) : schema{described} {
  for (const FieldSchema& field : schema) {
    keywords.push_back(keyword_for(field.name));
    types[nb::handle{keywords.back()}] = core::type_names.at(static_cast<std::size_t>(field.type));
    fixed_bytes += detail::width_of(field.type);
    fits_one_record &= field.type != FieldType::text && fixed_bytes <= detail::record_payload_bytes;
  }
}

EventKind& EventKind::named(std::string_view name) {
  const std::vector<Schema> known = known_events();
  const auto found = std::ranges::find(known, name, &Schema::name);
  if (found == known.end()) throw std::invalid_argument{"there is no event " + std::string{name}};
  static auto* const kinds = new std::map<std::uint64_t, EventKind>;
  return kinds->try_emplace(found->fingerprint, *found).first->second;
}

std::size_t EventKind::index_by_text(PyObject* keyword) const {
  for (std::size_t index = 0; index != keywords.size(); ++index) {
    if (nb::handle{keyword}.equal(nb::handle{keywords[index]})) return index;
  }
  const nb::str message = nb::str("{} has no field {!r}; it has {}")
                              .format(to_str(schema.name), nb::handle{keyword},
                                      keywords.empty() ? nb::str("none") : nb::str(", ").attr("join")(types));
  throw nb::type_error(message.c_str());
}

detail::NameId name_id(FieldType type, PyObject* text) {
  static PyObject* const labels = PyDict_New();
  static PyObject* const series = PyDict_New();
  PyObject* const cache = type == FieldType::label ? labels : series;
  if (PyObject* const known = PyDict_GetItemWithError(cache, text))
    return static_cast<detail::NameId>(PyLong_AsLong(known));
  if (PyErr_Occurred() != nullptr) throw nb::python_error{};

  const nb::bytes bytes = encoded(text);
  const std::string_view name{bytes.c_str(), bytes.size()};
  const detail::NameId id =
      type == FieldType::label ? detail::intern_label(name) : detail::intern_series(name, nullptr, 0);
  if (NB_DICT_GET_SIZE(cache) < most_cached_names && name.size() <= detail::max_name_bytes)
    nb::handle{cache}[nb::handle{text}] = id;
  return id;
}

void EventBuilder::convert(std::size_t index, PyObject* value) {
  if (convert_builtin(index, value)) return;
  const FieldType type = kind_->schema.fields[index].type;
  if (type > FieldType::flag || PyUnicode_Check(value)) reject(index, value, "");

  nb::object read = read_host_tensor(value, type);
  if (!read.is_valid() && nb::isinstance<Promise>(value)) read = nb::borrow(value);
  if (!read.is_valid()) {
    const bool is_wanted = event_ != 0 && !is_lost_ && can_hold();
    try {
      const nb::object type_name = kind_->types[nb::handle{kind_->keywords[index]}];
      read = call(hooks.read_number, nb::handle{value}, type_name, nb::bool_{is_wanted});
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      reject(index, value, nb::str(error.value()).c_str());
    }
  }
  if (read.is_none()) {
    is_lost_ = true;
  } else if (!convert_builtin(index, read.ptr())) {
    if (!nb::isinstance<Promise>(read)) reject(index, value, "");
    promised_.push_back({index, nb::inst_ptr<Promise>(read)});
    owners_.push_back(std::move(read));
  }
}

bool EventBuilder::convert_builtin(std::size_t index, PyObject* value) {
  const FieldType type = kind_->schema.fields[index].type;
  switch (type) {
    case FieldType::integer: {
      if (!PyLong_Check(value)) return false;
      int overflow = 0;
      const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
      if (overflow != 0) reject(index, value, "it does not fit 64 bits");
      put(index, static_cast<std::uint64_t>(number));
      return true;
    }
    case FieldType::real:
    case FieldType::duration: {
      if (!PyFloat_Check(value) && !PyLong_Check(value)) return false;
      const double number = PyLong_Check(value) ? PyLong_AsDouble(value) : float_value(value);
      if (number == -1 && PyErr_Occurred() != nullptr) {
        PyErr_Clear();
        reject(index, value, "it does not fit a float");
      }
      put_number(index, number);
      return true;
    }
    case FieldType::flag:
      if (!PyBool_Check(value)) return false;
      put(index, value == Py_True ? 1 : 0);
      return true;
    case FieldType::text:
    case FieldType::label:
    case FieldType::series:
      if (!PyUnicode_Check(value)) return false;
      type == FieldType::text ? put_text(index, value) : put(index, name_id(type, value));
      return true;
    case FieldType::tags: {
      const std::optional<detail::NameId> tags = tags_id(value);
      if (tags.value_or(0) != 0) put(index, *tags);
      return tags.has_value();
    }
  }
  return false;
}

// A duration cannot be NaN, and must not become 0 for it.
void EventBuilder::put_number(std::size_t index, double number) noexcept {
  const FieldType type = kind_->schema.fields[index].type;
  if (type == FieldType::real) return put(index, detail::bits_of(number));
  if (std::isnan(number)) return;
  constexpr double largest_integer = 0x1.fffffffffffffp62;
  put(index, static_cast<std::uint64_t>(
                 type == FieldType::duration
                     ? from_seconds(number).count()
                     : static_cast<std::int64_t>(std::clamp(number, -largest_integer, largest_integer))));
}

void EventBuilder::put_text(std::size_t index, PyObject* text) {
  if (event_ == 0) return;
  constexpr std::size_t longest =
      2 * detail::max_payload_bytes;  // the rest would be cut, and must not be held
  nb::object owner = nb::borrow(text);
  if (PyUnicode_GetLength(text) > Py_ssize_t{longest}) owner = checked(PyUnicode_Substring(text, 0, longest));
  const std::string_view bytes = utf8_of(owner, owner);
  put(index, 0);
  contents_.texts[contents_.text_count++] = {bytes.data(), std::min(bytes.size(), longest),
                                             kind_->schema.fields[index].offset};
  owners_.push_back(std::move(owner));
}

void EventBuilder::put_ticks(std::size_t index, std::uint64_t ticks) {
  const FieldSchema& field = kind_->schema.fields[index];
  if (field.type != FieldType::duration || field.offset >= detail::record_payload_bytes)
    throw std::invalid_argument{std::string{field.name} + " must be a duration among the first six numbers"};
  put(index, ticks);
  tick_slots_ = static_cast<std::uint8_t>(tick_slots_ | 1U << field.offset / 8);
}

void EventBuilder::reject(std::size_t index, PyObject* value, const char* cause) const {
  const Schema& schema = kind_->schema;
  const FieldSchema& field = schema.fields[index];
  const nb::str message =
      nb::str("{}{} must be {}, not {}{}{}")
          .format(schema.category() == "user" ? nb::str("") : to_str(schema.name) + nb::str(": "),
                  field.type == FieldType::series ? nb::str("name") : nb::borrow(kind_->keywords[index]),
                  wanted.at(static_cast<std::size_t>(field.type)), type_name_of(value),
                  *cause != '\0' ? ": " : "", cause);
  throw nb::type_error(message.c_str());
}

bool EventBuilder::is_settled() const noexcept {
  return std::ranges::all_of(promised_, [](const Promised& each) { return each.promise->is_settled; });
}

void EventBuilder::write() noexcept {
  for (const auto& [index, promise] : promised_) {
    if (promise->value) put_number(index, *promise->value);
    is_lost_ |= !promise->value;
  }
  if (is_lost_) return detail::count_stray_drop();
  const detail::ExperimentId outer = detail::current_experiment();
  detail::set_experiment(experiment.value_or(outer));
  if (kind_->fits_one_record) {
    const std::uint64_t* slots = contents_.slots;
    detail::write(
        event_,
        {contents_.present, tick_slots_, {slots[0], slots[1], slots[2], slots[3], slots[4], slots[5]}},
        stamp);
  } else {
    contents_.fixed_bytes = kind_->fixed_bytes;
    detail::write_long(event_, contents_, stamp, tick_slots_);
  }
  detail::set_experiment(outer);
}

}  // namespace ringtap::python
