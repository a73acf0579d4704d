// From a macro to a handler: what is emitted is what arrives.
#include <cerrno>
#include <chrono>
#include <map>
#include <thread>

#include "core/encode.hpp"
#include "core/text.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

struct Everything {
  Flag flag{};
  Label label{};
  Int integer{};
  Text first{};
  Real real{};
  Duration duration{};
  Text second{};

  static constexpr auto schema() {
    return describe(
        "test.everything", field::attribute<&Everything::flag>("flag"),
        field::label<&Everything::label>("label"), field::measurement<&Everything::integer>("integer"),
        field::attribute<&Everything::first>("first"), field::measurement<&Everything::real>("real"),
        field::measurement<&Everything::duration>("duration"),
        field::attribute<&Everything::second>("second"));
  }
};

struct Wide {
  Real a{}, b{}, c{}, d{}, e{}, f{}, g{};

  static constexpr auto schema() {
    using field::measurement;
    return describe("test.wide", measurement<&Wide::a>("a"), measurement<&Wide::b>("b"),
                    measurement<&Wide::c>("c"), measurement<&Wide::d>("d"), measurement<&Wide::e>("e"),
                    measurement<&Wide::f>("f"), measurement<&Wide::g>("g"));
  }
};

struct SevenSmallFields {
  Flag cancelled{};
  Label model{};
  Int a{}, b{}, c{}, d{}, e{};

  static constexpr auto schema() {
    using field::attribute;
    using S = SevenSmallFields;
    return describe("test.seven", attribute<&S::cancelled>("cancelled"), field::label<&S::model>("model"),
                    attribute<&S::a>("a"), attribute<&S::b>("b"), attribute<&S::c>("c"),
                    attribute<&S::d>("d"), attribute<&S::e>("e"));
  }
};

static_assert(detail::EventType<SevenSmallFields>::fits_one_record &&
              detail::EventType<training::Step>::fits_one_record);
static_assert(!detail::EventType<Wide>::fits_one_record);
static_assert(!std::is_convertible_v<double, Int> && !std::is_convertible_v<int, Duration> &&
              !std::is_convertible_v<const char*, Flag>);
static_assert(std::is_assignable_v<Text&, std::string&> && !std::is_assignable_v<Text&, std::string>);
static_assert(Duration{1500us}.value() == 1'500'000 && Duration{-1s}.value() == 0 &&
              Duration{0.25s}.value() == 250'000'000);

class Events : public testing::Test {
 protected:
  Monitor monitor_{Options{.name = "main", .overflow = Overflow::block, .ring_bytes = 4096}};
  Capture capture_{monitor_, {"test", "training", "user"}};
};

TEST(Counts, AreEvaluatedOnceIfTheyAreOnAndAddUpInTheirSeries) {
  int evaluated = 0;
  const auto count = [&] { RINGTAP_COUNT("cache_miss", ++evaluated); };
  count();
  Monitor monitor;
  const Capture capture{monitor, {"user.count"}};
  count();
  Series{"cache_miss"}.count(0.5);
  monitor.set_enabled("user", false);
  count();
  Series{"cache_miss"}.count(9);

  std::vector<std::pair<std::string_view, double>> seen;
  for (const user::Count& each : capture.all<user::Count>())
    seen.emplace_back(each.series.name(), each.count.value());
  EXPECT_THAT(seen, ElementsAre(testing::Pair("cache_miss", 1), testing::Pair("cache_miss", 0.5)));
  EXPECT_EQ(evaluated, 1);
  const Snapshot snapshot = monitor.snapshot();
  EXPECT_EQ(snapshot.find("cache_miss.count")->total.mean, 0.75);
}

TEST_F(Events, EveryFieldTypeArrivesAsItWasSent) {
  const Label label{"gpt"};
  RINGTAP_EMIT(
      Everything{true, label, std::size_t{1} << 62U, "one", 0.1, 1234567891ns, std::string{"t\0o", 3}});
  const Event event = capture_.events().at(0);
  const Everything fields = event.as<Everything>().value();
  EXPECT_TRUE(fields.flag.value());
  EXPECT_EQ(fields.label, label);
  EXPECT_EQ(fields.integer.value(), std::int64_t{1} << 62U);
  EXPECT_EQ(fields.first.value(), "one");
  EXPECT_EQ(fields.real.value(), 0.1);
  EXPECT_EQ(fields.duration.value(), 1234567891);
  EXPECT_EQ(fields.second.value(), std::string_view("t\0o", 3));

  EXPECT_EQ(event.name(), "test.everything");
  EXPECT_EQ(event.field("label"), FieldValue{std::string_view{"gpt"}});
  EXPECT_EQ(event.field("duration"), FieldValue{1234567891ns});
  EXPECT_EQ(event.field("flag"), FieldValue{true});
  EXPECT_EQ(event.field("no_such_field"), FieldValue{});
  EXPECT_EQ(event.labels(), (Labels{{"experiment", "main"}, {"label", "gpt"}}));
  EXPECT_FALSE(event.as<training::Step>());
}

