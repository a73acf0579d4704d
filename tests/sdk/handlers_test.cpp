// Attaching, detaching and failing, from any thread.
#include <thread>

#include "support/support.hpp"

namespace ringtap {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Handlers : public testing::Test {
 protected:
  Handler note(const std::string& who = "") {
    return
        [this, who](const Event& event) { seen_.push_back(who.empty() ? std::string{event.name()} : who); };
  }

  std::vector<std::string> seen() {
    monitor_.flush();
    return std::exchange(seen_, {});
  }

  std::vector<std::string> ids(std::string_view prefix) {
    std::vector<std::string> found;
    for (const HandlerInfo& handler : monitor_.handlers(prefix)) found.push_back(handler.id);
    return found;
  }

  static void step(int number = 1) { RINGTAP_EMIT(training::Step{.step = number}); }

  std::vector<std::string> seen_;
  Monitor monitor_{Options{.overflow = Overflow::block}};
};

TEST_F(Handlers, SelectByNamePrefixOrCategory) {
  const auto selected_by = [&](EventPatterns patterns) {
    const auto handler = monitor_.attach(std::move(patterns), note());
    RINGTAP_EMIT(training::Start{});
    step();
    RINGTAP_EMIT(training::Epoch{});
    RINGTAP_VALUE("v", 1);
    return seen();
  };
  EXPECT_THAT(selected_by({"training.step"}), ElementsAre("training.step"));
  EXPECT_THAT(selected_by({"training.st*"}), ElementsAre("training.start", "training.step"));
  EXPECT_THAT(selected_by({"user", "training.epoch", "user.value"}),
              ElementsAre("training.epoch", "user.value"));
  EXPECT_THAT(selected_by({"train"}), IsEmpty());
  EXPECT_EQ(selected_by({"training"}).size(), 3);
  EXPECT_EQ(selected_by({"*"}).size(), 4);
}

TEST_F(Handlers, ATypedHandlerGetsTheStructAndIfItLikesTheEvent) {
  std::int64_t number = 0;
  std::string experiment;
  const auto plain =
      monitor_.attach<training::Step>([&](const training::Step& event) { number = event.step.value(); });
  const auto with_event = monitor_.attach<training::Step>(
      [&](const training::Step&, const Event& event) { experiment = event.experiment(); });
  const ExperimentScope scope{"typed"};
  step(42);
  monitor_.flush();
  EXPECT_EQ(number, 42);
  EXPECT_EQ(experiment, "typed");
}

TEST_F(Handlers, IdsAreUniqueAndAnOldSubscriptionCannotDetachANewHandler) {
  Subscription first = monitor_.attach({"training"}, note("first"), "mine");
  EXPECT_EQ(first.status(), Status::ok);
  EXPECT_EQ(monitor_.attach({"training"}, note("refused"), "mine").status(), Status::already_exists);
  step();
  EXPECT_THAT(seen(), ElementsAre("first"));

  EXPECT_EQ(monitor_.detach("mine"), Status::ok);
  EXPECT_EQ(monitor_.detach("mine"), Status::not_found);
  const auto second = monitor_.attach({"training"}, note("second"), "mine");
  first.detach();
  step();
  EXPECT_THAT(seen(), ElementsAre("second"));
  EXPECT_NE(monitor_.attach({"*"}, note()).id(), monitor_.attach({"*"}, note()).id());
}

TEST_F(Handlers, ASubscriptionDetachesWhenItDiesUnlessReleased) {
  {
    const auto brief = monitor_.attach({"training"}, note("brief"));
    monitor_.attach({"training"}, note("lasting")).release();
    step();
  }
  step();
  EXPECT_THAT(seen(), ElementsAre("brief", "lasting", "lasting"));
}

TEST_F(Handlers, AreListedByTheEventsThatTheyCouldGet) {
  const auto all = monitor_.attach({"*"}, note(), "all");
  const auto steps = monitor_.attach({"training.step"}, note(), "steps");
  const auto users = monitor_.attach({"user"}, note(), "users");
  EXPECT_THAT(ids(""),
              testing::IsSupersetOf({"ringtap.training", "ringtap.inference", "all", "steps", "users"}));
  EXPECT_EQ(ids("").size(), 9 + 3);
  EXPECT_THAT(ids("train"), ElementsAre("ringtap.training", "all", "steps"));
  EXPECT_THAT(ids("training.epoch"), ElementsAre("ringtap.training", "all"));
  EXPECT_THAT(ids("user.value"), ElementsAre("all", "users"));
}

TEST_F(Handlers, EachSeesAllThatIsEmittedWhileItIsAttachedAndIsNeverCalledAfter) {
  const std::jthread background{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      RINGTAP_VALUE("background", -1);
      std::this_thread::yield();
    }
  }};
  std::vector<std::jthread> threads;
  for (int thread = 0; thread != 3; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round != 100; ++round) {
        const auto mine = std::make_unique<int>(0);  // freed after detach: the sanitizers see a late call
        Subscription handler =
            monitor_.attach<user::Value>([&count = *mine, thread](const user::Value& event) {
              count += event.value.value() == thread ? 1 : 0;
            });
        for (int i = 0; i != 10; ++i) RINGTAP_VALUE("v", thread);
        handler.detach();
        ASSERT_EQ(*mine, 10);
      }
    });
  }
}

