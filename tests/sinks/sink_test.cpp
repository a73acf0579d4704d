// A user's sink under a Monitor: what it gets, on which thread, and that every loss is counted.
#include <algorithm>
#include <set>
#include <thread>

#include "sinks/sink_thread.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using sinks::SinkThread;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// A test reads its members after a flush or a detach.
struct Recorder : Sink {
  using Sink::Sink;

  void open(const Properties& process) override {
    calls.push_back("open " + process.at("pid"));
    threads.insert(std::this_thread::get_id());
    if (gate.valid()) gate.wait();
  }
  void on_event(const Event& event) override {
    if (each_event) each_event(event);
    values.push_back(event.as<user::Value>()->value.value());
    threads.insert(std::this_thread::get_id());
  }
  void on_anomaly(const Anomaly& anomaly) override { anomalies.push_back(anomaly); }
  void on_sample(const SeriesSample& sample) override {
    samples[sample.series.name][sample.row] = sample.value;
  }
  void on_lost(const Losses& more) override {
    losses = {losses.events + more.events, losses.anomalies + more.anomalies, losses.samples + more.samples};
  }
  void flush() override { calls.emplace_back("flush"); }
  void close() override { calls.emplace_back("close"); }

  std::shared_future<void> gate;
  std::function<void(const Event&)> each_event;
  std::vector<std::string> calls;
  std::set<std::thread::id> threads;
  std::vector<double> values;
  std::vector<Anomaly> anomalies;
  std::map<std::string, std::map<std::uint64_t, double>> samples;
  Losses losses;
};

class Sinks : public testing::Test {
 protected:
  std::shared_ptr<Recorder> sink_of(SinkOptions options) {
    options.name = "mine";
    return std::make_shared<Recorder>(std::move(options));
  }

  Monitor monitor_{Options{.overflow = Overflow::block,
                           .rules = {{"*", Preset::none}},
                           .limits = {{.series = "mild*", .above = 0, .severity = Severity::low}}}};
};

TEST_F(Sinks, GetWhatTheySelectOnOneThreadOfTheirOwnFromOpenToClose) {
  const auto sink = sink_of({.events = {"user"}, .anomalies = Severity::high, .samples_per_second = 1});
  RINGTAP_VALUE("before", 0);
  std::thread::id consumer;
  const auto handler =
      monitor_.attach({"user"}, [&](const Event&) { consumer = std::this_thread::get_id(); });
  Subscription subscription = monitor_.attach_sink(sink);
  RINGTAP_VALUE("mild", 1);
  RINGTAP_VALUE("mild", 2);
  RINGTAP_EMIT(training::Step{.step = 3, .loss = not_a_number});
  subscription.detach();
  RINGTAP_VALUE("after", 4);
  monitor_.flush();

  EXPECT_THAT(sink->calls, ElementsAre("open " + std::to_string(getpid()), "flush", "close"));
  EXPECT_THAT(sink->values, ElementsAre(1, 2));
  ASSERT_EQ(sink->anomalies.size(), 1);
  EXPECT_EQ(sink->anomalies[0].step, 3);
  EXPECT_EQ(sink->samples.size(), 2);
  EXPECT_EQ(sink->samples["mild"], (std::map<std::uint64_t, double>{{0, 1}, {1, 2}}));
  ASSERT_EQ(sink->threads.size(), 1);
  EXPECT_FALSE(sink->threads.contains(consumer) || sink->threads.contains(std::this_thread::get_id()));
  EXPECT_EQ(sink.use_count(), 1);
}

