// The public reader: ringtap::analyze() and ringtap::read(), of recordings and of users' files.
#include <algorithm>

#include "support/recordings.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

class Reader : public testing::Test {
 protected:
  // Rank 1's loss is NaN at step 30.
  void record_ranks() {
    for (std::uint32_t rank = 0; rank != 2; ++rank) {
      Options options = scratch_.options();
      options.rank = rank;
      const Monitor monitor{options};
      for (int step = 0; step != 50; ++step)
        RINGTAP_EMIT(training::Step{.step = step, .loss = rank == 1 && step == 30 ? std::nan("") : 2.0});
      RINGTAP_VALUE("queue", rank);
    }
  }

  std::string file_of(std::string_view contents) {
    test::write_file(scratch_.root() / "log.csv", contents);
    return scratch_.root() / "log.csv";
  }

  std::size_t count(const ReadOptions& options) {
    EventReader events = read(scratch_.directory(), options);
    return static_cast<std::size_t>(std::distance(events.begin(), events.end()));
  }

  test::Scratch scratch_;
};

TEST_F(Reader, AnalyzeSaysWhichRankHadTheAnomalyAndAccountsForEachProcess) {
  record_ranks();
  const Monitor undisturbed;
  const Snapshot snapshot = analyze(scratch_.directory(), {.limits = {{.series = "absent", .above = 1}}});
  ASSERT_EQ(snapshot.anomalies.size(), 1);
  EXPECT_EQ(snapshot.anomalies[0].step, 30);
  EXPECT_THAT(snapshot.anomalies[0].message, StartsWith("On rank 1 alone, of 2 ranks"));
  EXPECT_EQ(snapshot.worst, Severity::critical);
  ASSERT_EQ(snapshot.processes.size(), 2);
  EXPECT_EQ(snapshot.processes[1].properties.at("rank"), "1");
  EXPECT_EQ(snapshot.processes[1].ending, "closed");
  EXPECT_EQ(snapshot.processes[1].read, 51);
  EXPECT_THAT(snapshot.notes, ElementsAre(HasSubstr("\"absent\" matches no series")));
  EXPECT_THAT(to_json(snapshot), HasSubstr(to_json(snapshot.anomalies[0])));
  EXPECT_EQ(undisturbed.counts().emitted, 0);
}

TEST_F(Reader, AnalyzeFeedsASinkEachProcessInTurn) {
  struct Counter : Sink {
    Counter() : Sink{{.samples_per_second = 1}} {}
    void open(const Properties& process) override { seen += "rank " + process.at("rank") + ':'; }
    void on_sample(const SeriesSample& sample) override {
      losses += sample.series.name.ends_with("loss") ? 1 : 0;
    }
    void on_anomaly(const Anomaly& anomaly) override { seen += to_string(anomaly.kind); }
    void close() override { seen += '.'; }
    std::string seen;
    int losses = 0;
  } sink;
  record_ranks();
  analyze(scratch_.directory(), {.sink = &sink});
  EXPECT_EQ(sink.seen, "rank 0:rank 1:nonfinite.");
  EXPECT_EQ(sink.losses, 100);
}

TEST_F(Reader, ReadGivesEveryEventInTimeOrderWithItsProcess) {
  record_ranks();
  std::map<std::string, std::int64_t> steps;
  Time last;
  EventReader events = read(scratch_.directory(), {.names = {"training"}});
  for (const Event& event : events) {
    EXPECT_LE(std::exchange(last, event.time()), event.time());
    EXPECT_EQ(event.as<training::Step>()->step.value(), steps[event.process().at("rank")]++);
  }
  EXPECT_EQ(steps, (std::map<std::string, std::int64_t>{{"0", 50}, {"1", 50}}));
  EXPECT_EQ(events.next(), nullptr);
  EXPECT_TRUE(events.notes().empty());

  EXPECT_EQ(count({.names = {"queue"}}), 2);
  EXPECT_EQ(count({.names = {"training.step.loss"}, .since = last + 1ns}), 0);
  EXPECT_EQ(count({.names = {"training"}, .until = last + 1ns}), 100);
  EXPECT_EQ(count({.names = {"queue"}, .last = 0ns}), 1);
  EXPECT_THROW(count({.since = last, .until = last - 1ns}), std::invalid_argument);
}

