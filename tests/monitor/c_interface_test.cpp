// The C interface among threads, and beside C++. tests/c has the programs that use it from outside.
#include <pthread.h>

#include <thread>

#include <ringtap/ringtap.h>

#include "c/name_key.hpp"
#include "producer/runtime.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

// Each is in memory of just its size, so AddressSanitizer sees a read beyond it.
TEST(CInterface, NamesThatDifferInAnyOneByteOrInLengthAreToldApart) {
  const auto key_of = [](const std::vector<char>& name) { return c::NameKey{{name.data(), name.size()}}; };
  for (std::size_t size = 1; size != 50; ++size) {
    const std::vector<char> name(size, 'a');
    EXPECT_TRUE(key_of(name) == key_of(std::vector<char>(size, 'a')));
    EXPECT_FALSE(key_of(name) == key_of(std::vector<char>(size + 1, 'a'))) << size;
    for (std::size_t at = 0; at != size; ++at) {
      std::vector<char> other = name;
      other[at] = 'b';
      EXPECT_FALSE(key_of(name) == key_of(other)) << at << " of " << size;
      EXPECT_NE(key_of(name).hash() >> 32U, key_of(other).hash() >> 32U) << at << " of " << size;
    }
  }
}

TEST(CInterface, ThreadsThatPassEveryNameInOneBufferReachTheRightSeries) {
  constexpr int names = 600;  // so that their table grows twice, while other threads read it
  const auto name_of = [](int number) {
    const std::string padding(static_cast<std::size_t>(number % 13), '_');
    return padding + std::to_string(number) + padding;
  };
  Monitor monitor{Options{.overflow = Overflow::block}};
  int right = 0;
  const auto check = monitor.attach<user::Value>([&](const user::Value& event) {
    right += event.series.name() == name_of(static_cast<int>(event.value.value())) ? 1 : 0;
  });
  const auto emit_each_twice = [&](int first) {
    std::array<char, 32> buffer{};
    for (int number = first; number != first + 2 * names; ++number) {
      buffer[name_of(number % names).copy(buffer.data(), buffer.size())] = '\0';
      ringtap_value(buffer.data(), number % names);
    }
  };
  {
    const std::jthread first{emit_each_twice, 0};
    const std::jthread second{emit_each_twice, 0};
    emit_each_twice(names / 2);
  }
  ASSERT_EQ(monitor.flush(), Status::ok);
  EXPECT_EQ(right, 3 * 2 * names);
}

TEST(CInterface, AWarmEmitGoesOnWhileAnotherThreadHoldsTheRuntimesLock) {
  Monitor monitor;
  std::atomic<int> stage = 0;
  const auto emit = [] {
    const ringtap_pair tag{"tenant", "acme"};
    ringtap_request request;
    ringtap_value("warm", 1);
    ringtap_request_begin(&request, "model", "id", &tag, 1);
    ringtap_request_end(&request);
  };
  const std::jthread emitter{[&] {
    emit();
    stage = 1;
    test::wait_until([&] { return stage == 2; });
    emit();
    stage = 3;
  }};
  test::wait_until([&] { return stage == 1; });
  core::Runtime::instance().locked([&] {
    stage = 2;
    test::wait_until([&] { return stage == 3; });
  });
  EXPECT_EQ(monitor.counts().emitted, 6);
}

// The lock marks its holder as busy, which is what a signal handler would find.
TEST(CInterface, ANewNameFromWithinRingtapIsDroppedAndCounted) {
  Monitor monitor;
  core::Runtime::instance().locked([] {
    ringtap_request request;
    EXPECT_EQ(ringtap_value("first used in a signal handler", 1), RINGTAP_OK);
    EXPECT_EQ(ringtap_request_begin(&request, "model", "", nullptr, 0), RINGTAP_OK);
    EXPECT_EQ(ringtap_request_end(&request), RINGTAP_OK);
  });
  ASSERT_EQ(monitor.flush(), Status::ok);
  EXPECT_EQ(monitor.counts().dropped, 2);
}