TEST_F(Events, SmallFieldsShareASlot) {
  RINGTAP_EMIT(SevenSmallFields{true, Label{"m"}, -1, -2, -3, -4, -5});
  const SevenSmallFields fields = capture_.all<SevenSmallFields>().at(0);
  EXPECT_TRUE(fields.cancelled.value());
  EXPECT_EQ(fields.model.text(), "m");
  EXPECT_EQ(fields.e.value(), -5);
}

TEST_F(Events, AFieldThatWasNotSetStaysAbsentAndZeroDoesNot) {
  RINGTAP_EMIT(training::Step{.step = 3, .grad_norm = 0});
  const training::Step step = capture_.all<training::Step>().at(0);
  EXPECT_FALSE(step.loss.has_value());
  EXPECT_TRUE(step.grad_norm.has_value());
  const Snapshot snapshot = monitor_.snapshot();
  EXPECT_EQ(snapshot.find("training.step.loss"), nullptr);
  EXPECT_NE(snapshot.find("training.step.grad_norm"), nullptr);
}

TEST_F(Events, LongEventsSurviveEveryPlaceInTheRingAndCountOnce) {
  constexpr std::size_t count = 1000;
  for (std::size_t length = 0; length != count; ++length) {
    RINGTAP_EMIT(training::Exception{std::string(length, static_cast<char>('a' + length % 26))});
    RINGTAP_EMIT(Wide{.a = 1, .g = length});
  }
  const auto exceptions = capture_.all<training::Exception>();
  const auto wide = capture_.all<Wide>();
  for (std::size_t length = 0; length != count; ++length) {
    ASSERT_EQ(exceptions.at(length).reason.value(),
              std::string(length, static_cast<char>('a' + length % 26)));
    ASSERT_EQ(wide.at(length).g.value(), length);
  }
  EXPECT_EQ(monitor_.counts().emitted, 2 * count);
  EXPECT_EQ(monitor_.counts().delivered, 2 * count);
  const Snapshot snapshot = monitor_.snapshot();
  EXPECT_EQ(snapshot.find("test.wide.g")->total.max, count - 1);
}

TEST_F(Events, AnEventWrittenInPlaceHasTheBytesOfAnEncodedOneAndNoneOfTheLapBefore) {
  const auto payload_of = [](std::span<const core::Record> records) {
    return std::string{reinterpret_cast<const char*>(records.data()), records.size_bytes()}.substr(
        detail::record_header_bytes);
  };
  std::vector<std::string> written;
  const auto handler = monitor_.attach({"test.everything"}, [&](const Event& event) {
    written.push_back(payload_of(detail::EventAccess::records(event)));
  });
  std::string letters(1200, ' ');
  for (std::size_t i = 0; i != letters.size(); ++i) letters[i] = static_cast<char>('!' + i % 89);

  std::vector<std::string> encoded;
  for (std::size_t length = 0; length != 1100; ++length) {
    const Everything event{.flag = true,
                           .integer = length,
                           .first = std::string_view{letters}.substr(0, length),
                           .second = std::string_view{letters}.substr(7, length * 7 % 71)};
    RINGTAP_EMIT(event);
    encoded.push_back(payload_of(core::EncodedEvent::of(0, event).records()));
  }
  monitor_.flush();
  ASSERT_EQ(written.size(), encoded.size());
  for (std::size_t i = 0; i != written.size(); ++i) ASSERT_EQ(written[i], encoded[i]) << i;
}

TEST_F(Events, TextPastTheLimitIsCutVisiblyAndBetweenCharacters) {
  std::string long_text;
  while (long_text.size() < 5000) long_text += "é€";
  RINGTAP_EMIT(Everything{.first = long_text, .second = "short and whole"});
  const Everything fields = capture_.all<Everything>().at(0);
  const std::string cut{fields.first.value()};
  EXPECT_GT(cut.size(), 1000);
  EXPECT_TRUE(cut.ends_with("…"));
  EXPECT_EQ(core::printable(cut), cut);
  EXPECT_EQ(fields.second.value(), "short and whole");
}

TEST_F(Events, AValueMayBeFollowedByItsStep) {
  RINGTAP_VALUE("v", 2.5, 7);
  RINGTAP_SAMPLE("v", std::max<int>(3, 1));
  const auto values = capture_.all<user::Value>();
  EXPECT_EQ(values.at(0).value.value(), 2.5);
  EXPECT_EQ(values.at(0).step.value(), 7);
  EXPECT_FALSE(values.at(1).step.has_value());
}

