#include "job/stragglers.hpp"

#include <algorithm>
#include <array>

#include <ringtap/events/training.hpp>
#include <ringtap/events/user.hpp>

#include "analysis/roles.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::job {
namespace {

constexpr std::size_t most_stretches = 128;
constexpr std::size_t most_scopes = 32;
constexpr std::size_t most_waits = 65'536;  // in one step

// Slow is a quarter longer than the peers, by enough to cost the job a tenth of its time, and for long
// enough that it is no checkpoint and no noise.
constexpr double slow_ratio = 1.25;
constexpr double costly_share = 0.1;
constexpr std::uint64_t fewest_samples = 20;
constexpr int fewest_stretches = 4;

using core::seconds_of;

// A stretch of steps in which one rank was slow.
struct Lag {
  Pace::Stretch own{};
  double peers = 0;  // the work that they would have taken for its samples
  std::int64_t last_step = 0;
  std::uint64_t slow_samples = 0;
  std::int64_t score = 0;  // in samples: one for a slow one, less two for any other
  int stretches = 0;

  double excess() const noexcept { return own.work - peers; }
};

enum class Median : std::uint8_t { lower, upper };

// The median of all ranks' mean work, for each stretch that several have.
std::map<std::int64_t, double> medians_of(Stragglers::Paces& paces, Median which) {
  int shift = 0;
  for (const auto& [worker, pace] : paces) shift = std::max(shift, pace.shift());
  std::map<std::int64_t, std::vector<double>> means;
  for (auto& [worker, pace] : paces) {
    pace.coarsen_to(shift);
    for (const auto& [key, stretch] : pace.stretches())
      means[key].push_back(stretch.work / static_cast<double>(stretch.samples));
  }
  std::map<std::int64_t, double> medians;
  for (auto& [key, all] : means) {
    if (all.size() == 1) continue;
    const auto middle = all.begin() + (std::ssize(all) - (which == Median::lower ? 1 : 0)) / 2;
    std::ranges::nth_element(all, middle);
    medians.emplace(key, *middle);
  }
  return medians;
}

// The run of stretches with the highest score.
Lag longest_lag(const Pace& pace, const std::map<std::int64_t, double>& medians) {
  Lag longest;
  Lag lag;
  for (const auto& [key, stretch] : pace.stretches()) {
    const auto median = medians.find(key);
    if (median == medians.end()) continue;
    const double peers = median->second * static_cast<double>(stretch.samples);
    const bool is_slow =
        stretch.work > slow_ratio * peers && stretch.work - peers > costly_share * stretch.elapsed;
    if (lag.score <= 0) lag = {.own = {.step = stretch.step, .time = stretch.time}};
    lag.own.work += stretch.work;
    lag.own.elapsed += stretch.elapsed;
    lag.own.samples += stretch.samples;
    lag.peers += peers;
    lag.last_step = stretch.step;
    lag.slow_samples += is_slow ? stretch.samples : 0;
    lag.score += (is_slow ? 1 : -2) * static_cast<std::int64_t>(stretch.samples);
    lag.stretches += is_slow ? 1 : 0;
    if (lag.score > longest.score && lag.stretches >= fewest_stretches) longest = lag;
  }
  return longest;
}

std::map<Worker, Lag> slow_ranks(Stragglers::Paces& paces, Median which) {
  const std::map<std::int64_t, double> medians = medians_of(paces, which);
  std::map<Worker, Lag> slow;
  for (const auto& [worker, pace] : paces) {
    if (const Lag lag = longest_lag(pace, medians); lag.score >= static_cast<std::int64_t>(fewest_samples))
      slow.emplace(worker, lag);
  }
  return slow;
}

// `where` is "outside collectives" or "in load".
Anomaly anomaly_of(const Worker& worker, const Lag& lag, std::string series, const std::string& where) {
  const auto samples = static_cast<double>(lag.own.samples);
  const double peers = lag.peers / samples;
  const double cost = std::min(lag.excess() / lag.own.elapsed, 1.0);
  Anomaly anomaly;
  anomaly.series = std::move(series);
  anomaly.labels = {{"rank", worker.rank}};
  anomaly.kind = AnomalyKind::straggler;
  anomaly.severity = cost > 3 * costly_share ? Severity::high : Severity::medium;
  anomaly.step = lag.own.step;
  anomaly.time = lag.own.time;
  anomaly.value = lag.own.work / samples;
  anomaly.expected = {0, slow_ratio * peers};
  anomaly.confidence = static_cast<double>(lag.slow_samples) / samples;
  anomaly.message = "Rank " + core::printable(worker.rank) + " is slower than its peers from step " +
                    std::to_string(lag.own.step) + " to about " + std::to_string(lag.last_step) +
                    ": it spends " + core::format_seconds(anomaly.value) + ' ' + where + ", and they " +
                    core::format_seconds(peers) + ". That is " + core::format_percent(cost) + " of its time.";
  return anomaly;
}

}  // namespace

