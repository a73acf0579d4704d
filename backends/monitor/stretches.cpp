#include "monitor/stretches.hpp"

#include <algorithm>
#include <cmath>

#include <ringtap/events/inference.hpp>
#include <ringtap/events/training.hpp>

namespace ringtap::monitor {
namespace {

constexpr std::uint64_t no_boundary = ~std::uint64_t{0};

// A loop's first steps are unlike the rest. From them, too, Python's watch() learns whether the loop emits.
constexpr std::uint64_t warm_up_units = 8;

constexpr std::uint64_t lead_in_parts = 4;  // it is one of so many, and so that is the shortest stretch

// The shorter a stretch, the less a machine's pace changes within a pair. A switch takes some 5 µs.
constexpr double stretch_of_steps = 2e6;  // nanoseconds

// The kernel adds up a running thread's CPU time only every 1 to 10 ms. And most requests of the stretch
// before must have ended within the lead-in.
constexpr double stretch_of_requests = 40e6;  // nanoseconds
constexpr double stretch_in_request_times = 2 * lead_in_parts;

std::int64_t nanoseconds_on(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

// A span that began in an off stretch emits nothing. One that began in an on stretch must be seen to its end.
bool is_within_span(const Schema& schema) noexcept {
  const auto has = [&](std::string_view name) {
    return std::any_of(schema.begin(), schema.end(), [&](const auto& field) { return field.name == name; });
  };
  return (has("span") && has("duration")) || schema.name == "inference.first_token" ||
         schema.name == "inference.tokens";
}

// These are rare, and without them a run would seem not to have begun, ended or failed.
bool is_of_whole_run(const Schema& schema) noexcept {
  constexpr std::array<std::string_view, 6> names{"training.start", "training.stop", "training.exception",
                                                  "training.abort", "training.skip", "training.setting"};
  return schema.category() == "ringtap" || schema.category() == "system" ||
         std::ranges::count(names, schema.name) != 0;
}

template <class E>
core::EventId builtin_id() {
  return core::Runtime::instance().add_event(detail::EventType<E>::schema);
}

}  // namespace

Stretches::Stretches(TrialFile& file)
    : file_{file},
      steps_{file.steps, builtin_id<training::Step>()},
      requests_{file.requests, builtin_id<inference::Start>()} {}

void Stretches::begin(clockid_t consumer) {
  consumer_ = consumer;
  for (Schedule* schedule : {&steps_, &requests_}) {
    schedule->now = {};
    schedule->count = 0;
    schedule->next = 1;
  }
  switch_to(true);
}

detail::Gate Stretches::gate_for(core::EventId event, const Schema& schema) const noexcept {
  if (event == steps_.event || event == requests_.event) return detail::Gate::ask;
  return is_on_ || is_within_span(schema) || is_of_whole_run(schema) ? detail::Gate::open
                                                                     : detail::Gate::closed;
}

// One thread takes each boundary, and the others go on. A signal handler may have interrupted the lock's
// holder, and leaves it to the next emit.
// NOLINTNEXTLINE(bugprone-exception-escape): the runtime is made by now
bool Stretches::admits(core::EventId event) noexcept {
  if (event != steps_.event && event != requests_.event) return false;
  Schedule& schedule = event == steps_.event ? steps_ : requests_;
  std::uint64_t next = schedule.next.load();
  if (++schedule.count >= next && !detail::is_busy() &&
      schedule.next.compare_exchange_strong(next, no_boundary)) {
    const int saved_errno = errno;
    core::Runtime::instance().locked([&] { schedule.next = advance(schedule); });
    errno = saved_errno;
  }
  return is_on_;
}

// Returns the count at which the next phase ends.
std::uint64_t Stretches::advance(Schedule& schedule) noexcept {
  if (&schedule == &requests_ && steps_.now.phase != Phase::warm_up) return no_boundary;  // steps take over
  if (file_.is_over != 0) {
    switch_to(true);
    return no_boundary;
  }
  Progress& now = schedule.now;
  const Moment moment{schedule.count, read_clock(schedule)};
  if (now.phase == Phase::lead_in) {
    now.phase = Phase::timed;
    now.timing_began = moment;
    return moment.count + now.length - now.length / lead_in_parts;
  }
  if (now.phase == Phase::timed) {
    now.each[is_on_ ? 1 : 0] = static_cast<double>(moment.nanoseconds - now.timing_began.nanoseconds) /
                               static_cast<double>(moment.count - now.timing_began.count);
  } else {
    schedule.table.has_units = 1;
    if (moment.count <= warm_up_units) return warm_up_units + 1;
  }
  now.is_second = now.phase == Phase::timed && !now.is_second;
  if (!now.is_second) begin_pair(schedule, moment.count);
  now.phase = Phase::lead_in;
  switch_to(file_.is_on_first(now.pair) != now.is_second);
  return moment.count + now.length / lead_in_parts;
}

// Ranks wait for each other, so all must be off in the same steps: they number their pairs alike, and agree
// on each one's length.
void Stretches::begin_pair(Schedule& schedule, std::uint64_t count) noexcept {
  Progress& now = schedule.now;
  const Moment moment{count, nanoseconds_on(CLOCK_MONOTONIC)};
  const std::int64_t consumer = nanoseconds_on(consumer_);
  if (now.phase != Phase::warm_up) {
    const std::int64_t wall = moment.nanoseconds - now.pair_began.nanoseconds;
    add_pair(schedule, wall, consumer - now.consumer_began);
    const auto last = static_cast<double>(now.length);
    const double wanted = wanted_nanoseconds(schedule) * 2 * last / static_cast<double>(wall + 1);
    // Neither a burst nor a pause is the new pace.
    now.length = static_cast<std::uint64_t>(std::clamp(std::ceil(wanted), last / 2, 2 * last));
    ++now.pair;
  }
  now.length = std::max(now.length, lead_in_parts);
  if (&schedule == &requests_) {
    now.pair = schedule.table.pairs_begun++;
  } else if (std::uint64_t agreed = 0;
             !schedule.table.pairs[now.pair % TrialFile::most_pairs].length.compare_exchange_strong(
                 agreed, now.length)) {
    now.length = agreed;
  }
  now.pair_began = moment;
  now.consumer_began = consumer;
}

void Stretches::add_pair(const Schedule& schedule, std::int64_t wall, std::int64_t consumer) const noexcept {
  const Progress& now = schedule.now;
  const bool is_long_enough =
      &schedule == &steps_ ||
      (request_nanoseconds_ >= 0 && static_cast<double>(wall) >= wanted_nanoseconds(schedule));
  if (!is_long_enough || now.each[0] <= 0 || now.each[1] <= 0 || consumer < 0) return;
  const std::uint64_t units = now.length - now.length / lead_in_parts;
  TrialFile::Pair& pair = schedule.table.pairs[now.pair % TrialFile::most_pairs];
  pair.off_nanoseconds += static_cast<std::uint64_t>(now.each[0] * static_cast<double>(units));
  pair.on_nanoseconds += static_cast<std::uint64_t>(now.each[1] * static_cast<double>(units));
  pair.units += units;
  schedule.table.wall_nanoseconds += static_cast<std::uint64_t>(wall);
  schedule.table.consumer_nanoseconds += static_cast<std::uint64_t>(consumer);
}

// Requests come at the clients' pace, and one that is off has no end to time. What they take is CPU time.
std::int64_t Stretches::read_clock(const Schedule& schedule) const noexcept {
  if (&schedule == &steps_) return nanoseconds_on(CLOCK_MONOTONIC);
  const std::int64_t consumer =
      nanoseconds_on(consumer_);  // first: that brings its part of the sum up to date
  return nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID) - consumer;
}

double Stretches::wanted_nanoseconds(const Schedule& schedule) const noexcept {
  return &schedule == &steps_
             ? stretch_of_steps
             : std::max(stretch_of_requests, stretch_in_request_times * request_nanoseconds_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the runtime is made by now
void Stretches::switch_to(bool is_on) noexcept {
  is_on_ = is_on;
  core::Runtime::instance().apply_filter(*this);
}

}  // namespace ringtap::monitor
