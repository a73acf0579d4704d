#include "monitor/trial.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ringtap/events/inference.hpp>

#include "analysis/settings.hpp"
#include "core/diagnostics.hpp"
#include "core/text.hpp"

namespace ringtap::monitor {
namespace {

Stretches* join_trial(std::string_view path) try {
  const core::File file{path, O_RDWR};
  if (file.size() == sizeof(TrialFile)) {
    TrialFile& mapped = TrialFile::map(file);
    if (mapped.magic == TrialFile::own_magic) return new Stretches{mapped};
  }
  core::warn("this process is not measured: `ringtap overhead` is of another release than its library");
  return nullptr;
} catch (const std::system_error& error) {
  core::warn("this process is not measured: it cannot use " + core::quote(path) + ", which " +
             TrialFile::variable + " names (" + error.code().message() + ')');
  return nullptr;
}

void raise_to(TrialFile::Number& most, std::uint64_t number) noexcept {
  std::uint64_t seen = most;
  while (seen < number && !most.compare_exchange_weak(seen, number)) {
  }
}

rusage usage_of_this_thread() noexcept {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage;
}

}  // namespace

std::optional<Trial> Trial::find() {
  const std::string_view path = core::variable(TrialFile::variable);
  // Under the lock, so that no fork() finds a static half made.
  Stretches* const stretches = core::Runtime::instance().locked([&] {
    static Stretches* const joined = path.empty() ? nullptr : join_trial(path);
    return joined;
  });
  if (stretches == nullptr || stretches->file().is_over != 0) return std::nullopt;
  return Trial{*stretches};
}

// To a detector, a gap is a slow step, a rate that has fallen, or a jump in a smooth series. All of them keep
// running, as they are a part of the cost, but with the highest threshold that there is. The loss's detector
// takes steps that are missing, and no gap moves a share of failures, so those two get their own rules back.
void Trial::fit(Options& options) {
  constexpr double highest_threshold = 1000;
  std::vector<SeriesRule> added{{.series = "*", .threshold = highest_threshold}};
  for (const SeriesRule& kept :
       {SeriesRule{"training.step.loss", Preset::loss}, SeriesRule{"inference.exception", Preset::general}}) {
    added.push_back(kept);
    for (const SeriesRule& rule : options.rules) {
      if (core::glob_match(rule.series, kept.series)) added.emplace_back(rule).series = kept.series;
    }
  }
  options.rules.insert(options.rules.end(), added.begin(), added.end());
  options.limits.clear();
  analysis::add_setting(analysis::overhead_setting, "half of the events are left out", options.config);
}

core::HandlerSpec Trial::request_timer() const {
  constexpr double remembered = 256;  // requests
  const auto add = [stretches = stretches_, mean = 0.0, count = 0.0](const Event& event) mutable {
    const auto stop = event.as<inference::Stop>();
    const Duration time =
        stop ? stop->duration : event.as<inference::Exception>().value_or(inference::Exception{}).duration;
    count = std::min(count + 1, double{remembered});
    mean += (std::max(0.0, static_cast<double>(time.value())) - mean) / count;
    stretches->set_request_nanoseconds(mean);
  };
  return {"ringtap.overhead", {"inference.stop", "inference.exception"}, add, core::HandlerRank::builtin};
}

void Trial::begin(std::thread& consumer) const {
  clockid_t clock{};
  pthread_getcpuclockid(consumer.native_handle(), &clock);  // fails only for a thread that has ended
  ++stretches_->file().monitors;
  stretches_->begin(clock);
}

void Trial::begin_feed() noexcept {
  if (!faults_before_round_) faults_before_round_ = usage_of_this_thread().ru_minflt;
}

// An allocator does not say what one thread holds, but the kernel counts the pages that it was first to
// touch. Those between two rounds are of rings, snapshots and scrapes, and are given back.
void Trial::tick(const core::Record& tick, const core::Consumer& consumer, const core::RingPool& pool) {
  constexpr std::uint64_t interval = 100'000'000;  // nanoseconds
  const rusage usage = usage_of_this_thread();
  faults_ += usage.ru_minflt - std::exchange(faults_before_round_, std::nullopt).value_or(usage.ru_minflt);
  if (tick.time < next_time_ && !core::tick_settles(tick)) return;
  next_time_ = tick.time + interval;
  TrialFile& file = stretches_->file();
  const Counts counts = consumer.counts();
  file.emitted += counts.emitted - told_.emitted;
  file.dropped += counts.dropped - told_.dropped;
  told_ = counts;
  std::uint64_t rings = 0;
  pool.for_each_warm([&](core::RingIndex /*index*/, const core::Ring& /*ring*/) { ++rings; });
  raise_to(file.ring_bytes, rings * pool.settings().records * sizeof(core::Record));
  const long bytes = std::min(faults_ * sysconf(_SC_PAGESIZE), usage.ru_maxrss * 1024);
  raise_to(file.consumer_bytes, static_cast<std::uint64_t>(bytes));
}

}  // namespace ringtap::monitor
