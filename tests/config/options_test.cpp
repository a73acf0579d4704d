// Options: from the table's defaults, the environment and the code, in that order.
#include "config/options.hpp"
#include "config/properties.hpp"
#include "core/text.hpp"
#include "support/recordings.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using test::Environment;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Options, ComeFromTheEnvironmentInAnyCase) {
  const Environment environment{{{"RINGTAP_NAME", "exp"},
                                 {"RINGTAP_DIR", "runs/a"},
                                 {"RINGTAP_OVERFLOW", " Block "},
                                 {"RINGTAP_RING_BYTES", "8192"},
                                 {"RINGTAP_MAX_NAP_MS", "2.5"},
                                 {"RINGTAP_DISABLED", "user, training"},
                                 {"RINGTAP_LOG", "WARNING"},
                                 {"RINGTAP_PRESETS", "reward=Loss, *.duration = none"},
                                 {"RINGTAP_WINDOW", ""}}};
  const Options options = Options::from_environment();
  EXPECT_EQ(options.name, "exp");
  EXPECT_EQ(options.directory, "runs/a");
  EXPECT_EQ(options.overflow, Overflow::block);
  EXPECT_EQ(options.ring_bytes, 8192);
  EXPECT_EQ(options.max_nap, 2500us);
  EXPECT_THAT(options.disabled_categories, testing::ElementsAre("user", "training"));
  EXPECT_EQ(options.log_level, LogLevel::warning);
  ASSERT_EQ(options.rules.size(), 2);
  EXPECT_EQ(options.rules[1].series, "*.duration");
  EXPECT_EQ(options.rules[1].preset, Preset::none);
  EXPECT_EQ(options.window, 1000);
}

TEST(Options, ABadValueIsRefusedByName) {
  for (const auto& [name, value] : Labels{{"RINGTAP_OVERFLOW", "wait"},
                                          {"RINGTAP_RING_BYTES", "1M"},
                                          {"RINGTAP_WINDOW", "2"},
                                          {"RINGTAP_MAX_THREADS", "-1"},
                                          {"RINGTAP_MAX_NAP_MS", "nan"},
                                          {"RINGTAP_PRESETS", "loss"},
                                          {"RINGTAP_LOG", "loud"}}) {
    const Environment environment{{{name, value}}};
    EXPECT_THAT([] { const Monitor monitor; }, ThrowsMessage<std::invalid_argument>(HasSubstr(name)));
  }
}

TEST(Options, GivenInCodeComeOverTheEnvironmentEvenIfTheyAreTheDefaults) {
  const Environment environment{{{"RINGTAP_NAME", "theirs"},
                                 {"RINGTAP_OVERFLOW", "block"},
                                 {"RINGTAP_WINDOW", "50"},
                                 {"RINGTAP_PROMETHEUS", "[::1]:9464"}}};
  const Options options{.name = "ours", .overflow = Overflow::drop, .prometheus = {.port = 0}};
  EXPECT_EQ(options.name, "ours");
  EXPECT_EQ(options.overflow, Overflow::drop);
  EXPECT_EQ(options.window, 50);
  EXPECT_EQ(options.prometheus.port, 0);
  EXPECT_EQ(options.prometheus.host, "::1");
}

TEST(Options, AProgramWithItsOwnIsStillRecordedWhereTheEnvironmentSays) {
  const test::Scratch scratch;
  {
    const Environment environment{{{"RINGTAP_DIR", scratch.directory()}, {"RINGTAP_SHM_DIR", scratch.shm()}}};
    const Monitor monitor{Options{.name = "mine", .window = 100}};
    RINGTAP_VALUE("v", 1);
  }
  EXPECT_EQ(analyze(scratch.directory()).series.at(0).labels.at("experiment"), "mine");
}

TEST(Options, TheEnvironmentsLimitsApplyOnceBesideThoseOfTheCode) {
  const Environment environment{{{"RINGTAP_LIMITS", "a>1"}}};
  const auto limits_passed = [](const Options& options) {
    std::vector<std::string> series;
    for (const Anomaly& anomaly : Analyzer{options}.add({{"a", 2}, {"b", 2}}))
      series.push_back(anomaly.series);
    return series;
  };
  const Limit own{.series = "b", .above = 1};
  EXPECT_THAT(limits_passed({.limits = {own}}), ElementsAre("a", "b"));
  Options appended;
  appended.limits.push_back(own);
  EXPECT_THAT(limits_passed(appended), ElementsAre("a", "b"));
  Options alone = Options::defaults();
  alone.limits.push_back(own);
  EXPECT_THAT(limits_passed(alone), ElementsAre("b"));
}

