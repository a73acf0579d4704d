// Event lines in the library: a recording's export against the recording, and ringtap::read() of them.
#include <fstream>
#include <future>

#include "job/backlog.hpp"
#include "job/line_export.hpp"
#include "render/line_writer.hpp"
#include "support/recordings.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;

// Each type of field, each role, and all that a schema can say of a measurement.
struct Shipment {
  Label port{};
  Real fill{};
  Int crates{};
  Duration wait{};
  Int round{};
  Flag is_late{};
  Text note{};
  Tags tags{};

  static constexpr auto schema() {
    return describe("harbour.shipment", field::label<&Shipment::port>("port"),
                    field::measurement<&Shipment::fill>("fill", "ratio", SeriesRole::lower_is_worse),
                    field::measurement<&Shipment::crates>("crates", "crates", Preset::zscore),
                    field::measurement<&Shipment::wait>("wait"), field::step<&Shipment::round>("round"),
                    field::attribute<&Shipment::is_late>("is_late"),
                    field::attribute<&Shipment::note>("note"), field::attribute<&Shipment::tags>("tags"))
        .logged(LogLevel::warning, "{crates} crates[ at {port}]");
  }
};

// Another type of the same name.
struct BareShipment {
  Text fill{};

  static constexpr auto schema() {
    return describe("harbour.shipment", field::attribute<&BareShipment::fill>("fill"));
  }
};

class EventLines : public testing::Test {
 protected:
  std::string exported() {
    const std::filesystem::path path = scratch_.root() / "run.jsonl";
    std::ofstream file{path};
    render::LineWriter writer{file};
    job::export_lines(recording::open_run(scratch_.directory(), scratch_.shm()), {},
                      [&](const Event& event, const config::LineContext& context) {
                        writer.write(event, context);
                        return true;
                      });
    return path;
  }

  static std::vector<std::string> anomalies_in(const std::string& path) {
    std::vector<std::string> all;
    for (const Anomaly& anomaly : analyze(path).anomalies) all.push_back(to_json(anomaly));
    return all;
  }

  // All that can be asked of each event, as text.
  static std::vector<std::string> events_in(const std::string& path) {
    std::vector<std::string> all;
    for (const Event& event : read(path)) {
      std::string text = render::log_line(event);
      for (const FieldSchema& field : event.schema()) {
        const FieldValue value = event.field(field.name);
        const auto* duration = std::get_if<std::chrono::nanoseconds>(&value);
        text += testing::PrintToString(
            std::tuple{field.name, field.type, field.role, field.unit, field.preset, field.series_role,
                       duration != nullptr ? FieldValue{duration->count()} : value});
      }
      text += std::to_string(event.thread().id).append(event.thread().name);
      all.push_back(text + testing::PrintToString(std::tuple{event.time().time_since_epoch().count(),
                                                             event.schema().level, event.labels(),
                                                             event.tags(), event.process()}));
    }
    return all;
  }

  test::Scratch scratch_;
};

TEST_F(EventLines, GiveBackEachEventWithItsSchema) {
  {
    const Monitor monitor{scratch_.options()};
    const ExperimentScope scope{"trial"};
    const Tags tags{{"tenant", "a\"b\n"}, {"worker", "7"}};
    RINGTAP_EMIT(Shipment{Label{"Kiel"}, 0.1, INT64_MIN, 90 * 24h + 1ns, 3, false, "", tags});
    RINGTAP_EMIT(BareShipment{"full"});
    RINGTAP_EMIT(Shipment{.fill = -HUGE_VAL, .crates = INT64_MAX, .wait = 999'999'999ns});
    RINGTAP_EMIT(inference::Start{.model = Label{"m"}, .span = 1, .request_id = "17", .tags = tags});
    Series{"payoff", {{"seat", "2"}}, SeriesRole::reward}.record(5e-324);
  }
  const std::vector<std::string> recorded = events_in(scratch_.directory());
  EXPECT_GE(recorded.size(), 5);
  EXPECT_EQ(events_in(exported()), recorded);
  const Snapshot report = analyze(exported());
  EXPECT_EQ(to_json(report), to_json(analyze(scratch_.directory())));
  EXPECT_EQ(report.find("payoff")->role, SeriesRole::reward);
}

TEST_F(EventLines, GiveTheEvidenceThatWasFoundLive) {
  Monitor monitor{scratch_.options()};
  for (int request = 1; request != 800; ++request) {
    const std::string id = "request-" + std::to_string(request);
    const auto duration = (request < 600 ? 50ms : 500ms) * (1 + request * 37 % 101 / 1000.0);
    RINGTAP_EMIT(inference::Start{.span = request, .request_id = id});
    RINGTAP_EMIT(inference::Stop{.duration = duration, .span = request});
  }
  std::vector<std::string> live;
  for (const Anomaly& anomaly : monitor.snapshot().anomalies) live.push_back(to_json(anomaly));
  monitor.stop();
  EXPECT_THAT(live, testing::Contains(testing::HasSubstr(R"("name":"request-6)")));
  EXPECT_EQ(anomalies_in(exported()), live);
}

TEST_F(EventLines, HaveAStallAtTheEndOfTheRunAsItWas) {
  Options options = scratch_.options();
  options.stall_floor = 30ms;
  Monitor monitor{options};
  std::promise<Anomaly> told;
  auto alert = monitor.on_anomaly([&](const Anomaly& anomaly) {
    if (anomaly.step == 19) told.set_value(anomaly);
  });
  for (int step = 0; step != 20; ++step) RINGTAP_EMIT(training::Step{.step = step});
  const Anomaly live = told.get_future().get();
  monitor.stop();
  EXPECT_EQ(live.kind, AnomalyKind::stall);
  EXPECT_EQ(anomalies_in(exported()), anomalies_in(scratch_.directory()));
  EXPECT_EQ(analyze(exported()).anomalies.back().message, live.message);
}

TEST_F(EventLines, KeepTheirThreadsHoweverManyThereAre) {
  std::string lines = R"({"time": 1, "thread": 77, "event": "a.b", "fields": {}})"
                      "\n";
  std::vector<std::string> expected{"77 "};
  for (int thread = 1; thread != 300; ++thread) {
    const std::string id = std::to_string(thread);
    lines.append(R"({"time": 1, "event": "a.b", "thread": "w)")
        .append(id)
        .append(R"(", "thread_id": )")
        .append(id)
        .append("}\n");
    expected.push_back(std::string{id}.append(" w").append(id));
  }
  test::write_file(scratch_.root() / "threads.jsonl", lines);
  std::vector<std::string> threads;
  for (const Event& event : read(scratch_.root() / "threads.jsonl"))
    threads.push_back(std::to_string(event.thread().id).append(" ").append(event.thread().name));
  EXPECT_EQ(threads, expected);
}

TEST(Backlog, KeepsTheOrderOfEachProcessThroughItsFile) {
  job::Backlog backlog{7};
  for (std::uint64_t time = 0; time != 100; ++time) {
    core::Record record{};
    record.time = time;
    backlog.add(time % 2, {&record, 1});
  }
  for (const std::size_t process : {1U, 0U}) {
    std::uint64_t expected = process;
    backlog.take(process, [&](std::span<const core::Record> records) {
      for (const core::Record& record : records)
        EXPECT_EQ(record.time, std::exchange(expected, expected + 2));
    });
    EXPECT_EQ(expected, 100 + process);
  }
}

}  // namespace
}  // namespace ringtap
