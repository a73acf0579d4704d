// Events as a Perfetto trace: spans are slices, measurements are counters, and the rest are instants.
// The messages and field numbers are those of Perfetto's protos/perfetto/trace/track_event.
#include "render/printers.hpp"

#include <cmath>
#include <set>

#include <ringtap/events/self.hpp>

#include "analysis/router.hpp"
#include "config/properties.hpp"
#include "core/format.hpp"
#include "render/lanes.hpp"
#include "render/protobuf.hpp"

namespace ringtap::render {
namespace {

namespace packet {
constexpr FieldNumber in_trace = 1, time = 8, sequence = 10, event = 11, descriptor = 60;
}
namespace track {
constexpr FieldNumber uuid = 1, name = 2, process = 3, thread = 4, parent = 5, counter = 8, pid = 1, tid = 2,
                      thread_name = 5, process_name = 6, unit = 6;
}
namespace entry {
constexpr FieldNumber annotations = 4, type = 9, track = 11, name = 23, value = 44;
enum Type : std::uint8_t { begin = 1, end, instant, counter };
}  // namespace entry
namespace annotation {
constexpr FieldNumber name = 10, flag = 2, integer = 4, real = 5, text = 6, entries = 11;
}

constexpr std::size_t most_open_spans = 100'000;  // of a process
constexpr std::size_t most_tracks = 100'000;      // with counters; further measurements stay in instants
constexpr std::size_t most_threads = 10'000;      // that are remembered; others are described again
constexpr std::uint64_t pid_limit = 1U << 22U;    // Linux gives out none from here on

using Track = std::uint64_t;

// What only a span's start says, and its slice is to show.
struct OpenSpan {
  std::string name{};  // empty: its end came first, from another thread
  std::int64_t start = 0;
  std::string request_id{};
  Labels tags{};
};

struct Thread {
  Track track = 0;
  std::string name;
  NestedLane scopes;
};

struct Process {
  Track own = 0;
  std::int32_t pid = 0;
  std::map<std::string, Track> tracks;
  std::map<std::uint32_t, Thread> threads;
  Nesting scopes;                                           // that are on no thread's track
  std::map<std::string, SideBySide, std::less<>> requests;  // by category
  std::map<std::int64_t, OpenSpan> open_spans;
};

std::optional<double> number_of(const FieldValue& value) {
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  const auto* duration = std::get_if<std::chrono::nanoseconds>(&value);
  return duration != nullptr ? std::optional{core::seconds_of(*duration)} : std::nullopt;
}

template <class AnomalyOrRecovery>
std::string incident_name(const AnomalyOrRecovery& event) {
  return std::string{event.kind.value()}.append(": ").append(event.series.value());
}

// "inference small" for an inference.start or .stop of that model.
std::string span_name(const Event& event) {
  if (const auto recovery = event.as<self::Recovered>()) return incident_name(*recovery);
  std::string name{analysis::stem_of(event)};
  for (const std::string_view ending : {".start", "_start", ".stop", "_stop"}) {
    if (event.name().ends_with(ending) && name == event.name()) name.resize(name.size() - ending.size());
  }
  for (const auto& [key, value] : event.labels()) name.append(" ").append(value);
  return name;
}

OpenSpan opened_by(const Event& start, std::int64_t time) {
  const FieldValue id = start.field("request_id");
  const auto* text = std::get_if<std::string_view>(&id);
  return {span_name(start), time, text != nullptr ? std::string{*text} : "", start.tags()};
}

void annotate(Message& message, FieldNumber field, std::string_view name, std::string_view text) {
  Message note{message, field};
  add_text(note, annotation::name, name);
  add_text(note, annotation::text, text);
}

void annotate(Message& message, std::string_view name, const Labels& tags) {
  if (tags.empty()) return;
  Message note{message, entry::annotations};
  add_text(note, annotation::name, name);
  for (const auto& [key, value] : tags) annotate(note, annotation::entries, key, value);
}

void annotate(Message& message, const OpenSpan& span) {
  if (!span.request_id.empty()) annotate(message, entry::annotations, "request_id", span.request_id);
  annotate(message, "tags", span.tags);
}

void annotate(Message& message, const Event& event) {
  for (const FieldSchema& field : event.schema()) {
    const FieldValue value = event.field(field.name);
    if (std::holds_alternative<std::monostate>(value)) continue;
    if (field.type == FieldType::tags) {
      annotate(message, field.name, event.tags());
      continue;
    }
    Message note{message, entry::annotations};
    add_text(note, annotation::name, field.name);
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      add_text(note, annotation::text, *text);
    } else if (const auto* flag = std::get_if<bool>(&value)) {
      note.add_bool(annotation::flag, *flag);
    } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      note.add_int64(annotation::integer, *integer);
    } else {
      note.add_double(annotation::real, number_of(value).value_or(0));
    }
  }
}

