// The watches of a server, on a simulated one: each incident is told with its cause, and nothing else is.
#include "support/server.hpp"

#include <random>

#include "analysis/rules.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using test::Replay;
using test::Scenario;
using test::second;
using test::SimulatedServer;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<Anomaly> anomalies_of(const SimulatedServer& server, const Options& options = {},
                                  const std::vector<test::Arrival>& arrivals = test::made_arrivals()) {
  Replay replay{options};
  server.run(arrivals, replay);
  return replay.snapshot().anomalies;
}

auto is_evidence(EvidenceKind kind, const std::string& name) {
  return AllOf(Field(&Evidence::kind, kind), Field(&Evidence::name, name));
}

struct ServerIncident {
  std::string name;
  Scenario scenario;
  double deadline;
  std::string series;  // a part of its name
  EvidenceKind kind;   // of the first evidence
  std::string cause;   // a part of that, and of the message
};

class ServerIncidents : public testing::TestWithParam<ServerIncident> {};

TEST_P(ServerIncidents, IsToldInTimeWithItsCauseAndSoIsItsEnd) {
  const ServerIncident& incident = GetParam();
  for (const auto& [rate, speed] : {std::pair{5.0, 1.0}, {2.5, 1.5}, {16.0, 0.25}}) {
    SCOPED_TRACE(rate);
    const SimulatedServer server{.scenario = incident.scenario,
                                 .rate = rate,
                                 .speed = speed,
                                 .fault_lasts = incident.deadline,
                                 .end = 1000};
    Replay replay;
    std::vector<Anomaly> ends;
    replay.pipeline().tap_recoveries([&](const Anomaly& anomaly) { ends.push_back(anomaly); });
    server.run(test::made_arrivals(), replay);
    const std::vector<Anomaly> told = replay.snapshot().anomalies;
    ASSERT_FALSE(told.empty());

    const Anomaly& first = told.front();
    EXPECT_GE(first.severity, Severity::medium);
    EXPECT_THAT(SimulatedServer::seconds_at(first.time.value()) - server.onset,
                AllOf(testing::Gt(0), testing::Le(incident.deadline)));
    EXPECT_NEAR(SimulatedServer::seconds_at(first.began.value()), server.onset, 60);
    EXPECT_THAT(first.series, HasSubstr(incident.series));
    ASSERT_THAT(first.evidence.size(), AllOf(testing::Ge(1), testing::Le(5)));
    EXPECT_EQ(first.evidence[0].kind, incident.kind) << first.message;
    EXPECT_THAT(first.message, HasSubstr(incident.cause));
    for (std::size_t i = 1; i < told.size(); ++i)
      EXPECT_GT(told[i].severity, told[i - 1].severity) << "only worse is news: " << told[i].message;

    if (incident.scenario == Scenario::one_hangs) {
      EXPECT_THAT(ends, IsEmpty());
      continue;
    }
    ASSERT_EQ(ends.size(), 1);
    EXPECT_GT(SimulatedServer::seconds_at(ends[0].ended.value()), server.onset + server.fault_lasts);
    EXPECT_THAT(ends[0].message, HasSubstr("back to normal"));
    EXPECT_THAT(told, Each(Field(&Anomaly::ended, ends[0].ended)));
  }
}

INSTANTIATE_TEST_SUITE_P(
    Server, ServerIncidents,
    testing::ValuesIn(std::vector<ServerIncident>{
        {"Errors", Scenario::errors, 30, "inference.exception", EvidenceKind::reason, "CUDA out of memory"},
        {"Overload", Scenario::overload, 60, "inference.stop.", EvidenceKind::series, "arrivals rose"},
        {"FirstToken", Scenario::first_token, 60, "first_token", EvidenceKind::request, "has slowed"},
        {"Decode", Scenario::decode, 30, "duration_per_token", EvidenceKind::scope, "decode_step"},
        {"Pauses", Scenario::pauses, 90, "gc.duration", EvidenceKind::scope, "holds up all requests"},
        {"Tenant", Scenario::tenant, 180, "duration_per_token", EvidenceKind::tag, "tenant=\"tenant-3\""},
        {"Worker", Scenario::worker, 180, "duration_per_token", EvidenceKind::tag, "worker=\"worker-5\""},
        {"OneHangs", Scenario::one_hangs, 180, "inference.stop", EvidenceKind::request, "req-hung"},
        {"Frozen", Scenario::frozen, 60, "inference.stop", EvidenceKind::series, "has stalled"}}),
    [](const auto& each) { return each.param.name; });

