// The inference handler, against an independent computation and on a real trace.
#include <malloc.h>

#include <fstream>
#include <numeric>
#include <random>
#include <set>

#include <rapidcheck.h>

#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using test::agrees_with;
using test::Replay;
using test::second;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

TEST(Inference, AThousandTokensInTenRequestsOf100Milliseconds) {
  Replay replay;
  for (int i = 1; i <= 10; ++i)
    replay.emit(inference::Stop{replay.label("m"), 100ms, 100}, second + (i + 1) / 2 * second / 10);
  const InferenceSummary summary = replay.snapshot().inference.at(0);
  EXPECT_EQ(std::tie(summary.model, summary.requests, summary.tokens), std::tuple("m", 10, 1000));
  EXPECT_DOUBLE_EQ(summary.mean_seconds, 0.1);
  EXPECT_DOUBLE_EQ(summary.tokens_per_second, 1000);
  EXPECT_DOUBLE_EQ(summary.wall_tokens_per_second, 2000);  // two at a time
}

TEST(Inference, RequestsEqualAnIndependentComputation) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    Replay replay;
    InferenceSummary expected;
    std::vector<double> latencies;
    std::vector<double> first_tokens;
    std::vector<double> output_tokens;
    for (std::int64_t span = 1, end = 2 + static_cast<std::int64_t>(random() % 200); span != end; ++span) {
      const Label model = replay.label("m");
      const std::chrono::microseconds first{1 + random() % 100'000};
      const std::chrono::microseconds rest{random() % 9'000'000};
      const std::uint64_t tokens = random() % 5;
      const std::uint64_t fate = random() % 6;  // 0 in flight, 1 failed, 2 cancelled
      const bool is_end_first = random() % 2 == 0;
      replay.emit(inference::Stop{replay.label("another"), 1s, 9}, second);
      if (!is_end_first) replay.emit(inference::Start{model, span}, second);
      if (fate == 1) replay.emit(inference::Exception{model, "no", {}, span}, second);
      if (fate > 1)
        replay.emit(inference::Stop{model, first + rest, tokens, 3, first, {}, fate == 2, span}, second);
      if (is_end_first) replay.emit(inference::Start{model, span}, second);

      ++(fate == 0 ? expected.in_flight : expected.requests);
      expected.failures += fate == 1 ? 1 : 0;
      if (fate < 2) continue;
      expected.tokens += tokens;
      expected.total_seconds += std::chrono::duration<double>{first + rest}.count();
      first_tokens.push_back(std::chrono::duration<double>{first}.count());
      expected.cancellations += fate == 2 ? 1 : 0;
      if (fate > 2) latencies.push_back(std::chrono::duration<double>{first + rest}.count());
      if (fate > 2 && tokens > 1)
        output_tokens.push_back(std::chrono::duration<double>{rest}.count() /
                                static_cast<double>(tokens - 1));
    }
    const Snapshot snapshot = replay.snapshot();
    const InferenceSummary& actual = snapshot.inference.at(1);
    const auto counts = [](const InferenceSummary& s) {
      return std::tuple{s.requests, s.in_flight, s.failures, s.cancellations, s.tokens};
    };
    RC_ASSERT(counts(actual) == counts(expected));
    RC_ASSERT(actual.input_tokens == 3 * first_tokens.size());
    RC_ASSERT(std::abs(actual.total_seconds - expected.total_seconds) < 1e-9);
    RC_ASSERT(std::abs(actual.tokens_per_second * expected.total_seconds -
                       static_cast<double>(expected.tokens)) < 1e-6);
    RC_ASSERT(std::abs(actual.mean_tokens * static_cast<double>(first_tokens.size()) -
                       static_cast<double>(expected.tokens)) < 1e-6);
    RC_ASSERT(agrees_with(actual.latency, latencies) &&
              agrees_with(actual.time_to_first_token, first_tokens) &&
              agrees_with(actual.time_per_output_token, output_tokens));
    if (!latencies.empty())
      RC_ASSERT(agrees_with(snapshot.find("inference.stop.duration", {{"model", "m"}})->total, latencies));
  }));
}

