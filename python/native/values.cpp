// value(), sample(), count(), Series and scope(): what the macros and handles are in C++.

#include <algorithm>
#include <array>

#include <ringtap/event.hpp>

#include "sending.hpp"

namespace ringtap::python {
namespace {

// The fields of user::Value, user::Scope and user::Count.
enum : std::uint8_t { series_field, number_field, step_field };

EventKind* value_kind = nullptr;
EventKind* scope_kind = nullptr;
EventKind* count_kind = nullptr;

using Arguments = std::array<PyObject*, 3>;  // by field

Arguments match_arguments(PyObject* const* given, Py_ssize_t positional, PyObject* keywords) {
  constexpr std::array names{"name", "value", "step"};
  constexpr const char* usage = "the arguments are name, value and perhaps step";
  Arguments matched{};
  if (positional > std::ssize(names)) throw nb::type_error(usage);
  std::copy_n(given, positional, matched.begin());
  for (Py_ssize_t i = 0; keywords != nullptr && i != NB_TUPLE_GET_SIZE(keywords); ++i) {
    PyObject* const keyword = NB_TUPLE_GET_ITEM(keywords, i);
    std::size_t index = keyword == value_kind->keywords[step_field] ? step_field : series_field;
    while (index != names.size() && PyUnicode_CompareWithASCIIString(keyword, names[index]) != 0) ++index;
    if (index == names.size() || matched[index] != nullptr)
      throw nb::type_error(
          nb::str("{!r} is unknown or given twice: {}").format(nb::handle{keyword}, usage).c_str());
    matched[index] = given[positional + i];
  }
  if (matched[series_field] == nullptr || matched[number_field] == nullptr) throw nb::type_error(usage);
  return matched;
}

detail::NameId series_named(PyObject* name) {
  if (!PyUnicode_Check(name))
    throw nb::type_error((std::string{"name must be a str, not "} + type_name_of(name)).c_str());
  return name_id(FieldType::series, name);
}

// None is no sample.
void send_value(detail::NameId series, PyObject* value, PyObject* step, std::uint64_t stamp) {
  EventBuilder builder{*value_kind, admit(*value_kind)};
  builder.put(series_field, series);
  builder.set(number_field, value);
  if (step != nullptr) builder.set(step_field, step);
  builder.stamp = stamp;
  if (value != Py_None) send(builder);
}

template <std::uint64_t stamp>
PyObject* value(PyObject* /*self*/, PyObject* const* given, Py_ssize_t positional, PyObject* keywords) {
  return guarded([&] {
    const auto [name, number, step] = positional == 2 && keywords == nullptr
                                          ? Arguments{given[0], given[1]}
                                          : match_arguments(given, positional, keywords);
    send_value(series_named(name), number, step, stamp);
  });
}

// None counts nothing.
void send_count(detail::NameId series, nb::handle amount) {
  EventBuilder builder{*count_kind, admit(*count_kind)};
  builder.put(series_field, series);
  builder.set(number_field, amount.ptr());
  if (!amount.is_none()) send(builder);
}

// With its texts, so that it can be pickled for a worker.
struct NamedSeries {
  NamedSeries(std::string own_name, std::optional<Labels> own_labels, const std::string& own_role)
      : name{std::move(own_name)},
        labels{std::move(own_labels).value_or(Labels{})},
        role{role_named(own_role, "role")} {}

  std::string name;
  Labels labels;
  SeriesRole role;
  detail::NameId id = static_cast<detail::NameId>(detail::Codec<Series>::bits(Series{name, labels, role}));
};

template <std::uint64_t stamp>
void record(const NamedSeries& series, nb::handle number, nb::handle step) {
  send_value(series.id, number.ptr(), step.ptr(), stamp);
}

// One may be kept, and entered again before it is left: by another thread or task, or by recursion. A `with`
// statement enters and leaves from one frame, which tells those entries apart.
class Scope {
 public:
  explicit Scope(detail::NameId series) noexcept : series_{series} {}

  void enter() {
    Start start;
    if (admit(*scope_kind) != 0) {
      start.ticks = detail::start_timing();
      start.place = detail::open_scope(series_, start.ticks);
    }
    if (first_) {
      others_.push_back({PyEval_GetFrame(), start});
    } else {
      first_ = start;
    }
  }

