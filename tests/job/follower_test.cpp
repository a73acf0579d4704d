// Following a recording, or a file, as it grows.
#include <fstream>

#include "support/recordings.hpp"

namespace ringtap::job {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

class SampleCounter final : public Sink {
 public:
  SampleCounter() : Sink{{.name = "counter", .anomalies = {}, .samples_per_second = 1}} {}

  void open(const Properties& process) override {
    rank_ = process.contains("rank") ? process.at("rank") : "";
  }
  void on_sample(const SeriesSample& sample) override {
    if (sample.series.name.ends_with("loss")) ++losses[rank_];
  }

  std::map<std::string, std::size_t> losses;  // by rank

 private:
  std::string rank_;
};

std::vector<std::string> lines_in(const std::vector<Anomaly>& anomalies) {
  std::vector<std::string> messages(anomalies.size());
  std::ranges::transform(anomalies, messages.begin(), &Anomaly::message);
  return messages;
}

void record_rank(Options options, std::uint32_t rank, int from, int to, int bad_step) {
  options.rank = rank;
  options.rules = {{.series = "training.step_time", .preset = Preset::none}};
  Monitor monitor{options};
  const std::vector<double> losses = test::loss_curve(2000, rank);
  for (int step = from; step != to; ++step) {
    RINGTAP_EMIT(training::Step{.step = step,
                                .loss = step == bad_step ? 50 : losses.at(static_cast<std::size_t>(step))});
    if (step % 100 == 0) monitor.flush();
  }
}

// Each file is copied a few bytes at a time, so that polls find headers and blocks half written.
TEST(Follower, AtAnyCutsItGivesEachSampleOnceAndWhatAnalyzeFinds) {
  const test::Scratch scratch;
  for (const std::uint32_t rank : {0U, 1U})
    record_rank(scratch.options(), rank, 0, 600, rank == 1 ? 300 : -1);
  const std::vector<fs::path> first_start = test::files_in(scratch.directory());
  for (const std::uint32_t rank : {0U, 1U}) record_rank(scratch.options(), rank, 500, 1000, 900);
  std::vector<fs::path> restart = test::files_in(scratch.directory());
  std::erase_if(restart, [&](const fs::path& file) { return std::ranges::count(first_start, file) != 0; });

  const fs::path copy = scratch.root() / "copy";
  fs::create_directory(copy);
  SampleCounter samples;
  Follower follower{copy, {.sink = &samples}};
  std::vector<Anomaly> news = follower.poll();
  for (const std::vector<fs::path>& files : {first_start, restart}) {
    constexpr std::size_t piece = 97;
    for (std::size_t at = 0; at < std::max(fs::file_size(files[0]), fs::file_size(files[1])); at += piece) {
      for (const fs::path& file : files) {
        const std::string whole = test::contents_of(file);
        std::ofstream{copy / file.filename(), std::ios::app}
            << whole.substr(std::min(at, whole.size()), piece);
      }
      std::ranges::move(follower.poll(), std::back_inserter(news));
    }
  }
  EXPECT_THAT(follower.poll(true), IsEmpty());
  EXPECT_EQ(samples.losses, (std::map<std::string, std::size_t>{{"0", 1100}, {"1", 1100}}));
  ASSERT_THAT(lines_in(news),
              ElementsAre(testing::StartsWith("On rank 1 alone"), testing::HasSubstr("as on all 2 ranks")));
  EXPECT_THAT(lines_in(analyze(copy).anomalies), testing::Contains(news[1].message));
  const Snapshot overview = follower.overview();
  EXPECT_EQ(overview.events.delivered, 2200);
  EXPECT_THAT(overview.notes, IsEmpty());
  EXPECT_EQ(overview.processes.at(3).step, 999);
}

TEST(Follower, ItReadsOnAcrossSegmentsAndAPollReadsOnlyWhatIsNew) {
  const test::Scratch scratch;
  Options options = scratch.options();
  options.max_recording_bytes = 1U << 20U;
  fs::create_directory(scratch.directory());
  std::size_t blocks = 0;
  Follower follower{scratch.directory(), {.progress = [&](const ReadProgress& /*read*/) { ++blocks; }}};
  Monitor monitor{options};
  std::uint64_t events = 0;
  for (std::uint64_t seed = 0; test::files_in(scratch.directory()).size() < 4; ++seed) {
    for (const double value : test::gaussian(3000, seed)) RINGTAP_VALUE("lr", value);
    monitor.flush();
    follower.poll();
    ASSERT_EQ(follower.overview().events.delivered, events += 3000);
  }
  EXPECT_EQ(follower.overview().processes.at(0).ending, "running");
  blocks = 0;
  follower.poll();
  EXPECT_EQ(blocks, 0);
  EXPECT_FALSE(follower.is_over());
  monitor.stop();

  Follower late{scratch.directory()};
  late.poll();
  EXPECT_TRUE(late.is_over());
}

TEST(Follower, AFilesHalfWrittenNumberIsNoAnomalyAndEachIsToldOnce) {
  const test::Scratch scratch;
  const fs::path file = scratch.root() / "log.csv";
  const auto append = [&](const std::string& text) { std::ofstream{file, std::ios::app} << text; };
  append("step,lo");
  SampleCounter samples;
  Follower follower{file, {.sink = &samples}};
  const auto news_by = [&](std::size_t rows) {
    std::vector<Anomaly> news;
    test::wait_until([&] {
      std::ranges::move(follower.poll(), std::back_inserter(news));
      return samples.losses[""] >= rows;
    });
    return lines_in(news);
  };
  EXPECT_THAT(follower.poll(), IsEmpty());
  std::string rows = "ss\n";
  for (int step = 0; const double loss : test::loss_curve(300, 1))
    rows += std::to_string(step++) + ',' + std::to_string(loss) + '\n';
  append(rows + "300,400");
  EXPECT_THAT(news_by(300), IsEmpty());
  append("e-2\n301,90\n");
  EXPECT_THAT(news_by(302), ElementsAre(testing::StartsWith("loss spiked to 90 at step 301")));
  append("302,4\n");
  EXPECT_THAT(news_by(303), IsEmpty());
  EXPECT_EQ(samples.losses[""], 303);
  EXPECT_THROW(Follower{"-"}, std::runtime_error);
}

}  // namespace
}  // namespace ringtap::job
