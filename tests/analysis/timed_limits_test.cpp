// Limits on shares, on rates and over time: their text, and what they find in a pipeline that is fed by hand.
#include "analysis/timed_limits.hpp"

#include <random>

#include <rapidcheck.h>

#include "analysis/limit_matching.hpp"
#include "analysis/rules.hpp"
#include "core/format.hpp"
#include "support/support.hpp"

namespace ringtap::analysis {
namespace {

using namespace std::chrono_literals;
using explain::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(LimitText, ReadsAsItsOwnerWritesIt) {
  const auto reads_as = [](const char* text, const Limit& limit) {
    EXPECT_EQ(spell(parse_limit(text)), spell(limit)) << text;
  };
  reads_as("wait:p99 > 200 ms for 5 minutes",
           {.series = "wait", .quantile = 0.99, .above = 200, .unit = "ms", .lasting = 5min});
  reads_as("*:Failures>1%:low over 1.5m FOR 1d",
           {"*", {}, 1, {}, "%", Severity::low, Measure::failures, 90s, 24h});
  reads_as("beat:rate<1/min", {.series = "beat", .below = 1, .unit = "/min", .measure = Measure::rate});
  reads_as("failures>1%", {.series = "failures", .above = 1});
  for (const char* text : {"a:p99>200ms over 1min for 5min:high", "*:cancellations>0.05 over 90s:low",
                           "a:b:mean<3 for 2h:critical", "beat:rate<1/min:high", "job:rate:value>5:high"})
    EXPECT_THAT(spell(parse_limit(text)), ElementsAre(text));
  EXPECT_EQ(parse_limit("job:rate:value>5").series, "job:rate");
}

TEST(LimitText, AMistakeIsRefusedWithItsCure) {
  for (const auto& [text, cure] :
       std::map<std::string, std::string>{{"a>=3", "with no ="},
                                          {":failures>1%", "* for all"},
                                          {"*:failures>5", "as 1% or 0.01"},
                                          {"*:failures<5%", "only be too high"},
                                          {"*:failures>5ms", "the unit %"},
                                          {"a:rate>5ms", "/s, /min or /h"},
                                          {"a:rate<0", "when nothing comes"},
                                          {"a>5/s", "put :rate after the name"},
                                          {"a>5 over 5min", ":mean or :p99"},
                                          {"a>5 for 5", "as in for 5min"},
                                          {"a>5 for", "as in for 5min"},
                                          {"a>5 for 200ms", "whole seconds"},
                                          {"a>5 for 1e300h", "30 days"},
                                          {"a>5 for 1s for 2s", "twice"},
                                          {"a>5ms during 5min", "\"during\" cannot follow"},
                                          {"a>5 during 5min", "\"during\" cannot follow"}}) {
    EXPECT_THAT([bad = text] { parse_limit(bad); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr(cure)))
        << text;
  }
  EXPECT_THROW(check({.series = "a", .quantile = 0.5, .above = 1, .measure = Measure::rate}),
               std::invalid_argument);
  EXPECT_THROW(check({.series = "a", .above = 1, .lasting = -1s}), std::invalid_argument);
}

TEST(LimitNames, OneThatMatchesNothingSuggestsWhatWasMeant) {
  const RunNames names{{"train/loss", "request.duration", "cache_miss.count", "acc"}, {"llama"}};
  const auto said_of = [&](const char* limit) {
    return unmatched(parse_limit(limit), names).value_or(Unmatched{}).sentence;
  };
  for (const char* limit : {"*loss>1", "cache_miss:rate>1", "Llama:failures>1%", "*:cancellations>1%"})
    EXPECT_EQ(said_of(limit), "") << limit;
  EXPECT_EQ(said_of("reqeust.duration>1"),
            "the limit for \"reqeust.duration\" matches no series; did you mean \"request.duration\"?");
  EXPECT_THAT(said_of("loss>1"), HasSubstr("\"train/loss\"?"));
  EXPECT_THAT(said_of("request:p99>1"), HasSubstr("\"request.duration\"?"));
  EXPECT_THAT(said_of("lama:failures>1%"), HasSubstr("no model's requests; did you mean \"llama\"?"));
  EXPECT_THAT(said_of("requests:failures>1%"), HasSubstr("or * for all"));
  EXPECT_THAT(said_of("failures>1% for 5min"), HasSubstr("write *:failures>1%"));
  EXPECT_EQ(said_of("val_acc<1"), "the limit for \"val_acc\" matches no series");
}

// A run under one limit. Times are seconds since a whole hour.
class LimitedRun {
 public:
  static constexpr std::int64_t origin = 1'800'000'000;