  void exit() {
    const auto [start, place] = take_start();
    if (start == is_off) return;
    detail::close_scope(place, series_, start);
    EventBuilder builder{*scope_kind, admit(*scope_kind)};
    builder.stamp = detail::read_clock();
    builder.put(series_field, series_);
    builder.put_ticks(number_field, builder.stamp - start);
    send(builder);
  }

  std::string_view name() const noexcept { return detail::series_name(series_); }
  Scope fresh() const noexcept { return Scope{series_}; }

 private:
  static constexpr std::uint64_t is_off = 0;

  struct Start {
    std::uint64_t ticks = is_off;
    unsigned place = 0;  // among its thread's open scopes
  };

  struct Entry {
    const void* frame;
    Start start;
  };

  Start take_start() noexcept {
    if (!others_.empty()) {
      auto own = std::ranges::find(others_.rbegin(), others_.rend(), PyEval_GetFrame(), &Entry::frame);
      if (own == others_.rend() && !first_) own = others_.rbegin();
      if (own != others_.rend()) {
        const Start start = own->start;
        others_.erase(std::next(own).base());
        return start;
      }
    }
    return std::exchange(first_, std::nullopt).value_or(Start{});
  }

  detail::NameId series_;
  std::optional<Start> first_;
  std::vector<Entry> others_;
};

nb::object make_scope(nb::handle name, nb::handle device) {
  const detail::NameId series = series_named(name.ptr());
  nb::object on_device = device.is_none() ? nb::none() : call(hooks.device_scope, name, device);
  return on_device.is_none() ? nb::cast(Scope{series}) : on_device;
}

}  // namespace

void bind_values(nb::module_& module) {
  using namespace nb::literals;
  using detail::no_stamp;
  using detail::stamp_now;
  value_kind = &EventKind::named("user.value");
  scope_kind = &EventKind::named("user.scope");
  count_kind = &EventKind::named("user.count");

  module.attr("value") = make_function(value<stamp_now>, "value",
                                       "value(name, value, step=None)\n--\n\nAdds a number, or a tensor's, "
                                       "to the series `name`. None adds none.",
                                       module);
  module.attr("sample") =
      make_function(value<no_stamp>, "sample",
                    "sample(name, value, step=None)\n--\n\nAs value(), without reading the clock.", module);
  module.def(
      "count", [](nb::handle name, nb::handle amount) { send_count(series_named(name.ptr()), amount); },
      "name"_a.none(), "amount"_a.none() = 1,
      "Says that something happened `amount` more times. The amounts are the series `name.count`, and their "
      "sum for each second is watched as `name.rate`.");

  nb::class_<NamedSeries>(module, "Series", "A series with up to eight labels. Make it once, and keep it.")
      .def(nb::init<std::string, std::optional<Labels>, const std::string&>(), "name"_a,
           "labels"_a = nb::none(), "role"_a = "automatic")
      .def("__reduce__",
           [](const NamedSeries& series) {
             return nb::make_tuple(nb::type<NamedSeries>(),
                                   nb::make_tuple(series.name, series.labels, to_string(series.role)));
           })
      .def("record", record<stamp_now>, "value"_a.none(), "step"_a = nb::none(),
           "As value(), for this series.")
      .def("sample", record<no_stamp>, "value"_a.none(), "step"_a = nb::none(),
           "As sample(), for this series.")
      .def(
          "count", [](const NamedSeries& series, nb::handle amount) { send_count(series.id, amount); },
          "amount"_a.none() = 1, "As count(), for this series.");

  nb::class_<Scope>(module, "Scope")
      .def("__enter__", &Scope::enter)
      .def(
          "__exit__", [](Scope& scope, nb::handle, nb::handle, nb::handle) { scope.exit(); },
          nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def("__reduce__",
           [](const Scope& scope) {
             return nb::make_tuple(nb::module_::import_("ringtap._contexts").attr("scope_named"),
                                   nb::make_tuple(to_str(scope.name())));
           })
      .def("_fresh", &Scope::fresh)
      .def("__call__", [](nb::handle_t<Scope> self, const nb::callable& function) {
        return call(hooks.decorate, self.attr("_fresh"), function);
      });
  module.def("scope", make_scope, "name"_a.none(), nb::kw_only(), "device"_a = nb::none(),
             "Times a `with` block or a function, into the series `name.duration`. With a device, it times "
             "the work that is queued there.");
}

}  // namespace ringtap::python
