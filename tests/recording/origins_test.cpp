// Recorded events keep their threads and their tags.
#include <csignal>

#include "recording/recovery.hpp"
#include "support/recordings.hpp"
#include "support/threads.hpp"

namespace ringtap::recording {
namespace {

std::uint64_t events_with_their_thread(const test::Scratch& scratch) {
  test::Signatures seen;
  for (const Event& event : read(scratch.directory())) seen(event);
  return seen.good;
}

TEST(Origins, ThousandsOfShortThreadsAreRecordedAndEachSegmentNamesItsOwn) {
  const test::Scratch scratch;
  Options options = scratch.options();
  options.max_recording_bytes = 1U << 20U;
  Monitor monitor{options};
  std::uint64_t emitted = 0;
  for (; !exists(scratch.directory()) || test::files_in(scratch.directory()).size() < 3; emitted += 420) {
    test::emit_from_short_threads(100, 4);
    std::thread{test::emit_as, "other", 10}.join();
    test::emit_as("first", 10);
    monitor.flush();
  }
  monitor.stop();

  std::uint64_t found = 0;
  for (const std::filesystem::path& segment : test::files_in(scratch.directory())) {
    const test::Scratch alone;
    create_directory(alone.directory());
    copy(segment, alone.directory());
    found += events_with_their_thread(alone);
  }
  EXPECT_EQ(found, emitted);
}

TEST(Origins, RecoveryFindsThemInTheOutboxAndInRingsThatChangedHands) {
  const test::Scratch scratch;
  test::Child child{[&] {
    const test::FaultyDisk disk{test::FaultyDisk::Fault::stalled};
    Monitor monitor{scratch.options()};
    std::thread{[&] {
      test::emit_from_short_threads(200, 3);
      test::emit_as("long", 5);
      const test::StalledConsumer stalled{monitor};
      test::emit_as("long", 5);
      test::emit_from_short_threads(200, 3);
      RINGTAP_EMIT(inference::Start{.request_id = "last", .tags = Tags{{"worker", "3"}}});
      kill(getpid(), SIGKILL);
    }}.join();
  }};
  ASSERT_EQ(child.wait(), -SIGKILL);
  recording::recover(scratch.directory(), scratch.shm());
  EXPECT_EQ(events_with_their_thread(scratch), 1210);

  std::vector<Labels> tags;
  for (const Event& event : read(scratch.directory(), {.names = {"inference.start"}})) {
    tags.push_back(event.tags());
    EXPECT_EQ(event.as<inference::Start>()->tags.value_of("worker"), "3");
  }
  EXPECT_THAT(tags, testing::ElementsAre(Labels{{"worker", "3"}}));
}

// Together they have more threads than the reader has numbers for.
TEST(Origins, ForkedChildrenHaveThreadsOfTheirOwn) {
  if (test::is_sanitized) GTEST_SKIP() << "a sanitizer's allocator is not safe across a fork beside threads";
  const test::Scratch scratch;
  Monitor monitor{scratch.options()};
  test::emit_as("parent", 2);
  for (int number = 0; number != 3; ++number) {
    test::Child child{[&] {
      test::emit_as("child", 2);
      test::emit_from_short_threads(120, 1);
      monitor.stop();
    }};
    ASSERT_EQ(child.wait(), 0);
  }
  monitor.stop();
  EXPECT_EQ(events_with_their_thread(scratch), 2 + 3 * 122);
}

TEST(Origins, AFloodOfTagsGrowsNeitherTheSpoolNorTheRecordingsNames) {
  const test::Scratch scratch;
  Monitor monitor{scratch.options()};
  const auto serve = [](int from, int to) {
    for (int user = from; user != to; ++user)
      RINGTAP_EMIT(inference::Start{
          .tags = Tags{{"visitor", std::to_string(user)}, {"shard", user % 2 == 0 ? "a" : "b"}}});
  };
  serve(0, 2000);
  const std::uintmax_t spool_bytes = file_size(test::files_in(scratch.shm()).at(0));
  serve(2000, 50'000);
  EXPECT_EQ(file_size(test::files_in(scratch.shm()).at(0)), spool_bytes);
  monitor.stop();

  std::map<Labels, int> sets;
  for (const Event& event : read(scratch.directory(), {.names = {"inference.start"}})) ++sets[event.tags()];
  EXPECT_EQ(sets.size(), 1024 + 2);
  EXPECT_EQ((sets[{{"visitor", "(other)"}, {"shard", "b"}}]), (50'000 - 1024) / 2);
}

}  // namespace
}  // namespace ringtap::recording