  explicit LimitedRun(std::string_view limit)
      : replay_{{.rules = {{"*", Preset::none}}, .limits = {parse_limit(limit)}, .stall_floor = {}}} {
    const auto note = [this](const char* what) {
      return [this, what](const Anomaly& anomaly) {
        if (anomaly.kind != AnomalyKind::limit) return;
        told.push_back(
            what +
            std::to_string(core::seconds_of(anomaly.ended.value_or(anomaly.time.value_or(Time{}))) - origin));
        told.back().erase(told.back().find('.'));
        anomalies.push_back(anomaly);
      };
    };
    replay_.pipeline().tap_anomalies(note("passed at "));
    replay_.pipeline().tap_recoveries(note("over at "));
  }

  static std::int64_t at(double seconds) { return origin * test::second + std::llround(seconds * 1e9); }

  void value(const char* name, double value, double time) {
    replay_.emit(user::Value{series(name), value}, at(time));
  }
  void count(const char* name, double count, double time) {
    replay_.emit(user::Count{series(name), count}, at(time));
  }
  void request(const char* model, Outcome outcome, double time) {
    const Label label = replay_.label(model);
    if (outcome == Outcome::failed) return replay_.emit(inference::Exception{.model = label}, at(time));
    replay_.emit(inference::Stop{.model = label, .duration = 1s, .cancelled = outcome == Outcome::cancelled},
                 at(time));
  }
  void tick(double time) { replay_.tick(at(time), true); }
  pipeline::Pipeline& pipeline() { return replay_.pipeline(); }

  std::vector<std::string> told;
  std::vector<Anomaly> anomalies;

 private:
  Series series(const char* name) {
    return detail::Codec<Series>::from_id(replay_.catalogue().add_series(name));
  }

