// The evidence of anomalies outside servers, the ends of their incidents, and the rates of counts.
#include <random>

#include "support/support.hpp"

namespace ringtap {
namespace {

using test::Replay;
using test::second;
using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

// A step loads its data, computes, and logs.
struct TimedLoop {
  double load = 0.01;  // seconds
  double compute = 0.08;
  double untimed = 0.01;
  double rate = 1e-3;
  double loss = 2;
  double norm = 1;
  int steps_per_tick = 0;

  Replay replay{};
  std::mt19937_64 random{1};
  std::int64_t now = 1000 * second;
  std::int64_t step = 0;

  double noisy(double value) { return value * std::lognormal_distribution<>{0, 0.02}(random); }
  Series series(std::string_view name) {
    return detail::Codec<Series>::from_id(replay.catalogue().add_series(name));
  }

  std::vector<Anomaly> run(int steps) {
    for (const std::int64_t end = step + steps; step != end; ++step) {
      for (const auto& [name, usual] : {std::pair{"data_load", load}, {"compute", compute}}) {
        const std::chrono::duration<double> took{noisy(usual)};
        replay.emit(user::Scope{series(name), took}, now += std::llround(took.count() * 1e9));
      }
      now += std::llround(noisy(untimed) * 1e9);
      replay.emit(user::Value{series("temperature"), noisy(60)}, now);
      replay.emit(user::Value{series("lr"), rate *= 0.9999}, now);
      replay.emit(user::Value{series("grad_norm"), noisy(norm)}, now);
      replay.emit(training::Step{.step = step, .loss = noisy(loss *= 0.9995)}, now);
      if (steps_per_tick != 0 && step % steps_per_tick == 0) replay.tick(now, true);
    }
    return replay.snapshot().anomalies;
  }
};

auto is_of(EvidenceKind kind, const std::string& name) {
  return AllOf(Field(&Evidence::kind, kind), Field(&Evidence::name, name));
}

TEST(Evidence, ASlowStepIsOneMessageThatNamesTheScopeWhichTookTheTime) {
  TimedLoop loop;
  std::vector<Anomaly> ends;
  loop.replay.pipeline().tap_recoveries([&](const Anomaly& anomaly) { ends.push_back(anomaly); });
  EXPECT_THAT(loop.run(600), IsEmpty());
  const Time onset{std::chrono::nanoseconds{loop.now}};
  loop.load = 0.08;
  const std::vector<Anomaly> told = loop.run(300);
  ASSERT_THAT(told, ElementsAre(Field(&Anomaly::series, "training.step_time")));
  EXPECT_THAT(told[0].message, HasSubstr("With it, data_load.duration rose to"));
  ASSERT_THAT(told[0].evidence, ElementsAre(is_of(EvidenceKind::scope, "data_load.duration")));
  EXPECT_NEAR(told[0].evidence[0].figures.at("before"), 0.01, 0.001);
  EXPECT_NEAR(told[0].evidence[0].figures.at("now"), 0.08, 0.008);
  EXPECT_LT(std::chrono::abs(told[0].began.value() - onset), std::chrono::seconds{2});
  EXPECT_THAT(ends, IsEmpty());

  loop.load = 0.01;
  const std::vector<Anomaly> later = loop.run(300);
  ASSERT_THAT(ends, ElementsAre(Field(&Anomaly::message, HasSubstr("training.step_time is back to normal"))));
  EXPECT_THAT(later, ElementsAre(Field(&Anomaly::ended, ends[0].ended)));
}

TEST(Evidence, ASlowdownThatStaysEndsAsUsualAfterAnHour) {
  TimedLoop loop{0.1, 0.8, 0.1};
  std::vector<std::string> ends;
  loop.replay.pipeline().tap_recoveries([&](const Anomaly& anomaly) { ends.push_back(anomaly.message); });
  loop.run(300);
  loop.load = 1.1;
  loop.run(1700);
  EXPECT_THAT(ends, IsEmpty());
  loop.run(200);
  EXPECT_THAT(ends, ElementsAre(HasSubstr("is now taken as usual")));
}

TEST(Evidence, WhereNothingStandsOutThereIsNone) {
  TimedLoop loop;
  loop.run(600);
  loop.untimed = 0.08;
  EXPECT_THAT(loop.run(300), ElementsAre(Field(&Anomaly::evidence, IsEmpty())));
}

TEST(Evidence, ASpikeHasWhatMovedBeforeItInThatOrder) {
  TimedLoop loop;
  loop.run(600);
  loop.rate *= 10;
  loop.run(1);
  loop.norm = 4;
  loop.run(1);
  loop.loss *= 3;
  const std::vector<Anomaly> told = loop.run(1);
  ASSERT_THAT(told, ElementsAre(Field(&Anomaly::series, "training.step.loss")));
  EXPECT_THAT(told[0].evidence,
              ElementsAre(is_of(EvidenceKind::series, "lr"), is_of(EvidenceKind::series, "grad_norm")));
  EXPECT_THAT(told[0].message, HasSubstr("With it, lr rose to"));
}

TEST(Evidence, IsTheSameHoweverTheBatchesAreCut) {
  for (const double scale : {1.0, 0.001}) {  // the second has many steps in each cell of a timeline
    std::vector<std::vector<std::pair<std::string, std::vector<Evidence>>>> results;
    for (const int steps_per_tick : {0, 1, 7}) {
      TimedLoop loop{0.01 * scale, 0.08 * scale, 0.01 * scale};
      loop.steps_per_tick = steps_per_tick;
      loop.run(2000);
      loop.load *= 20;
      results.emplace_back();
      for (const Anomaly& anomaly : loop.run(500))
        results.back().emplace_back(anomaly.message, anomaly.evidence);
    }
    EXPECT_FALSE(results[0].empty());
    EXPECT_THAT(results, testing::Each(results[0]));
  }
}

TEST(Evidence, AStallEndsWithTheNextStep) {
  TimedLoop loop;
  loop.run(50);
  for (int i = 0; i != 200; ++i) loop.replay.tick(loop.now += second, false);
  EXPECT_THAT(loop.replay.snapshot().anomalies, ElementsAre(Field(&Anomaly::ended, std::nullopt)));
  const Anomaly stall = loop.run(20).at(0);
  EXPECT_NEAR(std::chrono::duration<double>{stall.ended.value() - stall.began.value()}.count(), 200.6, 0.6);
}

TEST(Counts, TheRateIsWatchedAndTheIncrementsAreNot) {
  for (const double usual : {0.2, 300.0}) {
    Replay replay;
    std::mt19937_64 random{1};
    const Series misses = detail::Codec<Series>::from_id(replay.catalogue().add_series("cache_miss"));
    double now = 1000;
    const auto run = [&](double rate, int increments) {
      for (int i = 0; i != increments; ++i) {
        now += std::exponential_distribution<>{rate}(random);
        replay.emit(user::Count{misses, 2}, std::llround(now * 1e9));
      }
      return replay.snapshot();
    };
    const Snapshot calm = run(usual, usual < 1 ? 3000 : 60'000);
    EXPECT_THAT(calm.anomalies, IsEmpty());
    EXPECT_NEAR(calm.find("cache_miss.rate")->total.mean, 2 * usual, 0.1 * usual);
    EXPECT_THAT(run(10 * usual, 10'000).anomalies,
                AllOf(testing::Not(IsEmpty()), testing::Each(Field(&Anomaly::series, "cache_miss.rate"))));
  }
}

TEST(Counts, AProcessThatWasStoppedHasNoRateForThatTime) {
  Replay replay;
  const Series hits = detail::Codec<Series>::from_id(replay.catalogue().add_series("hit"));
  std::int64_t now = 1000 * second;
  for (int i = 0; i != 8000; ++i) {
    replay.emit(user::Count{hits, 1}, now += second / 50);
    if (i != 7010) continue;
    const core::Pause pause{now, now + 4 * second};
    const core::Record tick = core::make_tick(now = pause.end, false, 0, 0, pause);
    replay.pipeline().feed({&tick, 1});
  }
  const Snapshot snapshot = replay.snapshot();
  EXPECT_THAT(snapshot.anomalies, IsEmpty());
  EXPECT_EQ(snapshot.find("hit.rate")->total.min, 50);
}

}  // namespace
}  // namespace ringtap