TEST_F(Handlers, MayAttachDetachFlushAndSnapshotFromWithin) {
  Subscription late;
  Status flushed = Status::ok;
  std::uint64_t steps = 0;
  const auto changer = monitor_.attach(
      {"training"},
      [&](const Event&) {
        late = monitor_.attach({"training"}, note("late"));
        monitor_.detach("changer");
        monitor_.detach("next");
        flushed = monitor_.flush();
        steps = monitor_.snapshot().training.at(0).steps;
      },
      "changer");
  const auto next = monitor_.attach({"training"}, note("next"), "next");
  step(1);
  step(2);
  EXPECT_THAT(seen(), ElementsAre("late"));
  EXPECT_EQ(flushed, Status::in_handler);
  EXPECT_EQ(steps, 1);
}

TEST_F(Handlers, DetachWaitsForAHandlerThatHasDetachedItself) {
  std::atomic<bool> has_detached{false};
  std::atomic<bool> may_return{false};
  bool has_returned = false;
  Subscription once;
  once = monitor_.attach({"training"}, [&](const Event&) {
    once.detach();
    has_detached = true;
    test::wait_until([&] { return may_return.load(); });
    has_returned = true;
  });
  step();
  test::wait_until([&] { return has_detached.load(); });
  may_return = true;
  once.detach();
  EXPECT_TRUE(has_returned);
}

TEST_F(Handlers, OneThatThrowsStaysAttachedAndIsReportedAndTheOthersCarryOn) {
  const Capture capture{monitor_, {"ringtap"}};
  const auto bad = monitor_.attach(
      {"training"}, [](const Event&) { throw std::runtime_error{"disk full"}; }, "bad");
  const auto worse = monitor_.attach(
      {"ringtap"}, [](const Event&) { throw 7; }, "worse");
  const auto good = monitor_.attach({"training"}, note("good"));
  testing::internal::CaptureStderr();
  step(1);
  step(2);
  EXPECT_THAT(seen(), ElementsAre("good", "good"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("disk full"));

  const auto failures = capture.all<self::HandlerFailure>();
  ASSERT_EQ(failures.size(), 2);
  EXPECT_EQ(failures[0].handler.value(), "bad");
  EXPECT_EQ(failures[0].event.value(), "training.step");
  EXPECT_EQ(failures[0].reason.value(), "disk full");
  EXPECT_EQ(failures[1].handler.value(), "worse");
  EXPECT_EQ(monitor_.detach("bad"), Status::ok);
  EXPECT_EQ(monitor_.counts().emitted, 2);
}

TEST_F(Handlers, ACallbackThatThrowsGetsEveryAnomalyAndEachTenfoldFailureIsReported) {
  const Capture capture{monitor_, {"ringtap.handler_failure"}};
  int calls = 0;
  const auto alert =
      monitor_.on_anomaly([&](const Anomaly&) { throw std::runtime_error{std::to_string(++calls)}; });
  for (int i = 0; i != 120; ++i)
    Series{"v" + std::to_string(i)}.record(std::numeric_limits<double>::quiet_NaN());
  std::vector<std::string_view> reasons;
  for (const auto& failure : capture.all<self::HandlerFailure>()) reasons.push_back(failure.reason.value());
  EXPECT_THAT(reasons, ElementsAre("1", "10", "100"));
  EXPECT_EQ(calls, 120);
}

TEST_F(Handlers, BuiltinsComeAndGoTogetherAndAnObserverSeesEachEventFirst) {
  const auto steps = [&] { return monitor_.snapshot().training.at(0).steps; };
  step(1);
  monitor_.detach_builtins();
  step(2);
  EXPECT_EQ(steps(), 1);

  std::vector<std::uint64_t> steps_when_observed;
  const auto observer =
      monitor_.attach_builtins({"training"}, [&](const Event&) { steps_when_observed.push_back(steps()); });
  step(3);
  RINGTAP_VALUE("another_category", 1);
  EXPECT_EQ(steps(), 2);
  EXPECT_THAT(steps_when_observed, ElementsAre(1));
  EXPECT_THAT([&] { monitor_.attach_builtins({"trianing"}); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("trianing")));
}

TEST_F(Handlers, ACaptureIsBounded) {
  const Capture capture{monitor_, {"training"}, 3};
  for (int i = 0; i != 10; ++i) step(i);
  EXPECT_EQ(capture.all<training::Step>().back().step.value(), 2);
  EXPECT_EQ(capture.missed(), 7);
}

}  // namespace
}  // namespace ringtap