// A file numbers its names in its own way.
TEST_F(Reader, AnEventsStructHasLabelsThatThisProcessCanUse) {
  const Label unrecorded{"so that the numbers differ"};
  {
    const Monitor monitor{scratch_.options()};
    RINGTAP_EMIT(inference::Exception{.model = Label{"recorded model"},
                                      .reason = "a reason that takes up more than the room in one record"});
    Series{"recorded series", {{"gpu", "3"}}}.record(1);
  }
  EventReader events = read(scratch_.directory(), {.names = {"inference", "user"}});
  const auto failure = events.next()->as<inference::Exception>();
  EXPECT_EQ(failure->model, Label{"recorded model"});
  EXPECT_EQ(failure->reason.value(), "a reason that takes up more than the room in one record");
  EXPECT_EQ(events.next()->as<user::Value>()->series.name(), "recorded series");
}

TEST_F(Reader, EachNumberOfAFileIsAValue) {
  EventReader events = read(file_of("step;time;loss;note\n1;1700000000;2,5;a b\n2;1700000001;1,5;c d\n"));
  std::vector<std::tuple<std::string_view, double, std::int64_t, Time>> all;
  for (const Event& event : events) {
    const user::Value value = event.as<user::Value>().value();
    all.emplace_back(value.series.name(), value.value.value(), value.step.value(), event.time());
  }
  EXPECT_THAT(all, ElementsAre(std::tuple{"loss", 2.5, 1, Time{1'700'000'000s}},
                               std::tuple{"loss", 1.5, 2, Time{1'700'000'001s}}));
  EXPECT_THAT(events.notes(), ElementsAre(HasSubstr("\"note\"")));
}

TEST_F(Reader, TakesTheDecimalMarkThatAFileLeavesOpen) {
  const std::string path = file_of("step;loss\n1;1,234\n2;2,345\n");
  const auto first = [&](std::optional<char> mark) {
    return read(path, {.decimal_mark = mark}).next()->as<user::Value>()->value.value();
  };
  EXPECT_THAT([&] { first({}); }, ThrowsMessage<std::runtime_error>(HasSubstr("decimal")));
  EXPECT_EQ(first(','), 1.234);
  EXPECT_EQ(first('.'), 1234);
  EXPECT_THROW(first(';'), std::invalid_argument);
}

TEST_F(Reader, ALongFileStreamsCanBeLeftEarlyAndGivesAllBeforeItsBadLine) {
  constexpr int rows = 40'000;
  std::string text = "step,loss\n";
  for (int row = 0; row != rows; ++row) text += std::to_string(row) + ",1\n";
  const std::string path = file_of(text + "1,2,3\n");
  EXPECT_NE(read(path).next(), nullptr);

  int seen = 0;
  const auto read_all = [&] {
    for (const Event& event : read(path)) EXPECT_EQ(event.as<user::Value>()->step.value(), seen++);
  };
  EXPECT_THAT(read_all, ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(path), HasSubstr("line 40002"))));
  EXPECT_EQ(seen, rows);
}

TEST_F(Reader, WhatCannotBeReadIsRefusedWithItsPathAndTheCause) {
  const auto refused = [](const std::string& path, const char* cause) {
    const auto message = AllOf(StartsWith("ringtap: " + path + ": "), HasSubstr(cause));
    EXPECT_THAT([&] { analyze(path); }, ThrowsMessage<std::runtime_error>(message));
    EXPECT_THAT([&] { read(path); }, ThrowsMessage<std::runtime_error>(message));
  };
  refused(scratch_.root() / "absent", "No such file");
  refused(scratch_.shm(), "no recording");
  refused(file_of("only\nwords\nhere\n"), "number");
}

}  // namespace
}  // namespace ringtap