TEST(Inference, TheCacheEqualsASetOfNames) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    Replay replay;
    std::set<std::string> cached{"0"};
    std::vector<double> load_times{1};
    double hits = 0;
    replay.emit(inference::ModelLoad{replay.label("0"), 1s});
    for (std::uint64_t events = random() % 100; events != 0; --events) {
      const std::string name = std::to_string(random() % 6);
      const std::uint64_t kind = random() % 16;
      if (kind == 0) {
        replay.emit(inference::CacheClear{});
        cached.clear();
      } else if (kind < 5) {
        replay.emit(inference::ModelEvict{replay.label(name)});
        cached.erase(name);
      } else if (kind < 10) {
        replay.emit(inference::ModelHit{replay.label(name)});
        ++hits;
      } else {
        replay.emit(inference::ModelLoad{replay.label(name), 1s * kind});
        cached.insert(name);
        load_times.push_back(static_cast<double>(kind));
      }
    }
    const Snapshot snapshot = replay.snapshot();
    RC_ASSERT(snapshot.model_caches.at(0).models_cached == cached.size());
    RC_ASSERT(snapshot.model_caches[0].hit_rate == hits / (hits + static_cast<double>(load_times.size())));
    RC_ASSERT(agrees_with(snapshot.model_caches[0].load_time, load_times));
    for (const InferenceSummary& model : snapshot.inference)
      RC_ASSERT(model.is_cached == cached.contains(model.model));
  }));
}

// The arrivals and sizes are real. The speed is simulated: a fixed cost, a time for each prompt token, and
// one for each output token, which is a third longer from request `slow_from` on.
Snapshot replay_trace(std::size_t slow_from, std::vector<double>& latencies, std::uint64_t& all_tokens) {
  std::ifstream file{*test::data_folder() / "inference" / "azure_2023_conv.csv"};
  Replay replay;
  const Label model = replay.label("m");
  const std::vector<double> jitter = test::gaussian(20'000, 1, 1, 0.05);
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    const std::int64_t input = std::stoll(line.substr(line.find(',') + 1));
    const std::int64_t tokens = std::stoll(line.substr(line.rfind(',') + 1));
    const double arrival = 3600 * std::stod(line.substr(11, 2)) + 60 * std::stod(line.substr(14, 2)) +
                           std::stod(line.substr(17, 10));
    const std::chrono::duration<double> first = 20ms + 50us * input;
    const std::chrono::duration<double> duration = first + 25ms * (tokens - 1) * jitter.at(latencies.size()) *
                                                               (latencies.size() < slow_from ? 1 : 4.0 / 3);
    replay.emit(inference::Stop{model, duration, tokens, input, first},
                std::llround((arrival + duration.count()) * 1e9));
    latencies.push_back(duration.count());
    all_tokens += static_cast<std::uint64_t>(tokens);
  }
  return replay.snapshot();
}