TEST_F(Sinks, OneThatBlocksDelaysNoHandlerAndIsToldWhatItMissed) {
  const auto sink = sink_of({.events = {"user"}});
  std::promise<void> resume;
  sink->gate = resume.get_future().share();
  const auto subscription = monitor_.attach_sink(sink);
  constexpr std::uint64_t all = SinkThread::max_blocks * SinkThread::block_records + 500;
  for (std::uint64_t i = 0; i != all; ++i) RINGTAP_VALUE("v", static_cast<double>(i));
  EXPECT_EQ(monitor_.snapshot().events.delivered, all);
  EXPECT_EQ(monitor_.flush(1ms), Status::timed_out);

  resume.set_value();
  ASSERT_EQ(monitor_.flush(1min), Status::ok);
  EXPECT_GE(sink->losses.events, 500);
  EXPECT_EQ(sink->values.size() + sink->losses.events, all);
  EXPECT_TRUE(std::ranges::is_sorted(sink->values));
  EXPECT_THAT(monitor_.prometheus_text(), HasSubstr("ringtap_backend_lost_total{backend=\"mine\"} " +
                                                    std::to_string(sink->losses.events) + '\n'));
}

TEST(SinkQueue, GivesNoEndOfAnAnomalyThatFoundNoRoom) {
  struct Ends : Recorder {
    using Recorder::Recorder;
    void on_recovery(const Anomaly& anomaly) override { rows.push_back(anomaly.row); }
    std::vector<std::uint64_t> rows;
  };
  const core::Catalogue catalogue;
  const auto sink = std::make_shared<Ends>(SinkOptions{.name = "ends"});
  std::promise<void> resume;
  sink->gate = resume.get_future().share();
  SinkThread thread{sink, {{"pid", "1"}}, catalogue};
  const auto give = [&](std::uint64_t row, sinks::Topic topic) {
    Anomaly anomaly;
    anomaly.row = row;
    thread.take(anomaly, topic);
  };
  for (std::uint64_t row = 0; row <= SinkThread::max_anomalies; ++row) give(row, sinks::Topic::anomalies);
  resume.set_value();
  ASSERT_TRUE(thread.flush().wait_until(sinks::Clock::now() + 1min));
  for (const std::uint64_t row : {SinkThread::max_anomalies, std::size_t{7}})
    give(row, sinks::Topic::recoveries);
  thread.finish();
  ASSERT_TRUE(thread.ask().wait_until(sinks::Clock::now() + 1min));
  EXPECT_THAT(sink->rows, ElementsAre(7));
  EXPECT_EQ(sink->anomalies.size(), SinkThread::max_anomalies);
}

TEST_F(Sinks, InAStormTheWorstAnomalyGetsThrough) {
  const auto sink = sink_of({});
  std::promise<void> resume;
  sink->gate = resume.get_future().share();
  const auto subscription = monitor_.attach_sink(sink);
  const auto began = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i != SinkThread::max_anomalies + 10; ++i)
    Series{"mild" + std::to_string(i)}.record(1);
  monitor_.snapshot("none");
  RINGTAP_EMIT(training::Step{.loss = not_a_number});
  monitor_.snapshot("none");
  resume.set_value();
  ASSERT_EQ(monitor_.flush(1min), Status::ok);
  ASSERT_EQ(sink->anomalies.size(), SinkThread::max_anomalies);
  EXPECT_EQ(std::ranges::count(sink->anomalies, Severity::critical, &Anomaly::severity), 1);
  // It keeps its turn, unless the queue has fallen a second behind.
  if (std::chrono::steady_clock::now() - began < 1s) {
    EXPECT_EQ(sink->anomalies.back().severity, Severity::critical);
  }
  EXPECT_EQ(sink->lost(), 11);
}

