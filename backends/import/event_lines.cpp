#include "import/event_lines.hpp"

#include <algorithm>
#include <array>

namespace ringtap::importing {
namespace {

constexpr std::size_t lines_to_recognise = 200;
constexpr std::size_t most_named_lines = 10;

// Of all processes, with their properties and notes: enough for some 50,000.
constexpr std::size_t most_process_bytes = std::size_t{256} << 20U;
constexpr std::size_t bytes_around_text = 96;  // a node of a map

constexpr std::int64_t latest_time = std::int64_t{1} << 62U;  // the year 2116, as in a recording

// Lines may be a little out of order, and a process may be silent for long. But it does not leap this far
// and come back.
constexpr std::int64_t longest_leap = std::chrono::nanoseconds{std::chrono::hours{1}}.count();

constexpr auto line_keys = std::to_array<std::string_view>(
    {"time", "event", "fields", "thread", "thread_id", "stream", "rank", "experiment", "labels", "role",
     "nonfinite", "schema", "process", "ticks", "end"});

bool is_far(std::int64_t from, std::int64_t to) noexcept { return std::abs(to - from) > longest_leap; }

std::string process_key(const JsonValue& line) {
  return std::string{line["stream"].as_text()}.append(1, '\0').append(line["rank"].as_text());
}

std::uint64_t count_in(const JsonValue& value) {
  const std::int64_t count = value.as_integer();
  if (count < 0 || count >= latest_time) value.refuse("a count");
  return static_cast<std::uint64_t>(count);
}

std::size_t bytes_in(const JsonValue& compound) noexcept {
  std::size_t bytes = 0;
  for (const JsonValue& each : compound) bytes += each.key.size() + each.text.size() + bytes_around_text;
  return bytes;
}

}  // namespace

// By most of its objects, so that neither a bad line nor a table's odd row decides.
bool has_event_lines(std::string_view start) {
  JsonLine json;
  std::size_t objects = 0;
  std::size_t events = 0;
  bool has_fields = false;
  while (!start.empty() && objects != lines_to_recognise) {
    const std::string_view text = start.substr(0, start.find('\n'));
    start.remove_prefix(std::min(text.size() + 1, start.size()));
    const JsonValue* line = core::trim(text).starts_with('{') ? json.parse(text) : nullptr;
    if (line == nullptr) continue;
    ++objects;
    if ((*line)["event"].kind != JsonValue::string || (*line)["time"].kind == JsonValue::null) continue;
    ++events;
    has_fields = has_fields || (*line)["fields"].kind == JsonValue::object;
  }
  return has_fields && 2 * events >= objects;
}

EventLineReader::EventLineReader(Input& input, core::Catalogue& catalogue)
    : lines_{input}, schemas_{catalogue}, encoder_{catalogue} {
  catalogue.set_limits({core::most_names, core::most_experiments, core::most_tags});
}

std::optional<EventLine> EventLineReader::next() {
  while (const std::optional<TextLine> line = lines_.next()) {
    try {
      return read(*line);
    } catch (const BadLine& bad) {
      if (++bad_lines_ <= most_named_lines)
        causes_.push_back("line " + std::to_string(line->number) + ": " + bad.what());
    }
  }
  if (processes_.empty() && !causes_.empty()) throw InputError{"no line is a good event; " + causes_.front()};
  return std::nullopt;
}

EventLine EventLineReader::read(const TextLine& text) {
  if (text.is_too_long) throw BadLine{"it is longer than the limit of 1 MiB"};
  const JsonValue* const parsed = json_.parse(text.text);
  if (parsed == nullptr && text.is_open) throw BadLine{"it is cut short"};
  if (parsed == nullptr || parsed->kind != JsonValue::object)
    throw BadLine{core::quote(core::trim(text.text)) + " is no JSON object"};
  const JsonValue& line = *parsed;
  for (const char* key : {"event", "time"}) {
    if (line[key].kind == JsonValue::null) throw BadLine{"it has no " + core::quote(key)};
  }

  // What it says of its schema and its process holds for other lines, even if its own event is bad.
  const std::string_view name = line["event"].as_text();
  if (line["schema"].kind != JsonValue::null) schemas_.declare(name, line["schema"]);
  std::string key = process_key(line);
  if (line["process"].kind != JsonValue::null && !places_.contains(key)) add_process(key, line);
  const auto known = places_.find(key);

  const std::int64_t time = time_in(line["time"]);
  const bool is_own = name.starts_with("ringtap.");  // an anomaly has the time of its sample
  if (!is_own) check_in_sequence(line, time, known != places_.end() ? &processes_[known->second] : nullptr);
  line["fields"].as_object();
  core::EncodedEvent event = encoder_.encode(schemas_.of(name, line), line, text.number);
  event.front().time = static_cast<std::uint64_t>(time);

  for (const JsonValue& value : line) {
    if (std::ranges::find(line_keys, value.key) == line_keys.end()) stray_keys_.add(text.number, value.key);
  }

  const JsonValue& end = line["end"].as_object();
  records_.clear();
  add_ticks(line["ticks"]);
  const std::size_t place = records_.size();
  records_.insert(records_.end(), event.records().begin(), event.records().end());
  add_ticks(end["ticks"]);

  const std::size_t index = known != places_.end() ? known->second : add_process(std::move(key), line);
  LineProcess& process = processes_[index];
  if (!is_own) process.latest = time;
  if (end.kind != JsonValue::null && process.ending.empty()) {
    process.ending = core::shorten(end["ending"].text, detail::max_name_bytes);
    process_bytes_ += bytes_in(end["notes"]);
    for (const JsonValue& note : end["notes"]) {
      if (process_bytes_ <= most_process_bytes && !process.ending.empty())
        process.notes.push_back(core::printable(note.text));
    }
  }
  return {index, records_, records_[place]};
}

std::int64_t EventLineReader::time_in(const JsonValue& value) {
  const std::optional<std::int64_t> time = value.is_number()                 ? time_from_number(value.number)
                                           : value.kind == JsonValue::string ? times_.read(value.text)
                                                                             : std::nullopt;
  if (!time || *time < 0 || *time >= latest_time) value.refuse("a time, such as \"2026-03-02T09:15:04.25Z\"");
  return *time;
}

// One wrong time would be a stall, or would make all later lines late.
void EventLineReader::check_in_sequence(const JsonValue& line, std::int64_t time,
                                        const LineProcess* process) {
  const std::optional<std::int64_t> before = process != nullptr ? process->latest : std::nullopt;
  if (before && !is_far(*before, time)) return;
  const std::optional<TextLine>& text = lines_.peek();
  const JsonValue* const next = text && !text->is_too_long ? next_json_.parse(text->text) : nullptr;
  std::int64_t after = 0;
  try {
    if (next == nullptr || (*next)["event"].text.starts_with("ringtap.") ||
        process_key(*next) != process_key(line))
      return;
    after = time_in((*next)["time"]);
  } catch (const BadLine&) {  // which is said when its turn comes
    return;
  }
  if (is_far(time, after) && (before ? !is_far(*before, after) : after < time))
    line["time"].refuse("within an hour of the lines around it");
}

void EventLineReader::add_ticks(const JsonValue& ticks) {
  for (const JsonValue& tick : ticks.as_list()) {
    if (tick["time"].kind == JsonValue::null) tick.refuse("a tick with a time");
    core::Pause pause;
    if (tick["paused"].kind != JsonValue::null) pause = {time_in(tick["paused"]), time_in(tick["resumed"])};
    records_.push_back(core::make_tick(time_in(tick["time"]), false, count_in(tick["dropped"]),
                                       count_in(tick["dropped_work"]), pause));
  }
}

std::size_t EventLineReader::add_process(std::string key, const JsonValue& line) {
  const JsonValue& described = line["process"].as_object();
  const JsonValue& properties = described["properties"].as_object();
  LineProcess process;
  if (described["order"].kind != JsonValue::null) process.order = described["order"].as_integer();
  for (const char* name : {"stream", "rank"}) {
    if (!line[name].text.empty())
      process.stored.properties.emplace(name, core::shorten(line[name].text, detail::max_name_bytes));
  }
  for (const JsonValue& each : properties) process.stored.properties.emplace(each.key, each.as_text());

  const std::size_t bytes = sizeof process + 2 * key.size() + bytes_in(properties);
  if (process_bytes_ + bytes > most_process_bytes)
    throw BadLine{"there are more processes than can be kept; does each line have a \"stream\" of its own?"};
  process_bytes_ += bytes;
  processes_.push_back(std::move(process));
  return places_[std::move(key)] = processes_.size() - 1;
}

std::vector<std::string> EventLineReader::notes() const {
  std::vector<std::string> notes = causes_;
  for (std::string& note : notes) note.insert(0, "skipped ");
  if (bad_lines_ > most_named_lines)
    notes.push_back("skipped " + core::format_count(bad_lines_) + " bad lines in all");
  encoder_.left_out().note("value was left out, as its event has no such field",
                           "values were left out, as their events have no such field", notes);
  stray_keys_.note("value was left out, as it is outside \"fields\"",
                   "values were left out, as they are outside \"fields\"", notes);
  return notes;
}

}  // namespace ringtap::importing