TEST_F(Events, AScopeIsTimedInNanoseconds) {
  const auto before = std::chrono::steady_clock::now();
  std::chrono::nanoseconds inside{};
  {
    RINGTAP_SCOPE("work");
    const auto start = std::chrono::steady_clock::now();
    while ((inside = std::chrono::steady_clock::now() - start) < 20ms) std::this_thread::yield();
  }
  const std::chrono::nanoseconds outside = std::chrono::steady_clock::now() - before;
  const user::Scope scope = capture_.all<user::Scope>().at(0);
  EXPECT_EQ(scope.series.name(), "work");
  EXPECT_GE(scope.duration.value(), inside.count() * 99 / 100);
  EXPECT_LE(scope.duration.value(), outside.count() * 101 / 100);
  const Snapshot snapshot = monitor_.snapshot();
  EXPECT_EQ(snapshot.find("work.duration")->total.max, static_cast<double>(scope.duration.value()) / 1e9);
}

TEST_F(Events, TimesAreUnixTimesAndASampleIsNoEarlierThanItsThreadsLastStamp) {
  const auto before = std::chrono::system_clock::now();
  RINGTAP_VALUE("stamped", 1);
  RINGTAP_SAMPLE("unstamped", 2);
  const std::vector<Event> events = capture_.events();
  ASSERT_EQ(events.size(), 2);
  EXPECT_GE(events[0].time(), before - 1s);
  EXPECT_GE(events[1].time(), events[0].time());
  EXPECT_LE(events[1].time(), std::chrono::system_clock::now() + 1s);
}

TEST_F(Events, HandlesWithTheSameNameAndLabelsAreOneSeries) {
  Series{"depth", {{"gpu", "0"}, {"queue", "a"}}}.record(1);
  Series{std::string{"depth"}, std::map<std::string, std::string>{{"queue", "a"}, {"gpu", "0"}}}.sample(3);
  Series{"depth"}.record(10);
  RINGTAP_VALUE("depth", 30);
  Series{}.record(5);
  const Snapshot snapshot = monitor_.snapshot();
  ASSERT_EQ(snapshot.series.size(), 2);
  EXPECT_EQ(snapshot.series[0].labels, (Labels{{"experiment", "main"}, {"gpu", "0"}, {"queue", "a"}}));
  EXPECT_EQ(snapshot.series[0].total.mean, 2);
  EXPECT_EQ(snapshot.find("depth")->total.mean, 20);
  EXPECT_EQ(snapshot.find("depth", {{"gpu", "0"}})->total.mean, 2);
}

TEST_F(Events, ABadSeriesIsRefusedWithItsName) {
  const auto refused = [](const char* why) {
    return testing::ThrowsMessage<std::invalid_argument>(HasSubstr(why));
  };
  EXPECT_THAT([] { Series{""}; }, refused("needs a name"));
  EXPECT_THAT([] { (Series{"s", {{"k", "1"}, {"k", "2"}}}); }, refused(R"("s" has the label "k" twice)"));
  Labels many;
  while (many.size() != 20) many.emplace(std::to_string(many.size()), "x");
  EXPECT_THAT([&] { (Series{"s", many}); }, refused("more than 8 labels"));
}

TEST_F(Events, ExperimentScopesNestAndBelongToTheirThread) {
  const auto emit = [] { RINGTAP_VALUE("x", 1); };
  {
    const ExperimentScope outer{"outer"};
    emit();
    {
      const ExperimentScope inner{"inner"};
      RINGTAP_EMIT(training::Exception{"a long event"});
      std::thread{emit}.join();
    }
    emit();
  }
  emit();
  std::vector<std::string_view> experiments;
  for (const Event& event : capture_.events()) experiments.push_back(event.experiment());
  EXPECT_THAT(experiments, ElementsAre("outer", "inner", "main", "outer", "main"));
  const Snapshot snapshot = monitor_.snapshot("x");
  EXPECT_EQ(snapshot.series.size(), 2);
  EXPECT_EQ(snapshot.find("x"), nullptr) << "it could be either experiment's";
}

TEST_F(Events, ArgumentsAreEvaluatedOnceWhenOnAndNotAtAllWhenOff) {
  int evaluations = 0;
  const auto emit_each_kind = [&] {
    RINGTAP_EMIT(Everything{.integer = ++evaluations});
    RINGTAP_VALUE("v", ++evaluations);
    RINGTAP_SAMPLE("s", ++evaluations);
    RINGTAP_SCOPE("scope");
  };
  monitor_.set_enabled("test", false);
  monitor_.set_enabled("user", false);
  EXPECT_FALSE(monitor_.is_enabled("user"));
  emit_each_kind();
  EXPECT_EQ(evaluations, 0);
  EXPECT_EQ(monitor_.counts().emitted, 0);

  monitor_.set_enabled("user", true);
  emit_each_kind();
  EXPECT_EQ(evaluations, 2);
  monitor_.set_enabled("test", true);
  emit_each_kind();
  EXPECT_EQ(evaluations, 5);
  EXPECT_EQ(capture_.events().size(), 7);
  EXPECT_THROW(monitor_.set_enabled("training.step", false), std::invalid_argument);
}