void Pace::add(std::int64_t step, Time time, double work, double elapsed) {
  join({work, elapsed, 1, step, time});
  while (stretches_.size() > most_stretches) coarsen_to(shift_ + 1);
}

void Pace::coarsen_to(int shift) {
  if (std::exchange(shift_, shift) == shift) return;
  for (const auto& [key, stretch] : std::exchange(stretches_, {})) join(stretch);
}

void Pace::join(const Stretch& stretch) {
  const auto [place, is_new] = stretches_.try_emplace(stretch.step >> shift_, stretch);
  if (is_new) return;
  place->second.work += stretch.work;
  place->second.elapsed += stretch.elapsed;
  place->second.samples += stretch.samples;
}

class Stragglers::Process {
 public:
  Process(Stragglers& all, Worker worker) : all_{&all}, worker_{std::move(worker)} {}

  void operator()(const Event& event) {
    if (life_ == nullptr)
      life_ = &all_->lives_.try_emplace(worker_, Life{event.time(), event.time()}).first->second;
    life_->ended = event.time();
    all_->has_news_ = true;
    if (const auto scope = event.as<user::Scope>()) {
      // By the event, as a handle's name is looked up in this process's catalogue and not the recording's.
      const FieldValue name = event.field("series");
      if (const auto* text = std::get_if<std::string_view>(&name))
        on_scope(*text, event.time(), std::chrono::nanoseconds{scope->duration.value()});
    } else if (const auto step = event.as<training::Step>()) {
      on_step(step->step.value_or(step_.value_or(-1) + 1), event.time());
    } else if (const auto parts = event.as<training::Parts>()) {
      on_parts(*parts, event.time());
    } else if (event.as<training::Start>()) {
      step_ended_.reset();
    }
  }

 private:
  struct Scope {
    Pace* pace = nullptr;
    bool may_wait = false;
    std::int64_t count = 0;
    Time ended{};
  };

  Scope& scope_of(std::string_view name) {
    if (const auto known = scopes_.find(name); known != scopes_.end()) return known->second;
    const analysis::SeriesName words{name};
    const bool is_compared = !analysis::is_collective(words) &&
                             (all_->scopes_.size() < most_scopes || all_->scopes_.contains(name));
    return scopes_[std::string{name}] = {is_compared ? &all_->scopes_[std::string{name}][worker_] : nullptr,
                                         analysis::may_wait_for_ranks(words)};
  }

  // In a process with no steps, a scope's own count stands for them.
  void on_scope(std::string_view name, Time end, std::chrono::nanoseconds length) {
    Scope& scope = scope_of(name);
    if (scope.pace != nullptr && scope.count != 0)
      scope.pace->add(step_.value_or(scope.count), end, seconds_of(length), seconds_of(end - scope.ended));
    ++scope.count;
    scope.ended = end;
    if (!scope.may_wait || !step_ended_) return;
    Time start = std::max(end - length, *step_ended_);
    unplaced_wait_ = std::max(unplaced_wait_, start - (end - length));
    for (; !waits_.empty() && waits_.back().second >= start; waits_.pop_back())
      start = std::min(start, waits_.back().first);
    if (waits_.size() < most_waits) waits_.emplace_back(start, end);
  }

  // The loop may have an event for only some of its steps. Then these are counted on from the last.
  void on_parts(const training::Parts& parts, Time end) {
    const auto length = [](Duration part) { return seconds_of(std::chrono::nanoseconds{part.value()}); };
    if (!parts.backward.has_value()) return;
    parts_step_ = parts.step.value_or(std::max(step_.value_or(0), parts_step_.value_or(-1) + 1));
    if (!life_->first_step) life_->first_step = parts_step_;
    const std::array<std::pair<const char*, Duration>, 5> own{{{"data", parts.data},
                                                               {"forward", parts.forward},
                                                               {"optimizer", parts.optimizer},
                                                               {"gc", parts.gc},
                                                               {"other", parts.other}}};
    double work = 0;
    for (const auto& [name, part] : own) work += length(part);
    const double whole = work + length(parts.backward);
    all_->outside_[worker_].add(*parts_step_, end, work, whole);
    for (const auto& [name, part] : own) {
      if (Pace* const pace = scope_of(name).pace) pace->add(*parts_step_, end, length(part), whole);
    }
  }

