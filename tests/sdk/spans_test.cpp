// Spans, through a live Monitor.
#include <set>
#include <thread>

#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class Spans : public testing::Test {
 protected:
  std::vector<std::string> names() {
    monitor_.flush();
    return std::exchange(names_, {});
  }

  Monitor monitor_{Options{.overflow = Overflow::block}};
  const Label model_{"m"};
  std::vector<std::string> names_;
  Subscription all_ = monitor_.attach({"*"}, [this](const Event& event) {
    if (event.schema().category() != "ringtap") names_.emplace_back(event.name());
  });
  Capture capture_{monitor_, {"*"}};
};

TEST_F(Spans, CountTheirTokensAsTheyAreMade) {
  {
    inference::Span request{{model_}};
    request.add_tokens(0);
    request.add_tokens(3);
    inference::Span moved = std::move(request);
    moved.add_tokens(4);
    moved.cancel();
    moved.add_tokens(5);
  }
  EXPECT_THAT(names(), ElementsAre("inference.start", "inference.first_token", "inference.tokens",
                                   "inference.tokens", "inference.stop"));
  const inference::Stop stop = capture_.all<inference::Stop>().at(0);
  EXPECT_EQ(stop.tokens.value(), 7);
  EXPECT_TRUE(stop.time_to_first_token.has_value());
  const inference::Tokens last = capture_.all<inference::Tokens>().at(1);
  EXPECT_EQ(std::tuple(last.model, last.count.value(), last.span.value()),
            std::tuple(model_, 4, stop.span.value()));
}

TEST_F(Spans, KeepATotalOfTokensThatTheProgramSets) {
  inference::Span request{{model_}};
  request->tokens = 100;
  request.add_tokens(1);
  request = inference::Span{{model_}};
  request.stop();
  EXPECT_EQ(capture_.all<inference::Stop>().at(0).tokens.value(), 100);
  EXPECT_FALSE(capture_.all<inference::Stop>().at(1).tokens.has_value());
}

TEST_F(Spans, CopyARequestsIdOfAnyLengthAndOnlyALongOneTakesMoreRecords) {
  constexpr std::size_t longest_inline = 28;
  const Tags tags{{"worker", "3"}};
  const std::string letters = "0123456789abcdefghijklmnopqrstuvwxyz";
  for (std::size_t size = 0; size != letters.size(); ++size)
    const inference::Span request{{.model = model_, .request_id = letters.substr(0, size), .tags = tags}};
  std::size_t size = 0;
  for (const Event& event : capture_.events()) {
    const auto start = event.as<inference::Start>();
    if (!start) continue;
    EXPECT_EQ(start->request_id.value(), letters.substr(0, size));
    EXPECT_TRUE(start->tags == tags && start->model == model_);
    const std::size_t trailers =
        core::origin_of(core::EventAccess::records(event)[0]) == core::origin_in_trailer ? 1 : 0;
    EXPECT_EQ(core::EventAccess::records(event).size() - trailers, size++ <= longest_inline ? 1 : 2);
  }
  EXPECT_EQ(size, letters.size());
}

TEST_F(Spans, EndOnceWithAStopAFailureOrACancellation) {
  { const inference::Span span{{model_}}; }
  EXPECT_THAT(names(), ElementsAre("inference.start", "inference.stop"));
  {
    inference::Span span{{model_}};
    span.fail("out of memory");
    span.first_token();
    span.stop();
  }
  EXPECT_THAT(names(), ElementsAre("inference.start", "inference.exception"));
  EXPECT_EQ(capture_.all<inference::Exception>().at(0).reason.value(), "out of memory");
  inference::Span{{model_}}.cancel();
  EXPECT_TRUE(capture_.all<inference::Stop>().at(1).cancelled.value());
}

TEST_F(Spans, FailOnUnwindingButNotInsideADestructorThatItRuns) {
  struct Cleanup {
    ~Cleanup() { const harness::Span span{{}}; }
  };
  const auto work = [] {
    const custom_loss::Span loss{{}};
    const regularizer::Span penalty{{}};
    const tinkex::SampleSpan call{{.step = 3}};
    const Cleanup cleanup;
    throw std::runtime_error{"no"};
  };
  EXPECT_THROW(work(), std::runtime_error);
  EXPECT_THAT(names(), ElementsAre("custom_loss.start", "regularizer.compute.start", "tinkex.sample_start",
                                   "harness.stage_start", "harness.stage_stop", "tinkex.sample_stop",
                                   "regularizer.compute.exception", "custom_loss.exception"));
  EXPECT_TRUE(capture_.all<tinkex::SampleStop>().at(0).failed.value());
}

