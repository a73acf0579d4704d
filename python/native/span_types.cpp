// ringtap.Span and its subclasses, and the functions that make spans. They use Python's C API directly: a
// request makes one object and calls two methods, and nanobind would double the cost of that.

#include <array>
#include <map>

#include "sending.hpp"
#include "span.hpp"

namespace ringtap::python {
namespace {

// An object is Python's header, a Span or one of its subclasses, and then the Span's values.
template <class S>
S& span_in(PyObject* self) noexcept {
  static_assert(alignof(S) <= alignof(PyObject));
  return *reinterpret_cast<S*>(self + 1);
}

template <class S, class... Arguments>
S& span_for(void (S::*)(Arguments...), PyObject* self) noexcept {
  return span_in<S>(self);
}

template <class S>
nb::object new_span(PyTypeObject* type, const typename S::Kind& kind) {
  nb::object self = checked(PyType_GenericAlloc(type, 0));
  S* const span = &span_in<S>(self.ptr());
  new (span) S{kind, reinterpret_cast<Span::Value*>(span + 1)};
  return self;
}

int visit_span(PyObject* self, visitproc visit, void* arg) {
  const Span& span = span_in<Span>(self);
  Py_VISIT(Py_TYPE(self));
  for (std::size_t place = 0; place != span.kind().places.size(); ++place) Py_VISIT(span.get(place));
  return 0;
}

int clear_span(PyObject* self) {
  span_in<Span>(self).clear();
  return 0;
}

void free_span(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  clear_span(self);
  span_in<Span>(self).~Span();
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

PyObject* start_span(PyObject* self, PyObject* /*nothing*/) {
  return guarded([&] {
    span_in<Span>(self).start();
    return nb::borrow(self);
  });
}

template <auto method>
PyObject* without_argument(PyObject* self, PyObject* /*nothing*/) {
  return guarded([&] { (span_for(method, self).*method)(); });
}

template <auto method, const char* name>
PyObject* with_argument(PyObject* self, PyObject* const* given, Py_ssize_t positional, PyObject* keywords) {
  return guarded([&] {
    const Py_ssize_t named = keywords != nullptr ? NB_TUPLE_GET_SIZE(keywords) : 0;
    if (positional + named != 1 ||
        (named == 1 && PyUnicode_CompareWithASCIIString(NB_TUPLE_GET_ITEM(keywords, 0), name) != 0))
      throw nb::type_error((std::string{"the one argument is "} + name).c_str());
    (span_for(method, self).*method)(given[0]);
  });
}

PyObject* exit_span(PyObject* self, PyObject* const* given, Py_ssize_t count) {
  return guarded([&] {
    if (count != 3) throw nb::type_error("the arguments are an exception's type, itself and its traceback");
    if (given[0] == Py_None && given[1] == Py_None) return span_in<Span>(self).stop();
    call(hooks.end_span, nb::handle{self}, nb::handle{given[0]}, nb::handle{given[1]});
  });
}

template <class S>
PyObject* fresh_span(PyObject* self, PyObject* /*nothing*/) {
  return guarded([&] {
    const Span& span = span_in<Span>(self);
    nb::object fresh = new_span<S>(Py_TYPE(self), static_cast<const typename S::Kind&>(span.kind()));
    span_in<Span>(fresh.ptr()).copy_fields(span);
    return fresh;
  });
}

PyObject* decorate_with_span(PyObject* self, PyObject* given, PyObject* keywords) {
  return guarded([&] {
    if (NB_TUPLE_GET_SIZE(given) != 1 || (keywords != nullptr && NB_DICT_GET_SIZE(keywords) != 0))
      throw nb::type_error("a span decorates one function");
    return call(hooks.decorate, nb::getattr(self, "_fresh"), nb::handle{NB_TUPLE_GET_ITEM(given, 0)});
  });
}

// A field of the stop.
struct SpanAttribute {
  SpanKind::Place field;
  std::size_t place;
};

PyObject* get_span_attribute(PyObject* self, void* closure) {
  PyObject* const value = span_in<Span>(self).get(static_cast<const SpanAttribute*>(closure)->place);
  return Py_NewRef(value != nullptr ? value : Py_None);
}

int set_span_attribute(PyObject* self, PyObject* value, void* closure) {
  const auto& attribute = *static_cast<const SpanAttribute*>(closure);
  const auto set = [&] {
    span_in<Span>(self).set(attribute.field, attribute.place, value != nullptr ? value : Py_None);
  };
  return nb::steal(guarded(set)).is_valid() ? 0 : -1;
}

template <class Function>
PyMethodDef span_method(const char* name, Function* function, int flags, const char* doc = nullptr) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)), flags, doc};
}