  void on_step(std::int64_t step, Time end) {
    if (!life_->first_step) life_->first_step = step;
    if (step == step_) return;
    if (step_ended_ && step_ && step > *step_ && !waits_.empty() && !parts_step_) {
      std::chrono::nanoseconds work = end - *step_ended_ - unplaced_wait_;
      for (const auto& [from, to] : waits_) work -= to - from;
      const double steps = static_cast<double>(step) - static_cast<double>(*step_);
      all_->outside_[worker_].add(step, end, std::max(seconds_of(work), 0.0) / steps,
                                  seconds_of(end - *step_ended_) / steps);
    }
    step_ = step;
    step_ended_ = end;
    waits_.clear();
    unplaced_wait_ = {};
  }

  Stragglers* all_;
  Worker worker_;
  Life* life_ = nullptr;
  std::map<std::string, Scope, std::less<>> scopes_;
  std::optional<std::int64_t> step_;
  std::optional<std::int64_t> parts_step_;
  std::optional<Time> step_ended_;
  std::vector<std::pair<Time, Time>> waits_;  // of this step, apart and in order
  // A scope on a device ends when its work is queued, so its wait may seem to begin before the step does.
  std::chrono::nanoseconds unplaced_wait_{};
};

Handler Stragglers::handler_for(const Worker& worker) { return Process{*this, worker}; }

// A scope may hide a collective, in which the fast ranks take longer. So scopes alone may name only a
// minority, and only if the time outside collectives has shown nothing.
std::vector<Anomaly> Stragglers::find() {
  has_news_ = false;
  const std::map<Worker, Lag> slow_outside = slow_ranks(outside_, Median::lower);
  std::map<Worker, std::pair<std::string, Lag>> worst_scopes;
  for (auto& [name, paces] : scopes_) {
    for (const auto& [worker, lag] :
         slow_ranks(paces, slow_outside.empty() ? Median::upper : Median::lower)) {
      auto& worst = worst_scopes[worker];
      if (lag.excess() > worst.second.excess()) worst = {name, lag};
    }
  }
  std::vector<std::pair<Worker, Anomaly>> found;
  for (const auto& [worker, lag] : slow_outside) {
    found.emplace_back(worker,
                       anomaly_of(worker, lag, "training.step_time", "of a step outside collectives"));
    if (const auto scope = worst_scopes.find(worker); scope != worst_scopes.end())
      found.back().second.message += " It loses most in " + core::quote(scope->second.first) + '.';
  }
  if (slow_outside.empty()) {
    for (const auto& [worker, scope] : worst_scopes)
      found.emplace_back(worker, anomaly_of(worker, scope.second, scope.first + ".duration",
                                            "in " + core::quote(scope.first)));
  }
  return join_by_host(std::move(found));
}

// Two ranks of a host, of which one resumed after the other had ended, are taken for the same slow device.
std::vector<Anomaly> Stragglers::join_by_host(std::vector<std::pair<Worker, Anomaly>> found) const {
  std::ranges::stable_sort(found, {}, [&](const auto& each) { return lives_.at(each.first).began; });
  for (auto earlier = found.begin(); earlier != found.end(); ++earlier) {
    auto& [worker, anomaly] = *earlier;
    Time ended = lives_.at(worker).ended;
    for (auto later = std::next(earlier); later != found.end();) {
      const Life& life = lives_.at(later->first);
      if (later->first.host != worker.host || life.began < ended ||
          life.first_step <= lives_.at(worker).first_step) {
        ++later;
        continue;
      }
      ended = life.ended;
      anomaly.severity = std::max(anomaly.severity, later->second.severity);
      anomaly.message +=
          " After a restart that host was slow again, as rank " + core::printable(later->first.rank) + '.';
      later = found.erase(later);
    }
    anomaly.message +=
        " Check its device, its data and what else its host, " + core::printable(worker.host) + ", runs.";
  }
  std::ranges::stable_sort(found, {}, [](const auto& each) { return each.first; });
  std::vector<Anomaly> anomalies;
  anomalies.reserve(found.size());
  for (auto& [worker, anomaly] : found) anomalies.push_back(std::move(anomaly));
  return anomalies;
}

}  // namespace ringtap::job