TEST(Server, AFailingTenantIsNamedWithItsReason) {
  for (std::uint64_t seed = 1; seed != 4; ++seed) {
    const auto told = anomalies_of({.scenario = Scenario::tenant_fails, .seed = seed});
    ASSERT_THAT(told.size(), AllOf(testing::Ge(1), testing::Le(2)));
    EXPECT_THAT(told.back().message, HasSubstr("tenant=\"tenant-3\""));
    EXPECT_THAT(told.back().evidence, Contains(is_evidence(EvidenceKind::reason, "no such adapter")));
  }
}

TEST(Server, WhatSlowsEverybodyIsBlamedOnNoTag) {
  for (const Scenario scenario : {Scenario::errors, Scenario::overload, Scenario::decode, Scenario::frozen}) {
    for (std::uint64_t seed = 2; seed != 5; ++seed) {
      for (const Anomaly& anomaly : anomalies_of({.scenario = scenario, .seed = seed}))
        EXPECT_THAT(anomaly.evidence, Each(Field(&Evidence::kind, testing::Ne(EvidenceKind::tag))))
            << anomaly.message;
    }
  }
}

TEST(Server, RealArrivalsAreQuiet) {
  REQUIRE_TEST_DATA();
  for (const auto& [trace, speed] : {std::pair{"azure_2023_conv.csv", 1.0},
                                     {"azure_2023_code.csv", 1.0},
                                     {"mooncake_conversation.csv", 0.2}}) {
    EXPECT_THAT(anomalies_of({.scenario = Scenario::real_arrivals, .speed = speed, .end = 3600}, {},
                             test::read_arrivals(trace)),
                IsEmpty())
        << trace;
  }
}