constexpr char reason_keyword[] = "reason";
constexpr char count_keyword[] = "count";

std::vector<PyMethodDef> span_methods() {
  return {
      span_method("start", start_span, METH_NOARGS,
                  "start($self, /)\n--\n\nEmits the start, and returns the span. Raises RuntimeError the "
                  "second time."),
      span_method(
          "stop", without_argument<&Span::stop>, METH_NOARGS,
          "stop($self, /)\n--\n\nEmits the stop, with the duration. Once it has ended, this and fail() "
          "do nothing."),
      span_method(
          "fail", with_argument<&Span::fail, reason_keyword>, METH_FASTCALL | METH_KEYWORDS,
          "fail($self, /, reason)\n--\n\nEmits the failure with str(reason); or the stop, if this kind "
          "of span has no failure."),
      span_method("__enter__", start_span, METH_NOARGS),
      span_method("__exit__", exit_span, METH_FASTCALL),
  };
}

std::vector<PyMethodDef> request_methods() {
  return {
      span_method(
          "first_token", without_argument<&Request::first_token>, METH_NOARGS,
          "first_token($self, /)\n--\n\nGives the stop its `time_to_first_token`. Only the first call "
          "counts."),
      span_method(
          "add_tokens", with_argument<&Request::add_tokens, count_keyword>, METH_FASTCALL | METH_KEYWORDS,
          "add_tokens($self, /, count)\n--\n\nReports `count` more tokens, as they are made. The first "
          "call is also first_token(). The stop's `tokens` is their sum, unless you set it. A count "
          "below 1 does nothing."),
      span_method("cancel", without_argument<&Request::cancel>, METH_NOARGS,
                  "cancel($self, /)\n--\n\nEnds it as cancelled: its client has left, or it is a hedge that "
                  "lost."),
      span_method("_show_progress", without_argument<&Request::show_progress>, METH_NOARGS),
      span_method("_stop_clock", without_argument<&Request::stop_clock>, METH_NOARGS),
  };
}

// The class of S, which is made once. Each SpanKind has a subclass of it, with the fields of its stop as
// attributes.
template <class S>
struct SpanClass {
  static inline nb::handle type;
  static inline const char* name = nullptr;
  static inline const char* doc = nullptr;

  // It is never freed. Only new_span() makes its objects, and `__class__` cannot be set, as that says their
  // size.
  static nb::handle make_type(nb::handle base, PyType_Slot members, std::size_t places) {
    std::array slots{members,
                     PyType_Slot{Py_tp_doc, const_cast<char*>(doc)},
                     PyType_Slot{Py_tp_call, reinterpret_cast<void*>(decorate_with_span)},
                     PyType_Slot{Py_tp_traverse, reinterpret_cast<void*>(visit_span)},
                     PyType_Slot{Py_tp_clear, reinterpret_cast<void*>(clear_span)},
                     PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(free_span)},
                     PyType_Slot{}};
    PyType_Spec spec{name, static_cast<int>(sizeof(PyObject) + sizeof(S) + places * sizeof(Span::Value)), 0,
                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
                         Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                     slots.data()};
    return checked(PyType_FromSpecWithBases(&spec, base.ptr())).release();
  }

  static nb::handle define(const char* own_name, const char* own_doc, std::vector<PyMethodDef> own_methods) {
    static std::vector<PyMethodDef>& methods = *new std::vector<PyMethodDef>{std::move(own_methods)};
    methods.push_back(span_method("_fresh", fresh_span<S>, METH_NOARGS));
    methods.emplace_back();
    name = own_name;
    doc = own_doc;
    return type = make_type(SpanClass<Span>::type, {Py_tp_methods, methods.data()}, 0);
  }
};