class PerfettoPrinter final : public Printer {
 public:
  explicit PerfettoPrinter(std::ostream& out) noexcept : out_{out} {}

  void print(const Event& event) override {
    Process& process = process_of(event.process());
    const std::int64_t time = std::max<std::int64_t>(event.time().time_since_epoch().count(), 0);
    const bool is_counted = add_counters(event, time, process);
    const FieldValue duration = event.field("duration");
    if (const auto* length = std::get_if<std::chrono::nanoseconds>(&duration)) {
      add_slice(event, {time - std::clamp<std::int64_t>(length->count(), 0, time), time}, process);
    } else if (const auto anomaly = event.as<self::AnomalyRaised>()) {
      add_named(entry::instant, track_of(process, "anomalies"), time, incident_name(*anomaly), event);
    } else if (event.name().ends_with("start") && pair_up(event, opened_by(event, time), process)) {
      return;
    } else if (!is_counted || event.schema().category() != "user") {
      const Thread* thread = thread_of(process, event.thread());
      const Track track = thread != nullptr
                              ? thread->track
                              : track_of(process, std::string{event.schema().category()} + " events");
      add_named(entry::instant, track, time, analysis::stem_of(event), event);
    }
  }

  // What was going on when a process died.
  void finish() override {
    for (auto& [properties, process] : processes_) {
      for (const auto& [id, span] : process.open_spans) {
        if (!span.name.empty())
          add_named(entry::begin, add_track(process, "unfinished"), span.start, span.name, span);
      }
    }
  }

 private:
  template <class Fill>
  void add_packet(Fill fill) {
    bytes_.clear();
    Message trace{bytes_};
    add_message(trace, packet::in_trace, [&](Message& message) {
      message.add_uint32(packet::sequence, 1);
      fill(message);
    });
    out_ << bytes_;
  }

  Process& process_of(const Properties& properties) {
    Process& process = processes_[&properties];
    if (process.own != 0) return process;
    process.own = ++last_track_;
    // Processes in different containers can have one pid. Then the later ones get a number that is no pid.
    const std::uint64_t pid = config::number_of(properties, config::key::pid).value_or(0);
    const bool is_free = pid != 0 && pid < pid_limit && pids_.insert(pid).second;
    process.pid = static_cast<std::int32_t>(is_free ? pid : pid_limit + processes_.size());
    add_packet([&](Message& message) {
      Message descriptor{message, packet::descriptor};
      descriptor.add_uint64(track::uuid, process.own);
      Message described{descriptor, track::process};
      described.add_int32(track::pid, process.pid);
      add_text(described, track::process_name,
               std::string{config::text_of(properties, config::key::program)} + ", " +
                   config::process_name(properties));
    });
    return process;
  }

  // Null if it is not known. A thread that is described again keeps its track, and takes the new name.
  Thread* thread_of(Process& process, ThreadInfo info) {
    if (info.id == 0) return nullptr;
    if (process.threads.size() > most_threads) process.threads.clear();
    Thread& thread = process.threads[info.id];
    if (thread.track != 0 && thread.name == info.name) return &thread;
    thread.track = process.own << 32U | info.id;
    thread.name = info.name;
    add_packet([&](Message& message) {
      Message descriptor{message, packet::descriptor};
      descriptor.add_uint64(track::uuid, thread.track);
      Message described{descriptor, track::thread};
      described.add_int32(track::pid, process.pid);
      described.add_int64(track::tid, info.id);
      add_text(described, track::thread_name, info.name);
    });
    return &thread;
  }

