// A user's file, through the pipeline that live events take.
#include "analysis/rules.hpp"
#include "core/text.hpp"
#include "import/event_files.hpp"
#include "import/input.hpp"
#include "import/mlflow.hpp"
#include "import/table_reader.hpp"
#include "job/analysis.hpp"
#include "job/period.hpp"

namespace ringtap::job {
namespace {

class TableFeeder final : public importing::SampleReceiver {
 public:
  TableFeeder(PeriodPipelines& pipelines, std::string file_name)
      : pipelines_{pipelines}, file_name_{std::move(file_name)} {}

  // TensorBoard calls every series "Value", and puts its tag in the name of the file.
  std::size_t add_series(core::SeriesKey key, const analysis::Declared& declared) override {
    analysis::Declared named = declared;
    const std::size_t tag = file_name_.rfind("tag-");
    if (key.name == "Value")
      named.alias = std::string_view{file_name_}.substr(tag != std::string::npos ? tag + 4 : 0);
    pipeline::Pipeline* const part = pipelines_.part();
    const analysis::SeriesIndex in_part = part != nullptr ? part->add_series(key, named) : 0;
    series_.push_back({pipelines_.whole().add_series(std::move(key), named), in_part});
    return series_.size() - 1;
  }

  void add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                  std::optional<std::int64_t> time, bool is_derived) override {
    const auto add_to = [&](pipeline::Pipeline& pipeline, analysis::SeriesIndex index) {
      pipeline.add_sample(index, value, step.value_or(analysis::unknown), time.value_or(analysis::unknown));
    };
    add_to(pipelines_.whole(), series_[series].in_whole);
    has_samples_ = has_samples_ || !is_derived;
    has_times_ = has_times_ || time;
    if (pipeline::Pipeline* const part = pipelines_.part()) {
      if (!time || !pipelines_.reach(Time{std::chrono::nanoseconds{*time}})) return;
      add_to(*part, series_[series].in_part);
    }
    events_ += is_derived ? 0 : 1;
  }

  void restart_steps() override {
    pipelines_.whole().restart_steps();
    if (pipelines_.part() != nullptr) pipelines_.part()->restart_steps();
  }

  void note_gap() override { has_gaps_ = true; }

  std::uint64_t events() const noexcept { return events_; }  // in the period
  bool has_samples() const noexcept { return has_samples_; }
  bool has_times() const noexcept { return has_times_; }
  bool has_gaps() const noexcept { return has_gaps_; }

 private:
  struct Indices {
    analysis::SeriesIndex in_whole;
    analysis::SeriesIndex in_part;
  };

  PeriodPipelines& pipelines_;
  std::string file_name_;
  std::vector<Indices> series_;
  std::uint64_t events_ = 0;
  bool has_samples_ = false;
  bool has_times_ = false;
  bool has_gaps_ = false;
};

class Labelled final : public importing::SampleReceiver {
 public:
  Labelled(importing::SampleReceiver& receiver, std::string run)
      : receiver_{receiver}, run_{std::move(run)} {}

  std::size_t add_series(core::SeriesKey key, const analysis::Declared& declared) override {
    if (!run_.empty()) key.labels.emplace("run", run_);
    return receiver_.add_series(std::move(key), declared);
  }
  void add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                  std::optional<std::int64_t> time, bool is_derived) override {
    receiver_.add_sample(series, value, step, time, is_derived);
  }
  void restart_steps() override { receiver_.restart_steps(); }
  void note_gap() override { receiver_.note_gap(); }

 private:
  importing::SampleReceiver& receiver_;
  const std::string run_;
};

// Where there are several folders, each is a `run`.
std::vector<std::string> read_directory(const std::filesystem::path& directory,
                                        const importing::ProgressReport& report,
                                        importing::SampleReceiver& receiver) {
  auto runs = importing::find_event_files(directory);
  const bool is_mlflow = runs.empty();
  if (is_mlflow) runs = importing::find_mlflow_files(directory);
  if (runs.empty())
    throw importing::InputError{
        "there is no recording (a *.ringtap file) in this directory itself, and no TensorBoard or MLflow "
        "file under it"};
  std::vector<std::string> notes;
  for (const auto& [folder, files] : runs) {
    Labelled labelled{receiver, runs.size() > 1 ? folder : ""};
    importing::EventFileReader reader{labelled};
    for (const std::filesystem::path& file : files) {
      importing::Input input{file, report};
      for (const std::string& note :
           is_mlflow ? importing::read_table(input, '.', labelled) : reader.read(input))
        notes.push_back(core::printable(file.lexically_relative(directory).native()) + ": " + note);
    }
  }
  return notes;
}

}  // namespace

std::vector<std::string> import_table(UserFile& file, std::optional<char> decimal_mark,
                                      importing::SampleReceiver& receiver) {
  if (!file.input) return read_directory(file.path, file.report, receiver);
  return importing::is_event_file(file.input->start())
             ? importing::EventFileReader{receiver}.read(*file.input)
             : importing::read_table(*file.input, decimal_mark, receiver);
}

Snapshot analyze_table(UserFile file, const AnalyzeOptions& options) {
  const core::Catalogue catalogue;
  PeriodPipelines pipelines{catalogue, {}, options};
  TableFeeder feeder{pipelines, file.path.stem()};
  std::vector<std::string> notes = import_table(file, options.decimal_mark, feeder);
  if (!feeder.has_samples()) {
    constexpr std::size_t most_reasons = 3;
    std::string message = "there is no column of numbers, apart from the step and the time";
    for (const std::string& note : std::span{notes}.first(std::min(notes.size(), most_reasons)))
      message += "; " + note;
    throw importing::InputError{message};
  }
  if (!pipelines.period().is_whole() && !feeder.has_times())
    throw importing::InputError{"it has no times, so no period of it can be chosen"};
  if (!feeder.has_times() && std::ranges::any_of(options.limits, analysis::is_timed))
    notes.emplace_back("it has no times, so the limits on rates and over time were not judged");
  Snapshot snapshot = pipelines.snapshot().finish();
  snapshot.events = {feeder.events(), feeder.events(), 0};
  snapshot.notes = std::move(notes);
  snapshot.has_gaps = feeder.has_gaps();
  return snapshot;
}

}  // namespace ringtap::job
