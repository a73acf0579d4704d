// Which rank a hang or a failure is put down to, and when it is none.
#include "explain/place.hpp"
#include "explain/rank_incidents.hpp"
#include "job/live_incidents.hpp"
#include "support/support.hpp"

namespace ringtap::job {
namespace {

using explain::RankState;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using namespace std::chrono_literals;

constexpr Time last_step_time{1000s};

// A rank whose steps have stopped at step 50.
struct Stuck {
  enum Sign : std::uint8_t { stalls, is_killed_in_silence, is_killed, raises, is_mute, has_died, has_ended };

  std::string scope;  // or what it raises
  Sign sign = stalls;
};

Anomaly anomaly_of(const Stuck& rank, const RankState& state) {
  const bool is_stall = rank.sign == Stuck::stalls;
  Anomaly anomaly;
  anomaly.series = is_stall ? "training.step" : "training.exception";
  anomaly.labels = {{"rank", state.rank}};
  anomaly.kind = is_stall ? AnomalyKind::stall : AnomalyKind::failure;
  anomaly.step = 50;
  anomaly.time = last_step_time + 120s;
  anomaly.message = rank.sign == Stuck::raises ? rank.scope : "it stopped.";
  anomaly.evidence = state.place;
  if (is_stall || rank.sign == Stuck::is_killed_in_silence) anomaly.began = last_step_time;
  return anomaly;
}

RankState state_of(const Stuck& rank, std::size_t number) {
  const bool is_dead = rank.sign == Stuck::is_killed_in_silence || rank.sign == Stuck::is_killed ||
                       rank.sign == Stuck::has_died;
  RankState state{std::to_string(number), "node", "0"};
  if (is_dead || rank.sign == Stuck::has_ended)
    state.fate = is_dead ? RankState::Fate::died : RankState::Fate::ended;
  state.step = 50;
  state.last_seen = last_step_time + (rank.sign < Stuck::is_mute ? 120s : 0s);
  const double waits = rank.scope == "all_reduce" || rank.scope == "barrier" ? 1 : 0;
  if (!rank.scope.empty() && rank.sign != Stuck::raises)
    state.place = {
        {EvidenceKind::scope, "", rank.scope, {}, {{"seconds", 120}, {explain::in_collective, waits}}}};
  return state;
}

std::vector<std::string> messages_of(const std::vector<Stuck>& ranks) {
  std::vector<RankState> states;
  std::vector<SeriesSummary> series(ranks.size());
  std::deque<Anomaly> anomalies;
  std::vector<explain::RankAnomaly> of_ranks;
  for (std::size_t i = 0; i != ranks.size(); ++i) {
    states.push_back(state_of(ranks[i], i));
    series[i].name = "training.step_time";
    series[i].labels = {{"rank", states[i].rank}};
    if (ranks[i].sign < Stuck::is_mute)
      of_ranks.push_back({&anomalies.emplace_back(anomaly_of(ranks[i], states[i])), "0"});
  }
  explain::find_incidents(of_ranks, series, states);
  std::vector<std::string> messages;
  for (const explain::RankAnomaly& each : of_ranks) {
    if (!each.is_effect) messages.push_back(each.anomaly->message);
  }
  return messages;
}

const Stuck waiter{"all_reduce"};

TEST(Culprits, ThoseOutsideTheCollectiveHangEvenIfTheyAreMost) {
  EXPECT_THAT(
      messages_of({waiter, waiter, {"load"}, waiter}),
      ElementsAre(
          R"(Rank 2 hangs in "load" (for 2 min), since step 50. The other 3 ranks wait for it in "all_reduce".)"));
  EXPECT_THAT(messages_of({{""}, waiter}), ElementsAre(StartsWith("Rank 0 hangs in no scope")));
  EXPECT_THAT(
      messages_of({{"load"}, waiter, {"load"}, {"load"}}),
      ElementsAre(AllOf(StartsWith("Ranks 0, 2 and 3 hang in"), HasSubstr("The other rank waits for them"))));
}

TEST(Culprits, WithNoCollectiveToTellThemApartOnlyAMinorityIsNamed) {
  EXPECT_THAT(messages_of({{"swap"}, {"load"}, {"swap"}}),
              ElementsAre(AllOf(StartsWith("Rank 1 hangs"), HasSubstr("may be waiting for it"))));
  EXPECT_THAT(messages_of({waiter, waiter, {"barrier"}}),
              ElementsAre(StartsWith(R"(Rank 2 hangs in "barrier")")));
  for (const std::vector<Stuck>& alike :
       {std::vector{waiter, waiter}, {{"swap"}, {"load"}}, {{""}, {""}, {"load"}}})
    EXPECT_THAT(messages_of(alike), testing::Each(HasSubstr("as on all")));
}

TEST(Culprits, ARankThatHasGoneIsWhatTheOthersWaitFor) {
  EXPECT_THAT(messages_of({waiter, {"", Stuck::has_died}, waiter}),
              ElementsAre(StartsWith("Rank 1 has died")));
  EXPECT_THAT(messages_of({{""}, {""}, {"", Stuck::is_mute}}),
              ElementsAre(StartsWith("Rank 2 has not been heard from")));
  EXPECT_THAT(messages_of({{"", Stuck::has_ended}, waiter}), ElementsAre(StartsWith("Rank 0 has ended")));
  // The others have finished, and this one waits for none of them.
  EXPECT_THAT(messages_of({{"upload"}, {"", Stuck::has_ended}}), ElementsAre(StartsWith("On rank 0 alone")));
}

TEST(Culprits, AJobThatIsKilledInAHangStillSaysWhoHung) {
  const Stuck killed_waiter{"all_reduce", Stuck::is_killed_in_silence};
  EXPECT_THAT(messages_of({killed_waiter, {"load", Stuck::is_killed_in_silence}, killed_waiter}),
              ElementsAre(AllOf(StartsWith("Rank 1 hangs"), HasSubstr("as they were killed"))));
  EXPECT_THAT(messages_of({{"all_reduce", Stuck::is_killed}, {"load", Stuck::is_killed}}),
              ElementsAre("All 2 ranks were killed, or crashed, after step 50."));
}

TEST(Culprits, TheFirstToFailIsToldFromThoseThatFailedWithIt) {
  const Stuck abandoned{"Connection closed by peer", Stuck::raises};
  const Stuck killed{"", Stuck::is_killed};
  EXPECT_THAT(messages_of({abandoned, killed, abandoned}),
              ElementsAre("On rank 1, it stopped. The other 2 ranks failed with it."));
  EXPECT_THAT(messages_of({killed, abandoned, {"out of memory", Stuck::raises}, killed}),
              ElementsAre(StartsWith("On rank 2, out of memory")));
  EXPECT_THAT(messages_of({killed, abandoned, killed}), testing::Each(HasSubstr("as on all 3 ranks")));
}

class LiveNews : public testing::Test {
 protected:
  static Anomaly spike(int rank, Severity severity = Severity::high) {
    Anomaly anomaly;
    anomaly.series = "loss";
    anomaly.labels = {{"rank", std::to_string(rank)}};
    anomaly.severity = severity;
    anomaly.step = 50;
    anomaly.message = "it spiked.";
    return anomaly;
  }