  // With a unit, even an empty one, it is a counter's.
  Track add_track(const Process& process, const std::string& name,
                  std::optional<std::string_view> unit = {}) {
    add_packet([&](Message& message) {
      Message descriptor{message, packet::descriptor};
      descriptor.add_uint64(track::uuid, ++last_track_);
      descriptor.add_uint64(track::parent, process.own);
      add_text(descriptor, track::name, name);
      if (unit)
        add_message(descriptor, track::counter,
                    [&](Message& counter) { add_text(counter, track::unit, *unit); });
    });
    return last_track_;
  }

  Track track_of(Process& process, const std::string& name, std::optional<std::string_view> unit = {}) {
    Track& track = process.tracks[(unit ? '#' : ' ') + name];
    if (track == 0) track = add_track(process, name, unit);
    return track;
  }

  template <class Fill>
  void add_entry(entry::Type type, Track track, std::int64_t time, Fill fill) {
    add_packet([&](Message& message) {
      message.add_uint64(packet::time, static_cast<std::uint64_t>(std::max<std::int64_t>(time, 0)));
      Message added{message, packet::event};
      added.add_enum(entry::type, type);
      added.add_uint64(entry::track, track);
      fill(added);
    });
  }

  template <class... Arguments>
  void add_named(entry::Type type, Track track, std::int64_t time, std::string_view name,
                 const Arguments&... arguments) {
    add_entry(type, track, time, [&](Message& message) {
      add_text(message, entry::name, name);
      (annotate(message, arguments), ...);
    });
  }

  // Returns whether they show all of its measurements: a counter cannot show NaN.
  bool add_counters(const Event& event, std::int64_t time, Process& process) {
    bool shows_all = true;
    for (const FieldSchema& field : event.schema()) {
      const std::optional<double> value = number_of(event.field(field.name));
      if (field.role != FieldRole::measurement || field.name == "duration" || !value) continue;
      if (!std::isfinite(*value) || process.tracks.size() >= most_tracks) {
        shows_all = false;
        continue;
      }
      const Track track = track_of(
          process, core::display_name(analysis::series_name(event, field), event.labels()), field.unit);
      add_entry(entry::counter, track, time,
                [&](Message& message) { message.add_double(entry::value, *value); });
    }
    return shows_all;
  }

  // A span may end on another thread than it began on, so spans have lanes. So have the scopes of coroutines,
  // which overlap on their thread.
  Track place_slice(const Event& event, Stretch& stretch, Process& process) {
    const std::string category{event.schema().category()};
    const auto lane = [&](const std::string& name, std::size_t index) {
      return track_of(process, name + ' ' + std::to_string(index + 1));
    };
    if (category != "user") return lane(category, process.requests[category].place(stretch));
    Thread* thread = thread_of(process, event.thread());
    if (thread != nullptr && thread->scopes.place(stretch)) return thread->track;
    return lane("scopes", process.scopes.place(stretch));
  }

  void add_slice(const Event& event, Stretch stretch, Process& process) {
    const Track track = place_slice(event, stretch, process);
    const OpenSpan start = pair_up(event, {}, process).value_or(OpenSpan{});
    add_named(entry::begin, track, stretch.start, span_name(event), event, start);
    add_entry(entry::end, track, stretch.end, [](Message& /*message*/) {});
  }

  // Keeps a span's start or end until the other comes. Returns that other, which is empty if it has not come,
  // or nothing if the event is of no span.
  static std::optional<OpenSpan> pair_up(const Event& event, OpenSpan half, Process& process) {
    const FieldValue field = event.field("span");
    const auto* id = std::get_if<std::int64_t>(&field);
    if (id == nullptr) return std::nullopt;
    if (auto other = process.open_spans.extract(*id)) return std::move(other.mapped());
    process.open_spans.emplace(*id, std::move(half));
    if (process.open_spans.size() > most_open_spans) process.open_spans.erase(process.open_spans.begin());
    return OpenSpan{};
  }

  std::ostream& out_;
  std::string bytes_;
  std::map<const Properties*, Process> processes_;
  std::set<std::uint64_t> pids_;
  Track last_track_ = 0;
};

}  // namespace

std::unique_ptr<Printer> make_perfetto_printer(std::ostream& out) {
  return std::make_unique<PerfettoPrinter>(out);
}

}  // namespace ringtap::render
