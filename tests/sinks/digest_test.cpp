// The text of a webhook's message.
#include "sinks/webhook/digest.hpp"

#include "support/support.hpp"

namespace ringtap::sinks {
namespace {

TEST(Digest, ListsEvidenceUnderEachAnomalyAndGivesThatUpFirst) {
  Digest digest{Topic::anomalies, std::vector<Anomaly>(2)};
  digest.listed[0].message = "Mild.";
  digest.listed[1].message = "Grave.";
  digest.listed[1].severity = Severity::high;
  digest.listed[1].evidence = {{.text = "one tenant"}, {.text = "one request"}};
  std::vector<std::string> texts{digest.text("app")};
  while (digest.shorten()) {
    if (digest.text("app") != texts.back()) texts.push_back(digest.text("app"));
  }
  const std::string both = "ringtap: 2 anomalies in app\n• low spike: Mild.\n• high spike: Grave.";
  EXPECT_THAT(texts,
              testing::ElementsAre(
                  both + "\n    ◦ one tenant\n    ◦ one request", both + "\n    ◦ one tenant", both,
                  "ringtap: 2 anomalies in app\n• high spike: Grave.\n… and 1 more, none of them worse"));
}

}  // namespace
}  // namespace ringtap::sinks