// Behind a function such as ringtap.inference.span.
template <class S>
class SpanMaker {
 public:
  // One for each choice of events, which lasts for the life of the process.
  static nb::object function_for(EventKind& start, EventKind& stop, EventKind* failure) {
    static auto* const makers = new std::map<std::array<const EventKind*, 3>, SpanMaker>;
    return makers->try_emplace({&start, &stop, failure}, start, stop, failure).first->second.function_;
  }

  SpanMaker(EventKind& start, EventKind& stop, EventKind* failure) : kind_{start, stop, failure} {
    for (std::size_t field = 0; field != stop.keywords.size(); ++field) {
      PyObject* const keyword = stop.keywords[field];
      if (nb::hasattr(SpanClass<S>::type, keyword)) continue;
      attributes_.at(field) = {{keyword, &stop, field}, kind_.stop.places[field]};
      accessors_.push_back({PyUnicode_AsUTF8AndSize(keyword, nullptr), get_span_attribute, set_span_attribute,
                            nullptr, &attributes_.at(field)});
    }
    accessors_.emplace_back();
    type_ =
        SpanClass<S>::make_type(SpanClass<S>::type, {Py_tp_getset, accessors_.data()}, kind_.places.size());
    const std::string events = std::string{start.schema.name} + " and " + std::string{stop.schema.name};
    function_ = make_function(
        make, "span",
        "span(first=None, /, **fields)\n--\n\nA span of " + events + ". It takes the fields of both.",
        nb::capsule{this});
  }

 private:
  static PyObject* make(PyObject* self, PyObject* const* given, Py_ssize_t positional, PyObject* keywords) {
    return guarded([&] {
      const SpanMaker& maker = *static_cast<const SpanMaker*>(PyCapsule_GetPointer(self, nullptr));
      if (positional > 1) throw nb::type_error("a span takes its fields by name, but for the first");
      nb::object span = new_span<S>(reinterpret_cast<PyTypeObject*>(maker.type_.ptr()), maker.kind_);
      const auto set = [&](std::size_t place, PyObject* value) {
        span_in<S>(span.ptr()).set(maker.kind_.places[place], place, value);
      };
      if (positional != 0) set(0, given[0]);
      for (Py_ssize_t i = 0, count = keywords != nullptr ? NB_TUPLE_GET_SIZE(keywords) : 0; i != count; ++i)
        set(maker.kind_.place_of(NB_TUPLE_GET_ITEM(keywords, i)), given[positional + i]);
      return span;
    });
  }

  typename S::Kind kind_;
  std::array<SpanAttribute, detail::max_fields> attributes_{};
  std::vector<PyGetSetDef> accessors_;
  nb::handle type_;
  nb::object function_;
};

nb::object span_maker(nb::handle type, EventKind& start, EventKind& stop, EventKind* failure) {
  if (type.is(SpanClass<Request>::type)) return SpanMaker<Request>::function_for(start, stop, failure);
  if (type.is(SpanClass<Computation>::type))
    return SpanMaker<Computation>::function_for(start, stop, failure);
  return SpanMaker<Span>::function_for(start, stop, failure);
}

}  // namespace

void bind_spans(nb::module_& module) {
  module.attr("Span") = SpanClass<Span>::define(
      "ringtap.Span",
      "Use it in a `with` block or as a decorator; or start() it, and end it in any thread or task.\n\n"
      "Its attributes are the fields of its stop: `span.tokens = 12`.",
      span_methods());
  module.attr("Request") = SpanClass<Request>::define(
      "ringtap.Request",
      "One request to a model. If its task is cancelled, or its generator is closed, so is the request.",
      request_methods());
  module.attr("Computation") = SpanClass<Computation>::define(
      "ringtap._native.Computation", "Of one regularizer. It fills in `contribution`.", {});
  module.def("span_maker", span_maker, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace ringtap::python
