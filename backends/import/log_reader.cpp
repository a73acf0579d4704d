#include "import/log_reader.hpp"

#include <algorithm>
#include <cmath>

#include "import/numbers.hpp"
#include "import/row_reader.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {
namespace {

constexpr std::size_t samples_of_a_series = 2;
constexpr std::size_t samples_beside_steps = 4;    // of a constant: a job prints its settings at each restart
constexpr std::size_t samples_of_a_time = 8;       // enough to tell a clock from a duration
constexpr std::size_t samples_of_a_constant = 16;  // each rank may print the settings
constexpr std::size_t most_held_names = 16'384;
constexpr std::size_t most_twins = 8;  // numbers of one name on one line

template <class Points>
bool has_moved(const Points& points) {
  const bool is_frequent = points.size() >= samples_beside_steps;
  return std::ranges::any_of(points, [&](const auto& each) {
    return each.value != points.front().value || (is_frequent && each.counters != points.front().counters);
  });
}

// "elapsed" and "train_time" are named like durations, but they only rise.
template <class Points>
bool is_clock(const Points& points) {
  std::size_t rises = 0;
  for (std::size_t i = 1; i < points.size(); ++i) {
    if (points[i].value < points[i - 1].value) return false;
    rises += points[i].value > points[i - 1].value ? 1U : 0U;
  }
  return 2 * rises >= points.size();
}

// The finest that moved from the one to the other.
std::optional<double> Counters::*counter_between(const Counters& first, const Counters& last) noexcept {
  for (const auto counter : {&Counters::step, &Counters::batch, &Counters::epoch}) {
    const bool begins_late =
        counter == &Counters::step && !first.step;  // as a loss before the first step does
    if (as_whole(last.*counter) && (as_whole(first.*counter) || begins_late) &&
        first.*counter != last.*counter)
      return counter;
  }
  return nullptr;
}

}  // namespace

bool LogReader::add(std::string_view text, std::uint64_t number, std::optional<std::int64_t> now) {
  scan_log_line(text, decimal_mark_, line_);
  number_ = number;
  ++visit_;
  const Counters& own = line_.counters;
  latest_ = {own.step ? own.step : latest_.step, own.batch, own.epoch ? own.epoch : latest_.epoch};
  bool is_at_work = own.any() && std::exchange(last_counted_, own) != own && series_ != 0;
  if (line_.measurements.size() == max_columns) full_lines_.add(number, text);
  if (!now) now = time_of_line();

  for (const Measurement& measurement : line_.measurements) {
    Track* const track = track_of(measurement);
    if (track == nullptr || track->is_ignored) continue;
    const bool is_billions = measurement.unit == "B" && track->unit.empty();  // "99.5B", and then "100B"
    const std::optional<double> value =
        is_billions ? measurement.value * 1e9 : convert({measurement.value, measurement.unit}, track->unit);
    if (!value) {
      misfits_.add(number, track->key.name);
    } else if (!measurement.is_in_bar || !track->last || track->last->value != *value) {
      add_point(*track, {*value, latest_, now});
      is_at_work = is_at_work || track->series;
    }
  }
  return is_at_work;
}

std::optional<std::int64_t> LogReader::last_step() const noexcept { return as_whole(latest_.step); }

std::optional<std::int64_t> LogReader::time_of_line() {
  if (line_.unix_time) return time_from_number(*line_.unix_time);
  if (line_.date.empty()) return std::nullopt;
  std::string date{line_.date};
  std::ranges::replace(date, ',', '.');  // Python's logging has a comma before the milliseconds
  return times_.read(date);
}

// Null for a number that is too doubtful to begin a series.
LogReader::Track* LogReader::track_of(const Measurement& measurement) {
  std::string name = measurement.name;
  Track* track = track_named(name, measurement);
  // A line that lacks the counters of the name's first one has another quantity, such as an epoch's sum.
  const Counters& own = line_.counters;
  if (track != nullptr && !own.batch &&
      (track->first_counters.batch ? own.epoch.has_value() : track->first_counters.step && !own.step)) {
    name = own.epoch ? "epoch/" + name : name + " (no step)";
    track = track_named(name, measurement);
  }
  for (std::size_t twin = 2; track != nullptr && std::exchange(track->last_visit, visit_) == visit_; ++twin) {
    if (twin > most_twins) full_lines_.add(number_, name);
    track = twin > most_twins ? nullptr : track_named(name + " (" + std::to_string(twin) + ')', measurement);
  }
  return track;
}

LogReader::Track* LogReader::track_named(const std::string& name, const Measurement& measurement) {
  key_ = name;
  for (const auto& [label, value] : line_.labels)
    key_.append(1, '\0').append(label).append(std::to_string(value));
  if (const auto found = tracks_.find(key_); found != tracks_.end()) return &found->second;
  if (measurement.standing == Standing::doubtful ||
      (measurement.standing == Standing::beside_step && !line_.counters.any()))
    return nullptr;
  if (tracks_.size() - series_ == most_held_names) forget_held();
  return &tracks_.emplace(key_, make_track(name, measurement.unit)).first->second;
}

