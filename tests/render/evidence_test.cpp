// Evidence, an incident's extent and the reasons of failures, in the readable report and in JSON.
#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

Anomaly slow_tenant() {
  const Time began{1'772'442'000s};
  Anomaly anomaly;
  anomaly.kind = AnomalyKind::shift;
  anomaly.severity = Severity::high;
  anomaly.message = "Requests are slow.";
  anomaly.time = began + 20s;
  anomaly.began = began + 500ms;
  anomaly.evidence = {
      {EvidenceKind::tag, "tenant is a", "tenant", {{"tenant", "a\""}}, {{"now", 2.5}, {"text", 1}}},
      {EvidenceKind::request, "request r1", "r1"}};
  return anomaly;
}

TEST(Reports, JsonHasEachFigureOfEvidenceAsAMember) {
  const std::string json = to_json(slow_tenant());
  EXPECT_THAT(json, HasSubstr(R"("time":1772442020.0,"began":1772442000.5,"ended":null,)"));
  EXPECT_THAT(json, HasSubstr(R"("evidence":[{"kind":"tag","text":"tenant is a","name":"tenant",)"
                              R"("labels":{"tenant":"a\""},"now":2.5},)"
                              R"({"kind":"request","text":"request r1","name":"r1"}])"));
}

TEST(Reports, TextHasEvidenceUnderTheMessageAndSaysWhenItEnded) {
  Snapshot snapshot;
  snapshot.anomalies = {slow_tenant()};
  EXPECT_THAT(to_string(snapshot), HasSubstr("09:00:00 UTC, and was not seen to end.\n"));
  snapshot.anomalies[0].ended = *snapshot.anomalies[0].began + 45s;
  EXPECT_THAT(to_string(snapshot), StartsWith("1 anomaly\n"
                                              "  high  shift  Requests are slow.\n"
                                              "               - tenant is a\n"
                                              "               - request r1\n"
                                              "               Began at about 2026-03-02 09:00:00 UTC, and "
                                              "ended 45 s later, at 09:00:45 UTC.\n\n"));
}

TEST(Reports, ReasonsForFailingStayText) {
  Snapshot snapshot;
  snapshot.inference.emplace_back().failure_reasons = {{"out of\n\x1b[2J", 1200}, {"", 3}};
  EXPECT_THAT(to_string(snapshot),
              HasSubstr("\n  1,200 failed: out of\\x0a\\x1b[2J\n  3 failed with no reason\n"));
  EXPECT_THAT(to_json(snapshot),
              HasSubstr(R"("failure_reasons":[{"reason":"out of\n\u001b[2J","count":1200},)"));
}

}  // namespace
}  // namespace ringtap