TEST_F(Sinks, AFastSeriesIsThinnedAndKeepsItsSpikeAndItsDip) {
  const auto sink = sink_of({.samples_per_second = 1e-3});
  const auto subscription = monitor_.attach_sink(sink);
  constexpr int all = 110'000;
  for (int i = 0; i != all; ++i) RINGTAP_SAMPLE("v", i == 103'000 ? 9 : i == 107'000 ? -9 : 0);
  ASSERT_EQ(monitor_.flush(1min), Status::ok);
  const auto& kept = sink->samples["v"];
  EXPECT_EQ(kept.size(), 100'002);
  EXPECT_EQ(kept.at(103'000), 9);
  EXPECT_EQ(kept.at(107'000), -9);
  EXPECT_EQ(kept.size() + sink->lost(), all);
}

TEST(SampleQueue, TheFirstTickGivesNoSecondBurst) {
  test::Replay replay;
  sinks::SampleQueue queue{{.samples_per_second = 1}};
  replay.pipeline().tap_samples([&](const analysis::Batch& batch) { queue.put(batch); });
  for (const std::int64_t time : {1'800'000'000 * test::second, 1'800'000'001 * test::second}) {
    for (int i = 0; i != 60'000; ++i) replay.value("v", 1);
    replay.snapshot();
    queue.tick(time);
  }
  int kept = 0;
  queue.drain([&](const SeriesSample&) { ++kept; });
  EXPECT_EQ(kept, 100'000);
}

TEST_F(Sinks, ACallThatThrowsCostsItsEventAloneAndOneFlushSaysSo) {
  const auto sink = sink_of({.events = {"user"}});
  sink->each_event = [](const Event& event) {
    if (event.as<user::Value>()->value.value() == 1) throw std::runtime_error{"disk full"};
  };
  const auto subscription = monitor_.attach_sink(sink);
  testing::internal::CaptureStderr();
  for (const int value : {0, 1, 2, 1}) RINGTAP_VALUE("v", value);
  EXPECT_EQ(monitor_.flush(1min), Status::write_failed);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("the sink \"mine\" failed: disk full"));
  EXPECT_EQ(monitor_.flush(1min), Status::ok);
  EXPECT_THAT(sink->values, ElementsAre(0, 2));
  EXPECT_EQ(sink->lost(), 2);
}

TEST_F(Sinks, MayCallTheMonitorAndDetachThemselves) {
  const auto sink = sink_of({.events = {"user"}});
  std::promise<std::vector<Status>> statuses;
  sink->each_event = [&](const Event&) {
    EXPECT_EQ(monitor_.snapshot().events.delivered, 1);
    statuses.set_value({monitor_.flush(), monitor_.detach("mine")});
  };
  const auto subscription = monitor_.attach_sink(sink);
  RINGTAP_VALUE("v", 1);
  EXPECT_THAT(statuses.get_future().get(), ElementsAre(Status::in_handler, Status::ok));
  ASSERT_EQ(monitor_.flush(1min), Status::ok);
  EXPECT_EQ(sink->calls.back(), "close");
}

TEST_F(Sinks, ATakenNameANamelessSinkAndASecondAttachmentAreRefused) {
  const auto first = sink_of({});
  const auto second = sink_of({});
  monitor_.attach_sink(first).release();
  EXPECT_EQ(monitor_.attach_sink(second).status(), Status::already_exists);
  EXPECT_TRUE(second->calls.empty());
  EXPECT_EQ(monitor_.detach("mine"), Status::ok);
  EXPECT_THROW(monitor_.attach_sink(first).release(), std::invalid_argument);
  EXPECT_THROW(monitor_.attach_sink(nullptr).release(), std::invalid_argument);
  EXPECT_THROW(monitor_.attach_sink(std::make_shared<Recorder>(SinkOptions{})).release(),
               std::invalid_argument);
}

TEST(SinkLife, TheMonitorsEndWaitsForCloseAlsoAfterStopHasTimedOut) {
  struct Slow : Sink {
    explicit Slow(std::atomic<int>& stage) : Sink{{.name = "slow"}}, stage_{stage} {}
    void on_stop(std::chrono::steady_clock::time_point) noexcept override { stage_ = 1; }
    void close() override {
      test::wait_until([&] { return stage_ == 2; });
      std::this_thread::sleep_for(20ms);
      stage_ = 3;
    }
    std::atomic<int>& stage_;
  };
  std::atomic<int> stage{0};
  {
    Monitor monitor;
    monitor.attach_sink(std::make_shared<Slow>(stage)).release();
    EXPECT_EQ(monitor.stop(1ms), Status::timed_out);
    EXPECT_EQ(stage.exchange(2), 1);
  }
  EXPECT_EQ(stage, 3);
}

}  // namespace
}  // namespace ringtap
