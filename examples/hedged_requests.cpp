// A client that hedges against replicas which sometimes stall, with the delay that ringtap learns.
//
// It runs the same load twice: first waiting for each primary, then sending a backup and cancelling the
// loser. Requests differ in size, so the budget is in tokens.
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <random>
#include <thread>

#include <ringtap/ringtap.hpp>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr unsigned clients = 50;
constexpr int requests_per_client = 100;

// About 10 ms for 100 tokens. One attempt in a hundred meets a pause of a second.
std::chrono::duration<double> replica_time(double tokens, std::mt19937& random) {
  const bool stalls = std::bernoulli_distribution{0.01}(random);
  return 100us * tokens * std::lognormal_distribution{0.0, 0.1}(random) + (stalls ? 1s : 0s);
}

// The attempts of one request. Those still running are cancelled when it dies.
class Race {
 public:
  void send(std::chrono::duration<double> time, ringtap::Label replica) {
    const int index = static_cast<int>(attempts_.size());
    // The span begins here, and ends on the attempt's thread.
    attempts_.emplace_back([this, index, time, span = ringtap::inference::Span{{.model = replica}}](
                               const std::stop_token& stop) mutable {
      std::unique_lock lock{mutex_};
      changed_.wait_for(lock, stop, time, [] { return false; });
      if (stop.stop_requested() || winner_) return span.cancel();
      span.stop();
      winner_ = index;
      changed_.notify_all();
    });
  }

  bool is_answered_within(std::chrono::nanoseconds time) {
    std::unique_lock lock{mutex_};
    return changed_.wait_for(lock, time, [&] { return winner_.has_value(); });
  }

  int wait_for_winner() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return winner_.has_value(); });
    return winner_.value_or(0);
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<int> winner_;
  std::vector<std::jthread> attempts_;  // last: they use the above
};

void run_client(unsigned seed, ringtap::Hedger& hedger, const char* experiment, bool hedges) {
  const ringtap::ExperimentScope scope{experiment};
  const ringtap::Label replicas{"replicas"};
  std::mt19937 random{seed};
  for (int request = 0; request != requests_per_client; ++request) {
    const ringtap::Hedger::Cost tokens{100 * std::lognormal_distribution{0.0, 0.5}(random)};
    const auto primary = replica_time(tokens.amount, random);
    const auto backup = replica_time(tokens.amount, random);
    const Clock::time_point start = Clock::now();
    Race race;
    hedger.begin(tokens);
    race.send(primary, replicas);
    if (hedges && !race.is_answered_within(hedger.delay()) && hedger.try_hedge(tokens))
      race.send(backup, replicas);
    const int winner = race.wait_for_winner();
    hedger.finish(winner, Clock::now() - start);
  }
}

}  // namespace

int main() try {
  ringtap::Options options = ringtap::Options::from_environment();
  options.ring_bytes = 64 << 10U;  // there are many threads, and each emits little
  ringtap::Monitor monitor{options};
  ringtap::Hedger hedger{monitor, "p98", {.quantile = 0.98, .budget = 0.1}};
  for (const bool hedges : {false, true}) {
    std::vector<std::jthread> threads;
    for (unsigned seed = 0; seed != clients; ++seed)
      threads.emplace_back(run_client, seed, std::ref(hedger), hedges ? "hedged" : "waiting", hedges);
  }

  const ringtap::Snapshot snapshot = monitor.snapshot();
  std::printf("           p50 ms    p99 ms  p99.9 ms  extra load  cancelled  extra tokens\n");
  for (std::size_t i = 0; i != snapshot.hedging.size(); ++i) {
    const ringtap::HedgingSummary& run = snapshot.hedging[i];
    std::printf("%-8s %8.1f  %8.1f  %8.1f  %9.1f%%  %9lu  %11.1f%%\n", run.experiment.c_str(),
                run.latency.p50 * 1e3, run.latency.p99 * 1e3, run.latency.p999 * 1e3, run.extra_load * 100,
                snapshot.inference.at(i).cancellations, run.extra_cost * 100);
  }
  std::printf("The delay has settled at %.1f ms.\n",
              std::chrono::duration<double, std::milli>{hedger.delay()}.count());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