TEST_F(Events, AnArgumentMayItselfEmitOrThrow) {
  const auto noisy = [] {
    RINGTAP_VALUE("inner", 1);
    return 2;
  };
  RINGTAP_EMIT(training::Step{.step = noisy()});
  const auto failing = []() -> int { throw std::runtime_error{"no"}; };
  EXPECT_THROW(RINGTAP_EMIT(training::Step{.step = failing()}), std::runtime_error);
  RINGTAP_VALUE("after", 1);
  EXPECT_EQ(capture_.events().size(), 3);
  EXPECT_EQ(monitor_.counts().dropped, 0);
}

TEST_F(Events, AnEmitKeepsErrno) {
  for (int i = 0; i != 10'000; ++i) {
    errno = EDOM;
    RINGTAP_VALUE("v", i);
    ASSERT_EQ(errno, EDOM);
  }
}

TEST_F(Events, KnownEventsHaveTheirSchemas) {
  declare_event<Wide>();
  std::map<std::string_view, Schema> known;
  for (const Schema& schema : known_events()) known[schema.name] = schema;
  EXPECT_EQ(known.at("test.wide").field_count, 7);
  std::vector<std::string_view> fields;
  for (const FieldSchema& field : known.at("training.step")) fields.push_back(field.name);
  EXPECT_THAT(fields, ElementsAre("step", "epoch", "loss", "grad_norm", "learning_rate", "tokens"));
  EXPECT_EQ(known.at("training.stop").fields[1].unit, "s");
}

TEST(Catalogue, TheFixedIdsAreWhatTheHeadersSay) {
  const core::Catalogue catalogue;
  EXPECT_EQ(catalogue.event(detail::value_event).name, "user.value");
  EXPECT_EQ(catalogue.event(detail::scope_event).name, "user.scope");
  EXPECT_EQ(catalogue.event(detail::count_event).name, "user.count");
  EXPECT_EQ(catalogue.event(core::recovery_event).name, "ringtap.recovery");
  EXPECT_EQ(catalogue.event(core::handler_failure_event).name, "ringtap.handler_failure");
  EXPECT_EQ(catalogue.event(core::anomaly_event).name, "ringtap.anomaly");
}

TEST(Catalogue, PastACapNamesBecomeOtherAndOneWarningNamesTheOffender) {
  core::Catalogue catalogue;
  catalogue.set_limits({.names = 2, .experiments = 1});
  const core::NameId kept = catalogue.add_label("kept");
  catalogue.add_series("also kept");
  EXPECT_EQ(catalogue.label(catalogue.add_label("first too many")), "(other)");
  EXPECT_EQ(catalogue.series(catalogue.add_series("second too many")).name, "(other)");
  EXPECT_EQ(catalogue.add_label("kept"), kept);
  catalogue.add_experiment("a");
  EXPECT_EQ(catalogue.experiment(catalogue.add_experiment("b")), "(other)");
  EXPECT_THAT(catalogue.take_warnings(),
              ElementsAre(HasSubstr("first too many"), HasSubstr("max_experiments")));

  Schema schema{.name = "test.many", .wording = {}};
  while (catalogue.add_event(schema) != detail::refused_event) ++schema.fingerprint;
  EXPECT_EQ(catalogue.event_count(), 4096);
  EXPECT_THAT(catalogue.take_warnings(), ElementsAre(HasSubstr("test.many")));
}

TEST(Text, PrintableLeavesTextAloneAndEscapesTheRest) {
  EXPECT_EQ(core::printable("naïve <b> \"损失\""), "naïve <b> \"损失\"");
  EXPECT_EQ(core::printable("a\nb\x1b[0m\xff\xc2\x9b\xe2\x82"), R"(a\x0ab\x1b[0m\xff\xc2\x9b\xe2\x82)");
  EXPECT_EQ(core::printable("a\u202e-\u202c"), R"(a\xe2\x80\xae-\xe2\x80\xac)");
}

TEST(Text, AStarMatchesAnyText) {
  for (const char* pattern : {"*", "a.b.c", "a*", "*.c", "a*b*c", "a.b.c*"})
    EXPECT_TRUE(core::glob_match(pattern, "a.b.c")) << pattern;
  for (const char* pattern : {"", "a", "*b", "a.b.c*c", "a?b.c", "*c*b*"})
    EXPECT_FALSE(core::glob_match(pattern, "a.b.c")) << pattern;
}

}  // namespace
}  // namespace ringtap
