// Events as a Perfetto trace: spans are slices, measurements are counters, and the rest are instants.
// The messages and field numbers are those of Perfetto's protos/perfetto/trace/track_event.
#include "render/printers.hpp"

#include <cmath>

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
constexpr FieldNumber uuid = 1, name = 2, process = 3, parent = 5, counter = 8, pid = 1, process_name = 6,
                      unit = 6;
}
namespace entry {
constexpr FieldNumber annotations = 4, type = 9, track = 11, name = 23, value = 44;
enum Type : std::uint8_t { begin = 1, end, instant, counter };
}  // namespace entry
namespace annotation {
constexpr FieldNumber name = 10, flag = 2, integer = 4, real = 5, text = 6;
}

constexpr std::size_t most_open_spans = 100'000;  // of a process
constexpr std::size_t most_tracks = 100'000;      // with counters; further measurements stay in instants

using Track = std::uint64_t;

struct OpenSpan {
  std::string name;  // empty: its end came first, from another thread
  std::int64_t start;
};

struct Process {
  Track own = 0;
  std::map<std::string, Track> tracks;
  Nesting scopes;
  std::map<std::string, SideBySide, std::less<>> requests;  // by category
  std::map<std::int64_t, OpenSpan> open_spans;
};

std::optional<double> number_of(const FieldValue& value) {
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  const auto* duration = std::get_if<std::chrono::nanoseconds>(&value);
  return duration != nullptr ? std::optional{core::seconds_of(*duration)} : std::nullopt;
}

// "inference small" for an inference.start or .stop of that model.
std::string span_name(const Event& event) {
  std::string name{analysis::stem_of(event)};
  for (const std::string_view ending : {".start", "_start", ".stop", "_stop"}) {
    if (event.name().ends_with(ending) && name == event.name()) name.resize(name.size() - ending.size());
  }
  for (const auto& [key, value] : event.labels()) name.append(" ").append(value);
  return name;
}

void annotate(Message& message, const Event& event) {
  for (const FieldSchema& field : event.schema()) {
    const FieldValue value = event.field(field.name);
    if (std::holds_alternative<std::monostate>(value)) continue;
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
      const std::string name =
          std::string{anomaly->kind.value()}.append(": ").append(anomaly->series.value());
      add_entry(entry::instant, track_of(process, "anomalies"), time, name, &event);
    } else if (event.name().ends_with("start") && pair_up(event, {span_name(event), time}, process)) {
      return;
    } else if (!is_counted || event.schema().category() != "user") {
      add_entry(entry::instant, track_of(process, std::string{event.schema().category()} + " events"), time,
                std::string{analysis::stem_of(event)}, &event);
    }
  }

  // What was going on when a process died.
  void finish() override {
    for (auto& [properties, process] : processes_) {
      for (const auto& [id, span] : process.open_spans) {
        if (!span.name.empty())
          add_entry(entry::begin, add_track(process, "unfinished"), span.start, span.name, nullptr);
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

  // Numbered, as processes in different containers can have one pid.
  Process& process_of(const Properties& properties) {
    Process& process = processes_[&properties];
    if (process.own != 0) return process;
    process.own = ++last_track_;
    add_packet([&](Message& message) {
      Message descriptor{message, packet::descriptor};
      descriptor.add_uint64(track::uuid, process.own);
      Message described{descriptor, track::process};
      described.add_int32(track::pid, static_cast<std::int32_t>(processes_.size()));
      add_text(described, track::process_name,
               std::string{config::text_of(properties, config::key::program)} + ", " +
                   config::process_name(properties));
    });
    return process;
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

  void add_entry(entry::Type type, Track track, std::int64_t time, const std::string& name,
                 const Event* event) {
    add_entry(type, track, time, [&](Message& message) {
      add_text(message, entry::name, name);
      if (event != nullptr) annotate(message, *event);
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

  void add_slice(const Event& event, Stretch stretch, Process& process) {
    const std::string category{event.schema().category()};
    const bool is_scope = category == "user";
    const std::size_t lane =
        is_scope ? process.scopes.place(stretch) : process.requests[category].place(stretch);
    const Track track = track_of(process, (is_scope ? "scopes" : category) + ' ' + std::to_string(lane + 1));
    add_entry(entry::begin, track, stretch.start, span_name(event), &event);
    add_entry(entry::end, track, stretch.end, [](Message& /*message*/) {});
    pair_up(event, {"", 0}, process);
  }

  // Keeps a span's start or end until the other comes. Returns whether the event is of a span.
  static bool pair_up(const Event& event, OpenSpan half, Process& process) {
    const FieldValue field = event.field("span");
    const auto* id = std::get_if<std::int64_t>(&field);
    if (id == nullptr) return false;
    if (process.open_spans.erase(*id) == 0) process.open_spans.emplace(*id, std::move(half));
    if (process.open_spans.size() > most_open_spans) process.open_spans.erase(process.open_spans.begin());
    return true;
  }

  std::ostream& out_;
  std::string bytes_;
  std::map<const Properties*, Process> processes_;
  Track last_track_ = 0;
};

}  // namespace

std::unique_ptr<Printer> make_perfetto_printer(std::ostream& out) {
  return std::make_unique<PerfettoPrinter>(out);
}

}  // namespace ringtap::render