TEST(Inference, ARealTraceHasExactTotalsCloseQuantilesAndAnAlarmOnlyIfItSlows) {
  REQUIRE_TEST_DATA();
  std::vector<double> latencies;
  std::uint64_t tokens = 0;
  const Snapshot snapshot = replay_trace(1'000'000, latencies, tokens);
  const InferenceSummary& summary = snapshot.inference.at(0);
  EXPECT_EQ(std::tie(summary.requests, summary.tokens), std::tuple(19'366, tokens));
  EXPECT_NEAR(summary.total_seconds, std::accumulate(latencies.begin(), latencies.end(), 0.0), 1e-4);
  EXPECT_TRUE(agrees_with(summary.latency, latencies));
  EXPECT_THAT(snapshot.anomalies, IsEmpty());
  latencies.clear();
  EXPECT_THAT(replay_trace(10'000, latencies, tokens).anomalies,
              ElementsAre(Field(&Anomaly::row, testing::AllOf(testing::Gt(9900), testing::Lt(10'100)))));
}

TEST(Inference, SilenceIsAStallOnlyWithARequestInFlight) {
  Replay replay;
  std::int64_t now = second;
  const auto wait_an_hour = [&] {
    for (int minute = 0; minute != 60; ++minute) replay.tick(now += 60 * second, false);
    return replay.snapshot().anomalies;
  };
  replay.emit(inference::Start{{}, 99}, now);  // its end was dropped
  for (std::int64_t span = 1; span != 20; ++span) {
    replay.emit(inference::Start{{}, span}, now += second);
    replay.emit(inference::Stop{.duration = 1s, .span = span}, now += second);
  }
  replay.emit(inference::Stop{.duration = 1s, .span = 20}, now);
  replay.emit(inference::Start{{}, 20}, now);
  EXPECT_THAT(wait_an_hour(), IsEmpty());
  replay.emit(inference::Start{{}, 21}, now);
  replay.tick(now += second, false);
  EXPECT_THAT(replay.snapshot().anomalies, IsEmpty());
  EXPECT_THAT(wait_an_hour(), ElementsAre(Field(&Anomaly::kind, AnomalyKind::stall)));
}

TEST(Inference, ADroppedStopIsNoStall) {
  Replay replay;
  for (std::int64_t span = 1; span != 20; ++span) {
    replay.emit(inference::Stop{.span = span - 1}, second);
    replay.emit(inference::Start{{}, span}, second);
  }
  for (std::int64_t minute = 0; minute != 60; ++minute) {
    const core::Record tick = core::make_tick(second + 60 * second * minute, false, 1,
                                              minute == 0 ? core::dropped_work::requests : 0);
    replay.pipeline().feed({&tick, 1});
  }
  EXPECT_THAT(replay.snapshot().anomalies, IsEmpty());
}

TEST(Inference, RequestsWithOneTokenOrNoneAreWatchedToo) {
  for (const inference::Stop& shape :
       {inference::Stop{.tokens = 1, .input_tokens = 20, .time_to_first_token = 1ms},
        inference::Stop{.tokens = 0, .input_tokens = 20}, inference::Stop{.tokens = 0}}) {
    Replay replay;
    for (int i = 0; i != 3000; ++i) {
      inference::Stop stop = shape;
      stop.duration = (i < 2000 ? 10ms : 100ms) + 1us * (i % 7);
      replay.emit(stop, second);
    }
    EXPECT_THAT(replay.snapshot().anomalies,
                ElementsAre(Field(&Anomaly::row, testing::AllOf(testing::Ge(2000), testing::Lt(2030)))));
  }
}

// The bounds are those of docs/monitor.md.
TEST(Inference, AMillionModelsAndTenThousandExperimentsStayWithinTheStatedMemory) {
  if (test::is_sanitized) GTEST_SKIP() << "a sanitizer has its own allocator";
  const auto mebibytes_for = [](std::size_t count, bool are_experiments) {
    const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::size_t before = in_use();
    Replay replay;
    for (std::size_t i = 0; i != count; ++i) {
      const std::string name = "name " + std::to_string(i);
      const Label model = replay.label(are_experiments ? "m" : name);
      replay.emit(inference::Stop{model, 20ms, 10, 5, 2ms}, second, are_experiments ? name : "");
      if (are_experiments) replay.emit(harness::StageStop{model, 1s, "done"}, second, name);
    }
    replay.tick(second, true);
    const std::size_t used = in_use() - before;
    const Snapshot snapshot = replay.pipeline().snapshot("").finish();
    std::uint64_t requests = 0;
    for (const InferenceSummary& summary : snapshot.inference) requests += summary.requests;
    EXPECT_EQ(requests, count);
    EXPECT_EQ(snapshot.experiments.size(), are_experiments ? count : 0);
    return used >> 20U;
  };
  EXPECT_LT(mebibytes_for(1'000'000, false), 100);
  EXPECT_LT(mebibytes_for(10'000, true), 100);
}

}  // namespace
}  // namespace ringtap