LogReader::Track LogReader::make_track(const std::string& name, std::string_view unit) {
  if (const std::string_view named = unit_in_heading(name); !named.empty()) unit = named;
  Track track{{core::shorten(name, detail::max_name_bytes), {}},
              core::shorten(unit, detail::max_name_bytes),
              number_};
  for (const auto& [label, value] : line_.labels) track.key.labels.emplace(label, std::to_string(value));
  track.first_counters = line_.counters;
  const bool is_misencoded = bad_names_ == BadNames::left_out && !(is_utf8(name) && is_utf8(unit));
  if (is_misencoded) misencoded_.add(number_, name);
  track.is_ignored = is_misencoded || names_an_id(name);
  return track;
}

// To guess a role is slow, and most names come once. So it is left until it matters.
void LogReader::add_point(Track& track, const Point& point) {
  const bool is_finite = std::isfinite(point.value);
  if (track.series) return send(track, point);
  if (!is_finite && track.held.empty()) {
    track.may_be_unset = track.may_be_unset || !must_be_finite(track.key.name);
    if (track.may_be_unset) return unset_.add(number_, track.key.name);
  }
  track.held.push_back(point);
  track.last = point;
  if (track.held.size() == samples_of_a_series)
    track.is_time =
        analysis::guess_role(analysis::SeriesName{track.key.name}, track.unit).role == SeriesRole::duration;
  const std::size_t needed = !has_moved(track.held) ? samples_of_a_constant
                             : track.is_time        ? samples_of_a_time
                                                    : samples_of_a_series;
  if (!is_finite || track.held.size() >= needed) admit(track);
}

void LogReader::admit(Track& track) {
  check_new_series(track.key, ++series_, track.first_line);
  require_utf8(track.unit, track.first_line);
  const std::vector<Point> held = std::exchange(track.held, {});
  track.counter = counter_between(held.front().counters, held.back().counters);
  if (track.counter == nullptr && line_.counters.step) track.counter = &Counters::step;
  const bool is_unwatched = track.is_time && is_clock(held);
  track.series = receiver_.add_series(track.key, {.unit = track.unit,
                                                  .preset = is_unwatched ? Preset::none : Preset::automatic,
                                                  .is_per_epoch = track.counter == &Counters::epoch});
  track.last.reset();
  for (const Point& point : held) send(track, point);
}

void LogReader::send(Track& track, const Point& point) {
  const std::optional<double> step = track.counter != nullptr ? point.counters.*track.counter : std::nullopt;
  if (step && track.last && step < track.last->counters.*track.counter &&
      (track.counter == &Counters::batch || point.counters.epoch > track.last->counters.epoch))
    receiver_.restart_steps();
  receiver_.add_sample(track.series.value_or(0), point.value, as_whole(step), point.time, false);
  track.last = point;
}

// In the order of the log, so that neither the series' order nor a note depends on a hash.
void LogReader::forget_held() {
  std::vector<Track*> waiting;
  for (auto& [key, track] : tracks_) {
    if (!track.held.empty()) waiting.push_back(&track);
  }
  std::ranges::sort(waiting, {}, [](const Track* each) {
    return std::tie(each->first_line, each->key.name, each->key.labels);
  });
  for (Track* const track : waiting)
    has_moved(track->held) ? admit(*track) : unrepeated_.add(track->first_line, track->key.name);
  std::erase_if(tracks_, [](const auto& each) { return !each.second.series; });
}

std::vector<std::string> LogReader::finish() {
  forget_held();
  std::vector<std::string> notes;
  const auto note = [&](const Omissions& omitted, std::string_view one, std::string_view many,
                        const char* why) {
    if (omitted.count != 0) notes.push_back("left out " + omitted.describe(one, many) + why);
  };
  note(unrepeated_, "name", "names", " whose number came once or never changed, as a setting's does");
  note(misencoded_, "name", "names", ", as it is not UTF-8");
  note(unset_, "NaN or infinity", "NaNs or infinities", " that came before the first number of its name");
  note(misfits_, "number", "numbers", " whose unit does not fit the first one of its name");
  note(full_lines_, "number", "numbers", " past the limit of 4,096 on a line, or of 8 with one name");
  if (misfits_.count + full_lines_.count != 0) receiver_.note_gap();
  return notes;
}

std::vector<std::string> read_log(Input& input, char decimal_mark, SampleReceiver& receiver) {
  LogText text;
  LogReader reader{receiver, decimal_mark};
  const LogText::Visit visit = [&](std::string_view line, std::uint64_t number) { reader.add(line, number); };
  for (std::string_view piece = input.next(); !piece.empty(); piece = input.next()) text.add(piece, visit);
  text.finish(visit);
  std::vector<std::string> notes = reader.finish();
  if (text.note_long_lines(notes)) receiver.note_gap();
  if (!reader.has_series())
    throw InputError{
        "it is no table, and as a log it has no series: no name comes with a number that changes, as in "
        "\"loss: 2.5\""};
  return notes;
}

}  // namespace ringtap::importing
