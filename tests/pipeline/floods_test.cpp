// The worst gets through: past a full history, and past the caps on series and names.
#include "support/support.hpp"

namespace ringtap {
namespace {

using testing::ElementsAre;

constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

std::vector<std::string> alarms_in(const Snapshot& snapshot) {
  std::vector<std::string> alarms;
  alarms.reserve(snapshot.anomalies.size());
  for (const Anomaly& anomaly : snapshot.anomalies)
    alarms.push_back(std::string{to_string(anomaly.kind)} + ' ' +
                     core::display_name(anomaly.series, anomaly.labels));
  return alarms;
}

void emit_for(test::Replay& replay, int user, double value) {
  const std::string name = std::to_string(user);
  const std::array labels{detail::LabelText{"user", name}};
  replay.emit(
      user::Value{detail::Codec<Series>::from_id(replay.catalogue().add_series("wait", labels)), value});
}

TEST(Floods, TheHistoryForgetsTheOldestOfTheMildest) {
  const Options options{.limits = {{.series = "queue*", .above = 5, .severity = Severity::low}},
                        .history = 3};
  test::Replay replay{options};
  Analyzer analyzer{options};
  for (const char* name : {"queue1", "loss", "queue2", "queue3", "queue4"}) {
    const double value = name[0] == 'l' ? no_number : 9;
    replay.value(name, value);
    analyzer.add({{name, value}});
  }
  for (const Snapshot& snapshot : {replay.snapshot(), analyzer.snapshot()}) {
    EXPECT_THAT(alarms_in(snapshot), ElementsAre("nonfinite loss", "limit queue3", "limit queue4"));
    EXPECT_EQ(snapshot.earlier_anomalies, 2);
  }
}

TEST(Floods, PastMaxSeriesANanAndALimitAreStillToldUnderTheirOwnNames) {
  test::Replay replay{
      {.limits = {{.series = "wait", .above = 5}, {.series = "accuracy", .below = 0.5}}, .max_series = 10}};
  for (int user = 0; user != 1000; ++user) emit_for(replay, user, 1);
  emit_for(replay, 500, 9);
  emit_for(replay, 600, no_number);
  replay.value("accuracy", 0.1);
  replay.value("reward", 1);
  replay.value("reward", no_number);
  EXPECT_THAT(alarms_in(replay.snapshot()),
              ElementsAre(R"(limit wait{user="500"})", R"(nonfinite wait{user="600"})", "limit accuracy",
                          "nonfinite reward"));

  for (int user = 1000; user != 5000; ++user) emit_for(replay, user, user % 2 == 0 ? 9 : no_number);
  EXPECT_LT(replay.snapshot().series.size(), 600);
}

TEST(Floods, LabelsThatTakeAllNamesLeaveRoomForPlainSeries) {
  test::Replay replay;
  replay.catalogue().set_limits({.names = 100});
  for (int user = 0; user != 200; ++user) emit_for(replay, user, 1);
  replay.value("loss", no_number);
  EXPECT_THAT(alarms_in(replay.snapshot()), ElementsAre("nonfinite loss"));
}

}  // namespace
}  // namespace ringtap