  std::vector<std::string> after(std::chrono::milliseconds time, std::int64_t step = 50) {
    std::vector<Anomaly> news;
    incidents_.take(
        now_ += time,
        [&](const std::string& attempt, const core::SeriesKey& /*series*/) {
          std::vector<RankState> peers;
          for (const char* rank : {"0", "1", "2"})
            peers.push_back({rank, "node", attempt, RankState::Fate::running, step});
          return peers;
        },
        news);
    std::vector<std::string> messages(news.size());
    std::ranges::transform(news, messages.begin(), &Anomaly::message);
    return messages;
  }

  LiveIncidents incidents_;
  LiveIncidents::Clock::time_point now_{1h};
};

TEST_F(LiveNews, OneRanksIsToldOnceTheOthersHavePassedItsStep) {
  incidents_.add(spike(1), "0", now_);
  EXPECT_THAT(after(500ms), IsEmpty());
  EXPECT_THAT(after(500ms, 60), ElementsAre("On rank 1 alone, of 3 ranks, it spiked."));
  EXPECT_THAT(after(1h), IsEmpty());
}

TEST_F(LiveNews, ThatOfAllIsToldOnceAndEndsWithItsLastRank) {
  for (const int rank : {2, 0}) incidents_.add(spike(rank), "0", now_);
  EXPECT_THAT(after(500ms), IsEmpty());
  incidents_.add(spike(1), "0", now_);
  EXPECT_THAT(after(500ms), ElementsAre("On rank 2, as on all 3 ranks, it spiked."));
  for (const int rank : {0, 1, 2}) {
    Anomaly end = spike(rank);
    end.ended = last_step_time;
    end.message = "it is over.";
    incidents_.add_end(end, "0");
    EXPECT_EQ(after(1s), rank == 2 ? std::vector<std::string>{"it is over."} : std::vector<std::string>{});
  }
}

TEST_F(LiveNews, NoneWaitsLongAndALatecomerIsNewsOnlyIfItIsWorse) {
  incidents_.add(spike(0), "0", now_);
  EXPECT_THAT(after(2s), ElementsAre(StartsWith("On rank 0 alone so far")));
  incidents_.add(spike(1), "0", now_);
  EXPECT_THAT(after(2s), IsEmpty());
  incidents_.add(spike(2, Severity::critical), "0", now_);
  incidents_.add(spike(1), "a restart", now_);
  EXPECT_THAT(after(2s), ElementsAre(StartsWith("On rank 2"), StartsWith("On rank 1")));
}

}  // namespace
}  // namespace ringtap::job