  test::Replay replay_;
};

TEST(TimedLimit, AQuantileThatMustLastIgnoresABlipAndIsToldOnceWithItsEnd) {
  LimitedRun run{"wait_ms:p99>0.2s for 5min"};
  for (int second = 0; second != 3000; ++second) {
    const bool is_slow = (second >= 100 && second < 130) || (second >= 1000 && second < 2000);
    run.value("wait_ms", is_slow ? 900 : 50, second + 0.5);
  }
  // The third slow sample is of second 1002. The last has left the window at 2060, and the calm lasts 5 min.
  ASSERT_THAT(run.told, ElementsAre("passed at 1303", "over at 2360"));
  EXPECT_EQ(
      run.anomalies[0].message,
      "The p99 of wait_ms has been over its limit of 200 for 5 min: 60 of 60 samples in the last 1 min were, "
      "up to 900.");
  EXPECT_EQ(run.anomalies[0].began, Time{std::chrono::nanoseconds{LimitedRun::at(1003)}});
  EXPECT_THAT(run.anomalies[1].message, HasSubstr("wait_ms is within its limit of 200 again"));
}

TEST(TimedLimit, OnValuesOneGoodSampleStartsTheTimeAgain) {
  LimitedRun run{"queue>100 for 1min"};
  for (int second = 0; second != 300; second += 10)
    run.value("queue", second == 50 || second > 150 ? 100 : 101, second);
  EXPECT_THAT(run.told, ElementsAre("passed at 121", "over at 221"));
}

TEST(TimedLimit, AMeanWaitsForAWholeWindow) {
  LimitedRun run{"queue:mean>10 over 10s"};
  for (int second = 0; second != 100; ++second)
    run.value("queue", second == 0 || second == 50 ? 200 : 0, second);
  EXPECT_THAT(run.told, ElementsAre("passed at 51", "over at 71"));
}

TEST(TimedLimit, FewRequestsPassAShareOnlyIfTwentyWould) {
  LimitedRun half{"*:failures>50%"};
  for (int request = 0; request != 12; ++request) half.request("rare", Outcome::failed, request);
  EXPECT_THAT(half.told, ElementsAre("passed at 11"));

  LimitedRun outage{"*:failures>5% for 30s"};
  for (int second = 0; second != 200; ++second)
    outage.request("quiet", second < 100 ? Outcome::completed : Outcome::failed, second);
  EXPECT_THAT(outage.told, ElementsAre("passed at 133"));
}

TEST(TimedLimit, TwoFailuresPassNoShareAndEachModelHasItsOwn) {
  LimitedRun run{"*:failures>1%"};
  for (int request = 0; request != 2; ++request) run.request("rare", Outcome::failed, request);
  for (int request = 0; request != 1200; ++request) {
    const double time = 20 + request / 4.0;
    run.request("busy", request < 2 ? Outcome::failed : Outcome::cancelled, time);
    if (request >= 400) run.request("broken", request % 2 == 0 ? Outcome::failed : Outcome::completed, time);
  }
  ASSERT_THAT(run.told, ElementsAre("passed at 122"));
  EXPECT_THAT(run.anomalies[0].message,
              testing::StartsWith("inference.exception{model=\"broken\"} is over its limit of 1%: 4 of 8 "
                                  "requests in the last 1 min failed (50%)"));
}

TEST(TimedLimit, SilenceDoesNotEndAShare) {
  LimitedRun run{"llama:cancellations>50%"};
  for (int request = 0; request != 20; ++request) run.request("llama", Outcome::cancelled, 0);
  run.request("llama", Outcome::cancelled, 1000);
  for (int second = 2000; second != 2100; ++second) run.request("llama", Outcome::completed, second);
  EXPECT_THAT(run.told, ElementsAre("passed at 1", "over at 2061"));
}

TEST(TimedLimit, ARateFallsToNothingAndComesBack) {
  LimitedRun run{"beat:rate<2/min"};
  for (int second = 0; second <= 100; second += 10) run.value("beat", 0, second);
  run.tick(1000.5);
  ASSERT_THAT(run.told, ElementsAre("passed at 151"));
  EXPECT_EQ(run.anomalies[0].message,
            "The rate of beat is under its limit of 2/min: it was 1/min in the last 1 min.");
  for (int second = 2000; second <= 2100; second += 10) run.value("beat", 0, second);
  EXPECT_THAT(run.told, ElementsAre("passed at 151", "over at 2071"));
}

TEST(TimedLimit, ASeriesThatNeverBeginsHasNoRateEither) {
  LimitedRun run{"beat:rate<1/h"};
  run.value("other", 1, 0);
  run.tick(3000.5);
  EXPECT_THAT(run.told, IsEmpty());
  run.value("beat", 1, 4000);
  run.tick(4001.5);
  ASSERT_THAT(run.told, ElementsAre("passed at 3660", "over at 4001"));
  EXPECT_THAT(run.anomalies[0].message, HasSubstr("nothing came in the last 1 h"));
}

TEST(TimedLimit, ACountsRateIsThatOfItsTotal) {
  LimitedRun run{"miss:rate>100/s over 10s"};
  for (int second = 0; second != 40; ++second) run.count("miss", second < 30 ? 100 : 150, second);
  ASSERT_THAT(run.told, ElementsAre("passed at 31"));
  EXPECT_EQ(run.anomalies[0].value, 105);
}

TEST(TimedLimit, ATableWithTimesIsJudgedAlsoAcrossYearsOfSilence) {
  LimitedRun run{"depth>5 for 1h"};
  const SeriesIndex depth = run.pipeline().add_series({"depth", {}}, {});
  for (const double hours : {0.0, 1.0, 50'000.0, 50'000.5, 50'001.0, 50'001.5})
    run.pipeline().add_sample(depth, hours > 1 ? 9 : 1, unknown, LimitedRun::at(hours * 3600));
  run.pipeline().snapshot();
  EXPECT_THAT(run.told, ElementsAre("passed at 180003601"));
}

TEST(TimedLimit, ATableMayHaveOneRunAfterAnother) {
  LimitedRun run{"depth>5 for 1min"};
  for (const int level : {1, 9}) {
    const SeriesIndex depth = run.pipeline().add_series({"depth", {{"run", std::to_string(level)}}}, {});
    for (int second = 0; second != 100; ++second)
      run.pipeline().add_sample(depth, level, unknown, LimitedRun::at(second));
  }
  run.pipeline().snapshot();
  EXPECT_THAT(run.told, ElementsAre("passed at 61"));
}

TEST(TimedLimit, IsPassedWhereTheSortedWindowFirstIsWhereverTicksFall) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    const std::int64_t window = *rc::gen::element(7, 60, 120);
    const std::int64_t slice = window == 120 ? 2 : 1;
    const std::string limit = "v:p90>3 over " + std::to_string(window) + 's';
    LimitedRun plain{limit};
    LimitedRun ticked{limit};
    std::mt19937_64 random{seed};
    std::map<double, double> samples;
    for (double time = 0; time < 200;) {
      const double value = std::normal_distribution{time / 40, 1.0}(random);
      samples.emplace(time, value);
      plain.value("v", value, time);
      if (random() % 4 == 0) ticked.tick(time);
      ticked.value("v", value, time);
      time += static_cast<double>(1 + random() % 64) / 64;
    }
    RC_ASSERT(plain.told == ticked.told);
    for (std::int64_t end = slice; end < 200; end += slice) {
      std::vector<double> sorted;
      for (const auto& [time, value] : samples) {
        if (time >= static_cast<double>(end - window) && time < static_cast<double>(end))
          sorted.push_back(value);
      }
      std::ranges::sort(sorted);
      if (sorted.size() < 3 || sorted[sorted.size() - 3] <= 3 ||
          sorted[(sorted.size() * 9 + 9) / 10 - 1] <= 3)
        continue;
      RC_ASSERT(plain.told.at(0) == "passed at " + std::to_string(end));
      return;
    }
    RC_FAIL("the bound was never passed");
  }));
}

}  // namespace
}  // namespace ringtap::analysis