TEST(Server, ADailyCycleIsQuiet) {
  EXPECT_THAT(anomalies_of({.scenario = Scenario::daily, .rate = 1.6, .speed = 3, .end = 86'400}), IsEmpty());
}

TEST(Server, VerdictsAndEvidenceDoNotDependOnWhereTicksFall) {
  const auto essence = [](const std::vector<Anomaly>& anomalies) {
    std::vector<std::tuple<std::string, std::optional<Time>, std::optional<Time>, std::vector<Evidence>>> all;
    all.reserve(anomalies.size());
    for (const Anomaly& each : anomalies)
      all.emplace_back(each.message, each.time, each.ended, each.evidence);
    return all;
  };
  for (const Scenario scenario : {Scenario::overload, Scenario::decode, Scenario::pauses, Scenario::frozen}) {
    SimulatedServer server{.scenario = scenario, .onset = 200, .fault_lasts = 60, .end = 420};
    const auto without = essence(anomalies_of(server));
    server.tick_interval = 0.037;
    EXPECT_EQ(essence(anomalies_of(server)), without);
    EXPECT_FALSE(without.empty());
  }
}

TEST(Server, RulesAndTheStallFloorSwitchItsWatchesOff) {
  const Options none{.rules = {{"inference.*", Preset::none}}};
  EXPECT_THAT(anomalies_of({.scenario = Scenario::errors}, none), IsEmpty());
  EXPECT_THAT(anomalies_of({.scenario = Scenario::tenant}, none), IsEmpty());
  EXPECT_THAT(
      anomalies_of({.scenario = Scenario::pauses},
                   {.rules = {{"gc.duration", Preset::none}, {"decode_step.duration", Preset::none}}}),
      IsEmpty());
  EXPECT_THAT(anomalies_of({.scenario = Scenario::one_hangs}, {.stall_floor = 0s}), IsEmpty());
}

TEST(Server, ClientsThatTimeOutAreToldEvenWithNoStalls) {
  EXPECT_THAT(anomalies_of({.scenario = Scenario::frozen, .end = 440}, {.stall_floor = 0s}),
              Contains(Field(&Anomaly::series, "inference.stop.cancelled")));
}

TEST(Server, ALimitThatIsPassedHasEvidenceToo) {
  for (const char* limit : {"*:failures>10% for 30s", "*:failures>10% over 20s"}) {
    const auto told =
        anomalies_of({.scenario = Scenario::errors}, {.limits = {analysis::parse_limit(limit)}});
    EXPECT_THAT(told, Contains(AllOf(Field(&Anomaly::kind, AnomalyKind::limit),
                                     Field(&Anomaly::message, HasSubstr("CUDA out of memory")))))
        << limit;
  }
}

// Ten requests a second, one after the other.
class PlainServer {
 public:
  void serve(const std::string& route, std::chrono::duration<double> duration,
             const char* failure = nullptr) {
    const std::int64_t span = start(route);
    duration *= std::lognormal_distribution<>{0, 0.1}(random_);
    now += gap;
    failure != nullptr ? replay.emit(inference::Exception{{}, failure, duration, span}, now)
                       : replay.emit(inference::Stop{.duration = duration, .span = span}, now);
  }

  std::int64_t start(const std::string& route) {
    const std::string id = "id " + std::to_string(++spans_);
    const Tags tags = method.empty() ? replay.tags({{"route", route}})
                                     : replay.tags({{"route", route}, {"method", method}});
    replay.emit(inference::Start{{}, spans_, id, tags}, now);
    return spans_;
  }

  void serve_for(int seconds) {
    for (int i = 0; i != 10 * seconds; ++i) serve("/", 10ms);
  }

  bool chance(double share) { return std::bernoulli_distribution{share}(random_); }

  Replay replay;
  std::int64_t now = 1000 * second;
  std::int64_t gap = second / 10;
  std::string method;

 private:
  std::mt19937_64 random_{1};
  std::int64_t spans_ = 0;
};

TEST(Server, ARouteIsComparedWithItsOwnPast) {
  PlainServer server;
  const auto run = [&](double share_of_search, auto search_takes) {
    for (int i = 0; i != 3000; ++i)
      server.chance(share_of_search) ? server.serve("/search", search_takes) : server.serve("/user", 5ms);
    return server.replay.snapshot().anomalies;
  };
  EXPECT_THAT(run(0.1, 80ms), IsEmpty());
  EXPECT_THAT(run(0.7, 80ms), IsEmpty());
  EXPECT_THAT(run(0.1, 80ms), IsEmpty());
  EXPECT_THAT(run(0.1, 160ms), ElementsAre(Field(&Anomaly::message, HasSubstr("route=\"/search\""))));
}

TEST(Server, AChangeInTheMixOfRoutesIsQuiet) {
  PlainServer scanned;
  scanned.serve_for(300);
  for (int i = 0; i != 1000; ++i)
    scanned.chance(0.9) ? scanned.serve("(unmatched)", 300us) : scanned.serve("/", 10ms);
  EXPECT_THAT(scanned.replay.snapshot().anomalies, IsEmpty());

  for (const bool is_same_route : {false, true}) {
    PlainServer young;
    for (int i = 0; i != 60; ++i) young.serve(i % 2 == 0 ? "/" : "/other", 5ms);
    for (int i = 0; i != 40; ++i) young.serve(is_same_route ? "/" : "/new", 80ms);
    EXPECT_EQ(young.replay.snapshot().anomalies.size(), is_same_route ? 1 : 0);
  }
}

TEST(Server, ACachesLuckIsQuietAndItsCollapseIsTold) {
  for (const double hits : {0.3, 0.5, 0.7}) {
    PlainServer server;
    server.gap = second;
    const auto serve = [&](int requests, double share) {
      for (int i = 0; i != requests; ++i) server.serve("/", server.chance(share) ? 2ms : 300ms);
      return server.replay.snapshot().anomalies;
    };
    EXPECT_THAT(serve(3000, hits), IsEmpty()) << hits;
    if (hits <= 0.5) continue;
    EXPECT_THAT(serve(90, 0), ElementsAre(Field(&Anomaly::message, HasSubstr("has slowed"))));
  }
}

TEST(Server, AnOutageIsToldOnceHoweverLongItLastsAndEndsOnlyWhenItDoes) {
  for (const double share : {0.7, 0.95, 1.0}) {
    PlainServer server;
    server.gap = second;
    std::vector<std::string> ends;
    server.replay.pipeline().tap_recoveries([&](const Anomaly& anomaly) { ends.push_back(anomaly.message); });
    server.serve_for(30);
    const auto fail = [&](int requests) {
      for (int i = 0; i != requests; ++i) server.serve("/", 10ms, server.chance(share) ? "down" : nullptr);
      return server.replay.snapshot().anomalies;
    };
    const std::vector<Anomaly> told = fail(600);
    ASSERT_FALSE(told.empty());
    EXPECT_THAT(told[0].message,
                testing::ContainsRegex("[0-9]+ of the last [0-9]+ requests failed .*from 0%"));
    EXPECT_EQ(fail(6000).size(), told.size()) << share;
    EXPECT_EQ(ends.size(), share < 0.8 ? 1 : 0);
    server.serve_for(10);
    EXPECT_THAT(ends, ElementsAre(HasSubstr(share < 0.8 ? "taken as usual" : "back to normal")));
  }
}

TEST(Server, ARouteIsBlamedAndNotTheMethodThatOnlyItHas) {
  PlainServer server;
  for (int i = 0; i != 4000; ++i) {
    const bool is_upload = server.chance(0.1);
    server.method = is_upload ? "POST" : "GET";
    server.serve(is_upload ? "/upload" : "/", is_upload && i > 3000 ? 80ms : 10ms,
                 is_upload && i > 1000 && i < 1500 ? "full" : nullptr);
  }
  const std::vector<Anomaly> told = server.replay.snapshot().anomalies;
  const auto blames = [](const std::string& key) {
    return Field(&Anomaly::evidence, Contains(is_evidence(EvidenceKind::tag, key)));
  };
  EXPECT_THAT(told, Contains(blames("route")).Times(2));
  EXPECT_THAT(told, testing::Not(Contains(blames("method"))));
}

// Two healthy minutes, and then collections of a second each.
class PausingServer : public PlainServer {
 public:
  PausingServer() {
    serve_for(1);
    replay.emit(user::Scope{gc_, 1ms}, now);
    serve_for(120);
  }

  void pause(bool has_request) {
    const std::int64_t span = has_request ? start("/") : 0;
    replay.emit(user::Scope{gc_, 1s}, now += second);
    if (has_request) replay.emit(inference::Stop{.duration = 1s, .span = span}, now);
  }

 private:
  Series gc_ = detail::Codec<Series>::from_id(replay.catalogue().add_series("gc"));
};

TEST(Server, PausesWithNoOpenRequestAreTimeLostButProveNothing) {
  const auto run = [](bool are_some_felt) {
    PausingServer server;
    for (int i = 0; i != 8; ++i) {
      server.pause(are_some_felt && i % 2 == 1);
      server.serve_for(2);
    }
    return server.replay.snapshot().anomalies;
  };
  EXPECT_THAT(run(false), IsEmpty());
  EXPECT_THAT(run(true), ElementsAre(Field(&Anomaly::message,
                                           AllOf(HasSubstr("6 pauses"), HasSubstr("33.3% of the time")))));
}

TEST(Server, ASlowdownIsNoNewsAfterThePausesThatCauseIt) {
  PausingServer server;
  for (int i = 0; i != 120; ++i) server.pause(true);
  EXPECT_THAT(server.replay.snapshot().anomalies, ElementsAre(Field(&Anomaly::series, "gc.duration")));
}

TEST(Server, AUsualShareOfFailuresIsQuietAndAGrossOneNeedsNoPast) {
  PlainServer usual;
  for (int i = 0; i != 20'000; ++i) usual.serve("/", 10ms, usual.chance(0.04) ? "bad input" : nullptr);
  EXPECT_THAT(usual.replay.snapshot().anomalies, IsEmpty());
  PlainServer broken;
  for (int i = 0; i != 30; ++i) broken.serve("/", 10ms, "no weights");
  EXPECT_THAT(broken.replay.snapshot().anomalies, ElementsAre(Field(&Anomaly::severity, Severity::critical)));
}

TEST(Server, ASlowdownThatStaysBecomesUsualAndHidesNoLaterOne) {
  PlainServer server;
  std::vector<std::string> ends;
  server.replay.pipeline().tap_recoveries([&](const Anomaly& anomaly) { ends.push_back(anomaly.message); });
  server.serve_for(300);
  for (int i = 0; i != 40'000; ++i) server.serve("/", 20ms);
  EXPECT_THAT(ends, ElementsAre(HasSubstr("is now taken as usual")));
  for (int i = 0; i != 300; ++i) server.serve("/", 40ms);
  EXPECT_EQ(server.replay.snapshot().anomalies.size(), 2);
}

TEST(Server, ARequestWhoseEndMayHaveBeenDroppedDoesNotHang) {
  for (const bool has_dropped : {false, true}) {
    PlainServer server;
    server.serve_for(20);
    server.start("/");
    const core::Record tick = core::make_tick(server.now, false, has_dropped ? 1 : 0,
                                              has_dropped ? core::dropped_work::requests : 0);
    server.replay.pipeline().feed({&tick, 1});
    server.serve_for(100);
    EXPECT_EQ(server.replay.snapshot().anomalies.size(), has_dropped ? 0 : 1);
  }
}

TEST(Server, AHangOutlastsAPauseAndHidesNoLaterOne) {
  PlainServer server;
  server.serve_for(20);
  for (std::size_t hangs = 1; hangs != 3; ++hangs) {
    server.start("/");
    server.serve_for(10);
    const core::Pause pause{server.now, server.now + second};
    const core::Record tick = core::make_tick(server.now = pause.end, false, 0, 0, pause);
    server.replay.pipeline().feed({&tick, 1});
    server.serve_for(hangs == 1 ? 3700 : 60);
    EXPECT_EQ(server.replay.snapshot().anomalies.size(), hangs);
  }
}

TEST(Server, ATagThatAllRequestsHaveIsNeverBlamed) {
  PlainServer server;
  server.serve_for(100);
  // A ramp, in steps too small for all to be seen getting slower at once.
  for (int i = 0; i != 2000; ++i) server.serve("/", 10ms * (server.chance(0.4) ? 1 + i / 100 : 1));
  for (const Anomaly& anomaly : server.replay.snapshot().anomalies)
    EXPECT_THAT(anomaly.message, testing::Not(HasSubstr("route=")));
}

TEST(Server, ATagThatFailedForAnHourIsWatchedAgainOnceItIsMended) {
  PlainServer server;
  const auto anomalies_after = [&](int seconds, bool fails) {
    for (int i = 0; i != 10 * seconds; ++i)
      i % 200 == 0 || i % 200 == 77 ? server.serve("/rare", 10ms, fails ? "no" : nullptr)
                                    : server.serve("/", 10ms);
    const std::vector<Anomaly> all = server.replay.snapshot().anomalies;
    return std::ranges::count_if(
        all, [](const Anomaly& each) { return each.message.find("/rare") != std::string::npos; });
  };
  anomalies_after(300, false);
  const auto first = anomalies_after(4000, true);
  EXPECT_GE(first, 1);
  EXPECT_EQ(anomalies_after(4000, false), first);
  EXPECT_GT(anomalies_after(300, true), first);
}

TEST(Server, AProcessThatWasStoppedIsNotFrozen) {
  for (const bool was_stopped : {false, true}) {
    PlainServer server;
    server.serve_for(20);
    for (int i = 0; i != 10; ++i) server.start("/");
    const std::int64_t later = server.now + 40 * second;
    const core::Record tick =
        core::make_tick(later, false, 0, 0, was_stopped ? core::Pause{server.now, later} : core::Pause{});
    server.replay.pipeline().feed({&tick, 1});
    EXPECT_EQ(server.replay.snapshot().anomalies.size(), was_stopped ? 0 : 1);
  }
}

TEST(Server, UsersTextIsSafeToPrintAndKeptAsItWasInTheName) {
  PlainServer server;
  server.serve_for(20);
  const std::string route = "/\x1b[2J";
  for (int i = 0; i != 200; ++i) i % 10 == 0 ? server.serve(route, 1ms, "no\x07") : server.serve("/", 10ms);
  const Anomaly anomaly = server.replay.snapshot().anomalies.back();
  EXPECT_THAT(anomaly.message,
              AllOf(HasSubstr("\\x1b[2J"), testing::Not(testing::ContainsRegex("[\x1b\x07]"))));
  EXPECT_THAT(anomaly.evidence,
              Each(Field(&Evidence::text, testing::Not(testing::ContainsRegex("[\x1b\x07]")))));
  EXPECT_THAT(anomaly.evidence, Contains(Field(&Evidence::labels, Labels{{"route", route}})));
}

TEST(Server, ReasonsThatDifferInNumbersAreOneAndTheirNumberIsBounded) {
  Replay replay;
  for (const char* reason :
       {"no block 17 at 0x7fa3c0 for 3f2b8c1e-9d4a-4c6b-8e2f-1a2b3c4d5e6f after 1.5 s",
        "no block 1,024 at 0xdeadbe1 for 00000000-0000-4000-8000-00000000000a after 20 s\nTrace:"})
    replay.emit(inference::Exception{{}, reason}, second);
  for (char letter = 'g'; letter <= 'z'; ++letter) {
    const std::string reason(3, letter);
    replay.emit(inference::Exception{{}, reason}, second);
  }
  const std::vector<FailureReason> reasons = replay.snapshot().inference.at(0).failure_reasons;
  ASSERT_EQ(reasons.size(), 17);
  EXPECT_EQ(std::tie(reasons[0].reason, reasons[0].count), std::tuple("(other)", 5));
  EXPECT_EQ(std::tie(reasons[1].reason, reasons[1].count), std::tuple("no block # at # for # after # s", 2));
}

TEST(Server, RatesAreRightDuringALongGenerationAndItsTokensCountOnce) {
  Replay replay;
  const auto figures = [&] {
    const InferenceSummary summary = replay.snapshot().inference.at(0);
    return std::tuple{summary.tokens, summary.tokens_per_second, summary.wall_tokens_per_second};
  };
  replay.emit(inference::Start{{}, 1}, 10 * second);
  for (std::int64_t i = 1; i <= 60; ++i) replay.emit(inference::Tokens{{}, 50, 1}, (10 + i) * second);
  EXPECT_EQ(figures(), std::tuple(3000, 50, 50));
  replay.emit(inference::Stop{.duration = 62s, .tokens = 3100, .span = 1}, 72 * second);
  EXPECT_EQ(figures(), std::tuple(3100, 50, 50));
}

}  // namespace
}  // namespace ringtap