TEST_F(Spans, OneThatEndsOnAnotherThreadKeepsItsIdExperimentAndTimes) {
  const auto before = std::chrono::steady_clock::now();
  inference::Span span;
  {
    const ExperimentScope scope{"began here"};
    span = inference::Span{{model_}};
  }
  std::thread{[moved = std::move(span)]() mutable {
    const ExperimentScope scope{"ended there"};
    std::this_thread::sleep_for(2ms);
    moved.first_token();
    std::this_thread::sleep_for(3ms);
    moved.first_token();
    moved->tokens = 7;
    moved.stop();
    RINGTAP_VALUE("after", 1);
  }}.join();
  const std::chrono::nanoseconds outside = std::chrono::steady_clock::now() - before;

  EXPECT_THAT(names(),
              ElementsAre("inference.start", "inference.first_token", "inference.stop", "user.value"));
  const inference::Stop stop = capture_.all<inference::Stop>().at(0);
  EXPECT_EQ(stop.span.value(), capture_.all<inference::Start>().at(0).span.value());
  EXPECT_NEAR(static_cast<double>(stop.time_to_first_token.value()),
              static_cast<double>(capture_.all<inference::FirstToken>().at(0).elapsed.value()), 2e4);
  EXPECT_GT(stop.time_to_first_token.value(), 1'900'000);
  EXPECT_GT(stop.duration.value() - stop.time_to_first_token.value(), 2'900'000);
  EXPECT_LT(stop.duration.value(), outside.count() * 11 / 10);
  const Snapshot snapshot = monitor_.snapshot();
  ASSERT_EQ(snapshot.inference.size(), 1);
  EXPECT_EQ(std::tie(snapshot.inference[0].experiment, snapshot.inference[0].tokens),
            std::tuple("began here", 7));
  EXPECT_NE(snapshot.find("after", {{"experiment", "ended there"}}), nullptr);
}

TEST_F(Spans, ATimeToFirstTokenThatTheUserSetsStands) {
  inference::Span span{{model_}};
  span.first_token();
  span->time_to_first_token = 1s;
  span.stop();
  EXPECT_EQ(capture_.all<inference::Stop>().at(0).time_to_first_token.value(), 1'000'000'000);
}

TEST_F(Spans, AssigningEndsTheOldOneAndOneThatBeganWhileOffEmitsNothing) {
  harness::Span stage{{Label{"first"}}};
  monitor_.set_enabled("inference", false);
  inference::Span silent{{model_}};
  monitor_.set_enabled("inference", true);
  silent.stop();
  stage = harness::Span{};
  EXPECT_THAT(names(), ElementsAre("harness.stage_start", "harness.stage_stop"));
}

TEST_F(Spans, IdsAreUniqueAcrossThreadsAndBlocks) {
  std::array<std::vector<std::int64_t>, 2> ids;
  for (std::vector<std::int64_t>& own : ids)
    std::thread{[&] {
      std::generate_n(std::back_inserter(own), 70'000, [] { return detail::next_span_id(); });
    }}.join();
  std::set<std::int64_t> all{0};
  for (const auto& own : ids) all.insert(own.begin(), own.end());
  EXPECT_EQ(all.size(), 1 + 2 * 70'000);
}

TEST_F(Spans, ARegularizersContributionIsFilledInAndLoggedWithWhatApplies) {
  testing::internal::CaptureStderr();
  const auto logger = monitor_.attach_logger();
  regularizer::Span {
    { .name = Label{"l2"}, .weight = 0.5, .async = true }
    } -> value = 3;
  regularizer::Span {
    { .name = Label{"l1"}, .async = false }
    } -> grad_norm = 2;
  monitor_.flush();
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      testing::MatchesRegex(".*regularizer l2: value 3.0000, contribution 1.5000, in [^\n]*s .async.\n"
                            ".*regularizer l1, grad_norm 2.0000, in [^\n]*s\n"));
}

}  // namespace
}  // namespace ringtap
