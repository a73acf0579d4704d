// Following a user's file. Some are rewritten whole, as a Trainer's state is, and what a column is depends on
// its first few hundred rows. So the file is analysed anew when it has changed, and the results are exactly
// those of analyze().
#include <fcntl.h>

#include <algorithm>
#include <set>

#include "config/properties.hpp"
#include "core/file.hpp"
#include "import/event_files.hpp"
#include "import/gunzip.hpp"
#include "import/json_records.hpp"
#include "import/line_census.hpp"
#include "import/mlflow.hpp"
#include "job/analysis.hpp"
#include "job/following.hpp"

namespace ringtap::job {
namespace {

namespace fs = std::filesystem;

constexpr int rest_per_work = 9;

// Passes on the samples that an earlier reading did not.
class NewSamples final : public Sink {
 public:
  explicit NewSamples(Sink& users)
      : Sink{{.name = "follower", .anomalies = {}, .samples_per_second = users.options().samples_per_second}},
        users_{users} {}

  void open(const Properties& process) override {
    stream_ = std::string{config::text_of(process, config::key::stream)}.append(
        config::text_of(process, config::key::rank));
    by_index_.clear();
    users_.open(process);
  }

  void on_sample(const SeriesSample& sample) override {
    const SeriesInfo& series = sample.series;
    if (series.index >= by_index_.size()) by_index_.resize(series.index + 1);
    std::uint64_t*& rows = by_index_[series.index];
    if (rows == nullptr) rows = &rows_[{stream_, series.name, series.labels}];
    if (sample.row < *rows) return;
    *rows = sample.row + 1;
    users_.on_sample(sample);
  }

 private:
  Sink& users_;
  std::string stream_;
  std::map<std::tuple<std::string, std::string, Labels>, std::uint64_t> rows_;
  std::vector<std::uint64_t*> by_index_;
};

// Of a CSV file or a log, those of its whole lines: a number that is half written is still a number.
std::optional<std::uint64_t> settled_bytes(const fs::path& path) {
  if (fs::is_directory(path)) return std::nullopt;
  const core::File file{path, O_RDONLY};
  constexpr std::uint64_t enough = 64 << 10U;
  const std::string start = file.read(0, enough);
  const bool is_json = importing::looks_like_json(start) && !importing::weigh_lines(start).is_log();
  if (importing::is_event_file(start) || importing::is_gzip(start) || is_json) return std::nullopt;
  const std::uint64_t size = file.size();
  const std::uint64_t from = size - std::min(size, enough);
  return from + (file.read(from, size - from).find_last_of("\r\n") + 1);
}

class FollowedFile final : public Following {
 public:
  FollowedFile(fs::path path, const AnalyzeOptions& options, std::optional<domains::OperatorSource> operators)
      : path_{std::move(path)}, options_{options}, operators_{std::move(operators)} {
    if (options.sink != nullptr) options_.sink = &samples_.emplace(*options.sink);
    options_.since = options_.until = std::nullopt;
  }

  std::vector<Anomaly> poll(Clock::time_point now, bool is_last) override {
    if (now < next_reading_ && !is_last) return {};
    Stamps stamps = present_stamps();
    if (stamps == stamps_ && !is_last) return {};
    const Clock::time_point began = Clock::now();
    try {
      UserFile file{path_, {}, is_last ? std::nullopt : settled_bytes(path_)};
      latest_ = file.has_event_lines() ? analyze_lines(std::move(file), options_, operators_)
                                       : analyze_table(std::move(file), options_);
    } catch (const std::runtime_error& error) {  // it may have only a header yet, or be in mid-rewrite
      if (is_last) throw;
      latest_.notes = {error.what()};
    }
    stamps_ = std::move(stamps);
    next_reading_ = now + (rest_per_work + 1) * (Clock::now() - began);
    return news();
  }

  bool is_over() const override { return false; }
  Snapshot overview() override { return latest_; }

 private:
  using Stamps = std::vector<std::pair<std::uintmax_t, fs::file_time_type>>;

  Stamps present_stamps() const {
    std::error_code ignored;
    Stamps stamps;
    const auto add = [&](const fs::path& file) {
      stamps.emplace_back(fs::file_size(file, ignored), fs::last_write_time(file, ignored));
    };
    add(path_);
    if (!fs::is_directory(path_, ignored)) return stamps;
    for (const auto& [folder, files] : importing::find_event_files(path_)) std::ranges::for_each(files, add);
    for (const auto& [run, files] : importing::find_mlflow_files(path_)) std::ranges::for_each(files, add);
    return stamps;
  }

  std::vector<Anomaly> news() {
    std::vector<Anomaly> found;
    std::set<std::uint64_t> incidents;  // of several ranks, that have been told
    for (Anomaly& anomaly : std::exchange(latest_.anomalies, {})) {
      const bool is_first = !anomaly.incident || incidents.insert(anomaly.incident->id).second;
      const std::uint64_t row = anomaly.kind == AnomalyKind::straggler ? 0 : anomaly.row;
      const auto [told, is_new] =
          told_.try_emplace({anomaly.series, anomaly.labels, anomaly.kind, row}, false);
      const std::optional<Time> ended = std::exchange(anomaly.ended, std::nullopt);
      if (is_new && is_first) found.push_back(anomaly);
      if (!ended || std::exchange(told->second, true) || !is_first) continue;
      anomaly.ended = ended;
      anomaly.message = core::display_name(anomaly.series, anomaly.labels) + " is back to normal.";
      found.push_back(std::move(anomaly));
    }
    return found;
  }

  const fs::path path_;
  std::optional<NewSamples> samples_;
  AnalyzeOptions options_;
  const std::optional<domains::OperatorSource> operators_;
  Stamps stamps_;
  Clock::time_point next_reading_;
  Snapshot latest_;
  std::map<std::tuple<std::string, Labels, AnomalyKind, std::uint64_t>, bool>
      told_;  // and whether its end was
};

}  // namespace

std::unique_ptr<Following> follow_file(const fs::path& path, const AnalyzeOptions& options,
                                       const std::optional<domains::OperatorSource>& operators) {
  return std::make_unique<FollowedFile>(path, options, operators);
}

}  // namespace ringtap::job
