// Tags from a dict, and ringtap.Tags, which is a dict that has been interned already.
#include <array>

#include "event_builder.hpp"

namespace ringtap::python {
namespace {

// With its texts, so that it can be pickled for a worker.
struct InternedTags {
  detail::NameId id;
  Labels pairs;
};

std::string_view tag_text(nb::handle text, nb::handle key, nb::object& owner) {
  if (!PyUnicode_Check(text.ptr())) {
    const nb::str message = nb::str("the {} of the tag {!r} must be a str, not {}")
                                .format(text.is(key) ? "key" : "value", key, type_name_of(text));
    throw nb::type_error(message.c_str());
  }
  return utf8_of(text, owner);
}

// A tag whose value is None is left out, as a field is.
detail::NameId intern_dict(const nb::dict& tags) {
  constexpr std::size_t room = detail::max_tags + 1;  // one more, so that too many are noticed
  std::array<detail::LabelText, room> texts;
  std::array<nb::object, 2 * room> owners;
  std::size_t count = 0;
  for (const auto& [key, value] : tags) {
    if (value.is_none() || count == room) continue;
    texts[count] = {tag_text(key, key, owners[2 * count]), tag_text(value, key, owners[2 * count + 1])};
    ++count;
  }
  return detail::intern_tags(texts.data(), count);
}

}  // namespace

std::optional<detail::NameId> tags_id(nb::handle tags) {
  if (PyDict_Check(tags.ptr())) return intern_dict(nb::borrow<nb::dict>(tags));
  if (nb::isinstance<InternedTags>(tags)) return nb::inst_ptr<InternedTags>(tags)->id;
  if (!nb::hasattr(tags, "keys")) return std::nullopt;
  return intern_dict(nb::borrow<nb::dict>(call(reinterpret_cast<PyObject*>(&PyDict_Type), tags)));
}

void bind_tags(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<InternedTags>(module, "Tags",
                           "Up to eight tags, interned once. Wherever it can be passed, a dict can too.")
      .def(
          "__init__",
          [](InternedTags* self, Labels pairs) {
            const auto id = static_cast<detail::NameId>(detail::Codec<Tags>::bits(Tags{pairs}));
            new (self) InternedTags{id, std::move(pairs)};
          },
          "pairs"_a)
      .def("__reduce__",
           [](const InternedTags& tags) {
             return nb::make_tuple(nb::type<InternedTags>(), nb::make_tuple(tags.pairs));
           })
      .def("__repr__", [](const InternedTags& tags) { return nb::str("Tags({!r})").format(tags.pairs); });
}

}  // namespace ringtap::python