TEST(CInterface, ANamePastTheCapIsOtherUntilThereIsRoom) {
  static int repeats = 0;  // a name lasts as long as the process
  const std::string name = "past the cap " + std::to_string(++repeats);
  for (const bool has_room : {false, true}) {
    Options options;
    if (!has_room) options.max_names = 1;
    Monitor monitor{options};
    ringtap_value("may take the one name", 1);
    ringtap_value(name.c_str(), 1);
    const Snapshot snapshot = monitor.snapshot();
    EXPECT_EQ(snapshot.find(name) != nullptr, has_room);
    EXPECT_EQ(snapshot.find("(other)") != nullptr, !has_room);
  }
}

TEST(CInterface, AMonitorFromCppGetsTheEmitsAndStaysItsOwners) {
  Monitor monitor;
  EXPECT_EQ(ringtap_start(), RINGTAP_ALREADY_STARTED);
  EXPECT_EQ(ringtap_stop(), RINGTAP_NOT_STARTED);
  ringtap_value("from both", 1);
  RINGTAP_VALUE("from both", 2);
  monitor.set_enabled("user", false);
  EXPECT_EQ(ringtap_value("from both", 100), RINGTAP_OK);
  const Snapshot snapshot = monitor.snapshot();
  EXPECT_EQ(snapshot.find("from both")->total.mean, 1.5);
}

TEST(CInterface, OfThreadsThatAllStartAndStopEachStartHasOneStop) {
  std::atomic<int> starts = 0;
  std::atomic<int> stops = 0;
  const auto churn = [&] {
    const auto is_ok_or = [](int code, int other) { return code == RINGTAP_OK || code == other; };
    for (int round = 0; round != 10; ++round) {
      ringtap_counts counts;
      starts += ringtap_start() == RINGTAP_OK ? 1 : 0;
      const int attached = ringtap_on_anomaly([](const ringtap_anomaly*, void*) {}, nullptr);
      EXPECT_TRUE(is_ok_or(attached, RINGTAP_NOT_STARTED));
      EXPECT_EQ(ringtap_training_step(round, NAN), RINGTAP_OK);
      EXPECT_TRUE(is_ok_or(ringtap_flush(), RINGTAP_NOT_STARTED));
      EXPECT_TRUE(is_ok_or(ringtap_get_counts(&counts, sizeof counts), RINGTAP_NOT_STARTED));
      stops += ringtap_stop() == RINGTAP_OK ? 1 : 0;
    }
  };
  {
    const std::jthread first{churn};
    const std::jthread second{churn};
    churn();
  }
  EXPECT_GT(starts, 0);
  EXPECT_EQ(starts, stops);
}

TEST(CInterface, AStopOutlastsItsCallbacksEvenIfItsThreadIsCancelled) {
  ASSERT_EQ(ringtap_start(), RINGTAP_OK);
  int calls = 0;
  const auto outlast_the_monitor = [](const ringtap_anomaly* /*anomaly*/, void* context) {
    test::wait_until([] { return detail::gate_of(detail::value_event) == detail::Gate::closed; });
    ++*static_cast<int*>(context);
  };
  ASSERT_EQ(ringtap_on_anomaly(outlast_the_monitor, &calls), RINGTAP_OK);
  ringtap_training_step(1, NAN);
  std::thread{[&] {
    pthread_cancel(pthread_self());
    const int code = ringtap_stop();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    EXPECT_EQ(code, RINGTAP_OK);
    EXPECT_EQ(calls, 1);
  }}.join();
}

TEST(CInterface, EachThreadHasItsOwnLastError) {
  const test::Environment environment{{{"RINGTAP_WINDOW", "wide"}}};
  ASSERT_EQ(ringtap_value(nullptr, 1), RINGTAP_BAD_ARGUMENT);
  std::thread{[] {
    EXPECT_STREQ(ringtap_last_error(), "");
    for (int twice = 0; twice != 2; ++twice) EXPECT_EQ(ringtap_start(), RINGTAP_BAD_ARGUMENT);
    EXPECT_THAT(ringtap_last_error(), testing::HasSubstr("RINGTAP_WINDOW"));
  }}.join();
  EXPECT_STREQ(ringtap_last_error(), "ringtap: the name is null");
}

}  // namespace
}  // namespace ringtap
