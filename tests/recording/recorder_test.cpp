// A Monitor that records: what reaches the disk, and what happens when the disk is slow or fails.
#include <fstream>
#include <sstream>
#include <thread>

#include "job/analysis.hpp"
#include "recording/format.hpp"
#include "recording/recovery.hpp"
#include "support/recordings.hpp"

namespace ringtap::recording {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::emit_numbered;
using test::FaultyDisk;
using test::Runs;
using test::Sources;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::int64_t more_than_the_outbox = 100'000;

class Recording : public testing::Test {
 protected:
  Snapshot replay() const { return job::analyze_recording(open_run(scratch_.directory(), scratch_.shm())); }

  test::Scratch scratch_;
};

// No ring overflows, whatever the policy.
void emit_at_the_consumers_pace(Monitor& monitor, std::int64_t from, std::int64_t to) {
  for (; from != to; from += 1000) {
    emit_numbered(0, from, from + 1000);
    test::wait_until([&] { return monitor.counts().delivered == monitor.counts().emitted; });
  }
}

TEST_F(Recording, HasEveryThreadsEventsInOrderAndLeavesNoSharedMemory) {
  {
    const Monitor monitor{scratch_.options(Overflow::block, 4096)};
    std::vector<std::jthread> threads;
    for (const int source : {0, 1, 2}) threads.emplace_back(emit_numbered, source, 0, 30'000);
  }
  const test::ReadStream stream = scratch_.read().at(0);
  const Runs all{{0, 30'000}};
  EXPECT_EQ(stream.sources, (Sources{{0, all}, {1, all}, {2, all}}));
  EXPECT_EQ(stream.account.ending, Ending::closed);
  EXPECT_THAT(stream.account.notes, IsEmpty());
  EXPECT_THAT(test::files_in(scratch_.shm()), IsEmpty());
}

TEST_F(Recording, CanBeReadWhileItIsWrittenWithNoFlush) {
  const Monitor monitor{scratch_.options()};
  emit_numbered(0, 0, 3);
  test::wait_until([&] { return !scratch_.read().empty() && scratch_.read().at(0).account.read == 3; });
  EXPECT_EQ(scratch_.read().at(0).account.ending, Ending::running);
  EXPECT_THAT(scratch_.read().at(0).account.notes, IsEmpty());
}

TEST_F(Recording, AnIdleProcessWritesNothing) {
  Monitor monitor{scratch_.options()};
  emit_numbered(0, 0, 1);
  monitor.flush();
  const std::string before = test::contents_of(test::files_in(scratch_.directory()).at(0));
  for (int i = 0; i != 10; ++i) monitor.flush();
  EXPECT_EQ(test::contents_of(test::files_in(scratch_.directory()).at(0)), before);
}

TEST_F(Recording, ASecondRunInADirectoryLeavesTheFirstAsItWas) {
  for (const int source : {0, 1}) {
    const Monitor monitor{scratch_.options()};
    emit_numbered(source, 0, 5);
  }
  const auto streams = scratch_.read();
  ASSERT_EQ(streams.size(), 2);
  EXPECT_EQ(streams[0].sources, (Sources{{0, {{0, 5}}}}));
  EXPECT_EQ(streams[1].sources, (Sources{{1, {{0, 5}}}}));
}

TEST_F(Recording, GoesOnInANewSegmentIfItsDirectoryIsDeleted) {
  Monitor monitor{scratch_.options()};
  emit_numbered(0, 0, 5);
  monitor.flush();
  fs::remove_all(scratch_.directory());
  emit_numbered(0, 5, 9);
  EXPECT_EQ(monitor.stop(), Status::ok);
  EXPECT_EQ(scratch_.read().at(0).sources.at(0), (Runs{{5, 9}}));
  EXPECT_EQ(scratch_.read().at(0).lost(Loss::deleted), 5);
}

TEST_F(Recording, DropsAreMarkedAsAGap) {
  Monitor monitor{scratch_.options(Overflow::drop, 4096)};
  {
    const test::StalledConsumer stalled{monitor};
    emit_numbered(0, 0, 100);
  }
  monitor.stop();
  std::vector<std::string> gaps;
  const auto streams = scratch_.read([&](const Event& event) {
    if (const auto gap = event.as<Gap>())
      gaps.push_back(std::to_string(gap->events.value()).append(" ").append(gap->cause.value()));
  });
  EXPECT_EQ(streams.at(0).sources.at(0), (Runs{{0, 64}}));
  EXPECT_THAT(gaps, ElementsAre("36 dropped"));
  EXPECT_EQ(replay().events.emitted, monitor.counts().emitted);
}

TEST_F(Recording, UnderDropAStalledDiskDelaysNothingAndTheGapIsCounted) {
  testing::internal::CaptureStderr();
  Monitor monitor{scratch_.options(Overflow::drop)};
  {
    const FaultyDisk disk{FaultyDisk::Fault::stalled};
    emit_at_the_consumers_pace(monitor, 0, more_than_the_outbox);
    RINGTAP_VALUE("loss", std::nan(""));
    EXPECT_EQ(monitor.snapshot().anomalies.size(), 1);
    EXPECT_EQ(monitor.flush(10ms), Status::timed_out);
  }
  EXPECT_EQ(monitor.flush(1min), Status::ok);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("the recording cannot keep up"));
  emit_numbered(1, 0, 10);
  monitor.stop();

  const Counts counts = monitor.counts();
  const test::ReadStream stream = scratch_.read().at(0);
  EXPECT_EQ(counts.dropped, 0);
  EXPECT_GT(counts.unrecorded, 0);
  EXPECT_EQ(stream.lost(Loss::unrecorded), counts.unrecorded);
  EXPECT_EQ(stream.account.read + counts.unrecorded, counts.emitted);
  EXPECT_EQ(stream.sources.at(0).size(), 1);
  EXPECT_EQ(stream.sources.at(1), (Runs{{0, 10}}));
}

TEST_F(Recording, UnderBlockAStalledDiskHoldsProducersBackAndLosesNothing) {
  Monitor monitor{scratch_.options()};
  std::jthread producer;
  {
    const FaultyDisk disk{FaultyDisk::Fault::stalled};
    producer = std::jthread{emit_numbered, 0, 0, more_than_the_outbox};
    test::wait_until([&] { return monitor.counts().emitted > 65'536; });
    EXPECT_EQ(monitor.flush(50ms), Status::timed_out);
    EXPECT_LT(monitor.counts().emitted, more_than_the_outbox);
  }
  producer.join();
  EXPECT_EQ(monitor.stop(1min), Status::ok);
  EXPECT_EQ(scratch_.read().at(0).sources.at(0), (Runs{{0, more_than_the_outbox}}));
}

TEST_F(Recording, ShutdownKeepsItsDeadlineWhenTheDiskNeverAnswersAndLeavesTheRestToRecovery) {
  test::Child child{[&] {
    const FaultyDisk disk{FaultyDisk::Fault::stalled};
    std::optional<Monitor> monitor{scratch_.options()};
    emit_numbered(0, 0, 1000);
    const Status status = monitor->stop(20ms);
    monitor.reset();
    _exit(status == Status::timed_out ? 0 : 1);
  }};
  ASSERT_EQ(child.wait(), 0);
  recording::recover(scratch_.directory(), scratch_.shm());
  EXPECT_EQ(scratch_.read().at(0).sources.at(0), (Runs{{0, 1000}}));
}

TEST_F(Recording, AFullDiskIsReportedOnceHoldsNobodyAndSpoilsNothing) {
  testing::internal::CaptureStderr();
  Monitor monitor{scratch_.options()};
  emit_numbered(0, 0, 10);
  EXPECT_EQ(monitor.flush(), Status::ok);
  {
    const FaultyDisk disk{FaultyDisk::Fault::full};
    emit_numbered(0, 10, more_than_the_outbox);
    for (int i = 0; i != 3; ++i) EXPECT_EQ(monitor.flush(1min), Status::write_failed);
  }
  EXPECT_EQ(monitor.flush(1min), Status::ok);
  emit_numbered(1, 0, 10);
  EXPECT_EQ(monitor.stop(), Status::ok);

  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_THAT(said, HasSubstr("No space left on device"));
  EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
  const test::ReadStream stream = scratch_.read().at(0);
  const auto left_out = static_cast<std::int64_t>(monitor.counts().unrecorded);
  EXPECT_EQ(stream.sources, (Sources{{0, {{0, more_than_the_outbox - left_out}}}, {1, {{0, 10}}}}));
  EXPECT_THAT(stream.account.notes, ElementsAre(HasSubstr("left out")));
}

TEST_F(Recording, ReplayFollowsTheOptionsAndTheSwitchesOfTheRun) {
  Options options = scratch_.options();
  options.window = 20;
  options.rules = {{"*.grad_norm", Preset::zscore}};
  Monitor monitor{options};
  for (int step = 0; step != 300; ++step) {
    if (step == 100) monitor.detach_builtins();
    if (step == 200) monitor.attach_builtins();
    RINGTAP_EMIT(
        training::Step{.step = step, .loss = 2, .grad_norm = step == 250 ? 9 : step % 3, .tokens = 1});
  }
  monitor.stop();
  const Snapshot live = monitor.snapshot();
  EXPECT_EQ(live.anomalies.size(), 1);
  EXPECT_EQ(live.training.at(0).steps, 200);
  EXPECT_EQ(to_string(replay()), to_string(live));
}

// Each column after the step is a series, named as in the header.
void emit_table(const fs::path& path) {
  std::ifstream file{path};
  std::vector<Series> columns;
  for (std::string line; std::getline(file, line);) {
    const bool is_header = columns.empty();
    std::istringstream row{line};
    std::string step;
    std::getline(row, step, ',');
    std::string cell;
    for (std::size_t column = 0; std::getline(row, cell, ','); ++column) {
      if (is_header) {
        columns.emplace_back(cell);
      } else if (!cell.empty()) {
        columns.at(column).record(std::stod(cell), std::stoll(step));
      }
    }
  }
}

TEST(Replay, FindsTheAnomaliesThatEachRealRunRaisedLive) {
  REQUIRE_TEST_DATA();
  const auto in_full = [](const std::vector<Anomaly>& anomalies) {
    std::vector<std::string> texts;
    texts.reserve(anomalies.size());
    for (const Anomaly& a : anomalies) {
      texts.push_back(testing::PrintToString(
          std::tuple{a.series, a.kind, a.severity, a.row, a.step, a.time.value().time_since_epoch().count(),
                     std::bit_cast<std::uint64_t>(a.value), std::bit_cast<std::uint64_t>(a.expected.low),
                     std::bit_cast<std::uint64_t>(a.expected.high), a.confidence, a.message}));
    }
    std::ranges::sort(texts);
    return texts;
  };
  std::size_t compared = 0;
  for (const fs::path& path : test::files_in(*test::data_folder() / "training")) {
    if (path.extension() != ".csv") continue;
    const test::Scratch scratch;
    std::vector<Anomaly> live;
    {
      Monitor monitor{scratch.options()};
      monitor.on_anomaly([&](const Anomaly& anomaly) { live.push_back(anomaly); }).release();
      emit_table(path);
    }
    const auto replayed = job::analyze_recording(open_run(scratch.directory(), scratch.shm()));
    EXPECT_EQ(in_full(replayed.anomalies), in_full(live)) << path;
    std::size_t stored = 0;
    scratch.read([&](const Event& event) { stored += event.name() == "ringtap.anomaly" ? 1U : 0U; });
    EXPECT_EQ(stored, live.size()) << path;
    compared += live.size();
  }
  EXPECT_GE(compared, 13);
}

}  // namespace
}  // namespace ringtap::recording