TEST(Options, DefaultsReadNoVariable) {
  const Environment environment{
      {{"RINGTAP_WINDOW", "nonsense"}, {"RINGTAP_DIR", "x"}, {"OTEL_EXPORTER_OTLP_ENDPOINT", "http://x"}}};
  const Options options = Options::defaults();
  EXPECT_EQ(options.window, 1000);
  EXPECT_EQ(options.directory, "");
  EXPECT_FALSE(options.otlp.is_enabled);
  EXPECT_EQ(options.max_nap, 100ms);
  EXPECT_EQ(options.stall_floor, 2min);
  EXPECT_EQ(options.max_recording_bytes, std::size_t{16} << 30U);
  EXPECT_THROW(static_cast<void>(Options{}), std::invalid_argument);
}

// A value other than the default, as the variable would spell it.
std::string other_value(const config::Option& option) {
  const config::Traits& traits = option.traits;
  if (!traits.choices.empty()) {
    const std::vector<std::string> choices = core::split_list(traits.choices);
    return choices.back() != option.fallback ? choices.back() : choices.front();
  }
  if (traits.range.high != 0) return std::to_string(static_cast<std::uint64_t>(traits.range.low) + 1);
  return option.name == "rules"             ? "a=loss"
         : option.name == "limits"          ? "a>1"
         : option.name == "config"          ? "lr=1"
         : option.name == "prometheus.host" ? "0.0.0.0:1"
                                            : "1";
}

// The header names each member's row, and the row names its member: they must agree.
TEST(Options, EachVariableReachesTheMemberOfItsRow) {
  for (const config::Option& option : detail::option_table()) {
    if (option.variable.empty()) continue;
    const Environment environment{{{std::string{option.variable}, other_value(option)}}};
    Options defaults = Options::defaults();
    Options changed;
    const auto differs = [&]<class T>(const T* value) {
      if constexpr (requires { value->front().series; }) {
        return value->size() == 1;
      } else {
        return *value != *std::get<T*>(option.member(defaults));
      }
    };
    EXPECT_TRUE(std::visit(differs, option.member(changed))) << option.name;
  }
}

TEST(Options, OutOfRangeInCodeAreRefusedWithWhatTheyCanBe) {
  const auto refusal = [](const Options& options, const char* message) {
    EXPECT_THAT([&] { const Monitor monitor{options}; },
                ThrowsMessage<std::invalid_argument>(HasSubstr(message)));
  };
  refusal({.window = 2}, "Options::window (RINGTAP_WINDOW): it can be 5 to 10,000,000, and not 2");
  refusal({.max_nap = 0ms}, "0.02 to 60,000 ms");
  refusal({.shm_directory = ""}, "RINGTAP_SHM_DIR");
  refusal({.prometheus = {.buckets_per_octave = 3}}, "1, 2, 4, 8");
  refusal({.system_interval = -1s}, "system_interval");
}

TEST(Options, ThoseThatBearOnAnalysisComeBackFromARecordingsProperties) {
  const Options given{.rules = {{"a", Preset::zscore, 3}}, .stall_floor = 1500ms, .window = 77, .history = 5};
  const Properties properties = config::describe_process(given);
  EXPECT_EQ(properties.at("stall_floor_ms"), "1500");
  EXPECT_EQ(properties.at("rule.0"), "a=zscore:3");

  const Environment environment{{{"RINGTAP_MAX_SERIES", "3"}, {"RINGTAP_LIMITS", "a>1"}}};
  const Options read_back = config::analysis_options(properties);
  EXPECT_THAT(read_back.rules, ElementsAre(Field(&SeriesRule::threshold, 3)));
  EXPECT_TRUE(read_back.limits.empty());
  EXPECT_EQ(read_back.stall_floor, 1500ms);
  EXPECT_EQ(read_back.window, 77);
  EXPECT_EQ(read_back.max_series, 16'384);
}

}  // namespace
}  // namespace ringtap
