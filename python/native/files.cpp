// The library's calls on recordings and files. Each lets the GIL go, and fails with a ValueError.
#include <ringtap/reader.hpp>

#include "columns.hpp"
#include "monitor/bindings.hpp"

namespace ringtap::python {
namespace {

using Path = std::filesystem::path;
using MaybeText = std::optional<std::string>;
using Period = std::tuple<MaybeText, MaybeText, std::optional<double>>;  // since, until and last

struct Interrupted : std::exception {};  // a signal's handler has raised, and its error is set

// To take the GIL can cost the 5 ms of another thread's turn, so it is done rarely.
void check_signals(const ReadProgress& /*progress*/) {
  thread_local std::chrono::steady_clock::time_point due;
  if (std::chrono::steady_clock::now() < due) return;
  WithoutGil::acquire();
  const bool has_raised = park_if_finalizing(PyErr_CheckSignals) != 0;
  WithoutGil::release();
  if (has_raised) throw Interrupted{};
  due = std::chrono::steady_clock::now() + std::chrono::milliseconds{50};
}

template <class Work>
auto in_library(Work work) try {
  const WithoutGil released;
  return work();
} catch (const Interrupted&) {
  throw nb::python_error{};
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  const nb::object cause = to_str(error.what()).attr("removeprefix")("ringtap: ");
  PyErr_SetObject(PyExc_ValueError, cause.ptr());
  throw nb::python_error{};
}

std::optional<char> decimal_mark(const MaybeText& text) {
  if (text && text != "." && text != ",") throw std::invalid_argument{"decimal is '.' or ','"};
  return text ? std::optional{text->front()} : std::nullopt;
}

// For AnalyzeOptions or ReadOptions.
void set_period(auto& options, const Period& period) {
  const auto& [since, until, last] = period;
  if (since) options.since = detail::time_from(*since);
  if (until) options.until = detail::time_from(*until);
  if (last && !(*last >= 0)) throw std::invalid_argument{"last is a number of seconds, 0 or more"};
  if (last) options.last = from_seconds(*last);
}

std::string analyze_path(const Path& path, const Options& given, bool has_window, const Period& period,
                         const MaybeText& decimal) {
  return in_library([&] {
    AnalyzeOptions own{given.rules, given.limits, {}, given.operator_table, decimal_mark(decimal)};
    if (has_window) own.window = given.window;
    own.progress = check_signals;
    set_period(own, period);
    return detail::to_whole_json(analyze(path, own));
  });
}

EventReader open_reader(const Path& path, const EventPatterns& names, const Period& period,
                        const MaybeText& decimal) {
  return in_library([&] {
    ReadOptions filter{.names = names, .decimal_mark = decimal_mark(decimal), .progress = check_signals};
    set_period(filter, period);
    return read(path, filter);
  });
}

// The arguments of the next few Events; none at the end.
nb::list take_events(EventReader& reader) {
  std::vector<EventCopy> events;
  in_library([&] {
    for (const Event* event = nullptr; events.size() != 1024 && (event = reader.next()) != nullptr;)
      events.emplace_back(*event);
  });
  nb::list all;
  for (const EventCopy& event : events) all.append(event.arguments());
  return all;
}

nb::tuple take_columns(EventReader& reader) {
  Columns columns;
  in_library([&] {
    for (const Event& event : reader) columns.add(event);
  });
  return columns.release();
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<EventReader>(module, "EventReader")
      .def("take_events", take_events)
      .def("take_columns", take_columns)
      .def("notes", &EventReader::notes);
  module.def("read", open_reader);
  module.def("analyze", analyze_path);
  nb::class_<Follower>(module, "Follower")
      .def("__init__",
           [](Follower* self, const Path& path, const Options& given) {
             in_library([&] {
               new (self)
                   Follower{path, {.rules = given.rules, .limits = given.limits, .progress = check_signals}};
             });
           })
      .def("poll",
           [](Follower& follower) {
             std::vector<std::string> news;
             for (const Anomaly& each : in_library([&] { return follower.poll(); }))
               news.push_back(to_json(each));
             return news;
           })
      .def("is_over", &Follower::is_over);
  module.def("compare", [](const std::vector<Path>& paths) {
    return in_library([&] {
      return detail::compare({paths.begin(), paths.end()}, {.progress = check_signals});
    });
  });
  module.def("recover", [](const Path& directory, const Path& shm_directory) {
    return in_library([&] { return detail::recover(directory, shm_directory); });
  });
  module.def("profile", [](const Path& directory, const Path& table) {
    return in_library([&] { return detail::write_profile(directory, table); });
  });
  module.def(
      "predict", [](const Path& workload, const Path& device, const Path& table, const MaybeText& mark) {
        return in_library([&] { return detail::predict(workload, device, table, decimal_mark(mark)); });
      });
}

}  // namespace ringtap::python
