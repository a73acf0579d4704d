// Options from keyword arguments, by the library's table of options.
#include <algorithm>

#include "config/options.hpp"
#include "interpreter.hpp"
#include "monitor/bindings.hpp"

namespace ringtap::python {
namespace {

// As a stub spells it.
template <class T>
constexpr const char* python_type = std::is_enum_v<T>                ? "Literal"
                                    : std::is_same_v<T, bool>        ? "bool"
                                    : std::is_integral_v<T>          ? "int"
                                    : std::is_same_v<T, std::string> ? "str"
                                    : std::is_same_v<T, Labels>      ? "Mapping[str, str]"
                                    : std::ranges::range<T>          ? "Sequence[str]"
                                                                     : "float";
template <class T>
constexpr const char* python_type<std::optional<T>> = python_type<T>;

// No message shows a value that may be a secret.
template <class T>
T as(nb::handle value, const char* wanted) {
  T result{};
  if (nb::try_cast(value, result)) return result;
  const nb::object given = std::is_arithmetic_v<T> ? nb::repr(value) : nb::inst_name(value);
  throw nb::type_error(nb::str("must be {}, not {}").format(wanted, given).c_str());
}

// `parse` sets the member from text, as its variable would.
template <class T, class Parse>
void assign(T& member, nb::handle value, Parse parse) {
  if constexpr (std::is_enum_v<T>) {
    parse(as<std::string>(value, "a str"));
  } else if constexpr (std::is_arithmetic_v<T>) {
    member = as<T>(value, std::is_same_v<T, bool> ? "a bool"
                          : std::is_integral_v<T> ? "an integer in its range"
                                                  : "a number");
  } else if constexpr (std::is_same_v<T, std::string>) {
    member = as<std::filesystem::path>(value, "a str");  // with the file system's encoding
  } else if constexpr (std::is_same_v<T, Labels>) {
    member = as<Labels>(value, "a dict of str");
  } else if constexpr (std::ranges::range<T>) {
    const auto texts = nb::isinstance<nb::str>(value) ? std::vector{as<std::string>(value, "a str")}
                                                      : as<std::vector<std::string>>(value, "a list of str");
    if constexpr (std::is_same_v<T, std::vector<std::string>>) member = texts;
    if constexpr (!std::is_same_v<T, std::vector<std::string>>) std::ranges::for_each(texts, parse);
  } else if constexpr (requires { member.emplace(); }) {
    assign(member.emplace(), value, parse);
  } else {
    constexpr double longest = 1e9;
    const auto seconds = as<double>(value, "a number of seconds");
    if (!(seconds >= 0 && seconds <= longest)) throw std::invalid_argument{"it is out of range"};
    member = std::chrono::ceil<T>(std::chrono::duration<double>{seconds});
  }
}

std::string keyword_of(const config::Option& option) {
  std::string keyword{option.name};
  std::ranges::replace(keyword, '.', '_');
  return keyword;
}

// None leaves an option as it is. Raises TypeError or ValueError, which name the option.
void set_keyword(Options& options, const std::string& keyword, nb::handle value) {
  const auto table = detail::option_table();
  const auto option = std::ranges::find(table, keyword, keyword_of);
  if (option == table.end()) throw nb::type_error(("there is no option " + keyword).c_str());
  const auto parse = [&](std::string_view text) { detail::set_option(options, *option, text); };
  try {
    if (!value.is_none())
      std::visit([&](auto* member) { assign(*member, value, parse); }, option->member(options));
  } catch (const nb::builtin_exception& error) {
    throw nb::type_error((keyword + ' ' + error.what()).c_str());
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{keyword + ": " + error.what()};
  }
}

// By keyword. Each is absolute, as the process or a worker may move; or empty.
nb::dict paths_of(Options& options) {
  nb::dict paths;
  for (const config::Option& option : detail::option_table()) {
    if (!option.traits.is_path) continue;
    const std::string& path = *std::get<std::string*>(option.member(options));
    paths[keyword_of(option).c_str()] =
        checked(PyUnicode_DecodeFSDefault(path.empty() ? "" : std::filesystem::absolute(path).c_str()));
  }
  return paths;
}

nb::dict describe_options() {
  using namespace nb::literals;
  nb::dict rows;
  Options options = Options::defaults();
  for (const config::Option& row : detail::option_table()) {
    const char* type = std::visit([]<class T>(T*) { return python_type<T>; }, row.member(options));
    rows[keyword_of(row).c_str()] = nb::module_::import_("types").attr("SimpleNamespace")(
        "name"_a = row.name, "variable"_a = row.variable, "default"_a = row.fallback, "type"_a = type,
        "meaning"_a = row.meaning, "allowed"_a = detail::allowed_values(row), "unit"_a = row.traits.unit,
        "is_path"_a = row.traits.is_path, "is_parents_own"_a = row.traits.is_parents_own);
  }
  return rows;
}

}  // namespace

void bind_options(nb::module_& module) {
  module.attr("option_table") = describe_options();
  nb::class_<Options>(module, "Options")
      .def("__init__",
           [](Options* self, const nb::dict& keywords) {
             Options options;
             for (const auto& [key, value] : keywords)
               set_keyword(options, nb::cast<std::string>(key), value);
             new (self) Options{std::move(options)};
           })
      .def("keep_to_child", detail::keep_to_child)
      .def("has_output", detail::has_output)
      .def("paths", paths_of);
}

}  // namespace ringtap::python
