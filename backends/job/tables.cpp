// A user's file, through the pipeline that live events take.
#include "core/text.hpp"
#include "import/event_files.hpp"
#include "import/input.hpp"
#include "import/table_reader.hpp"
#include "job/analysis.hpp"

namespace ringtap::job {
namespace {

class PipelineFeeder final : public importing::SampleReceiver {
 public:
  PipelineFeeder(pipeline::Pipeline& pipeline, std::string file_name)
      : pipeline_{pipeline}, file_name_{std::move(file_name)} {}

  // TensorBoard calls every series "Value", and puts its tag in the name of the file.
  std::size_t add_series(core::SeriesKey key, const analysis::Declared& declared) override {
    analysis::Declared named = declared;
    const std::size_t tag = file_name_.rfind("tag-");
    if (key.name == "Value")
      named.alias = std::string_view{file_name_}.substr(tag != std::string::npos ? tag + 4 : 0);
    return pipeline_.add_series(std::move(key), named);
  }

  void add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                  std::optional<std::int64_t> time, bool is_derived) override {
    pipeline_.add_sample(static_cast<analysis::SeriesIndex>(series), value, step.value_or(analysis::unknown),
                         time.value_or(analysis::unknown));
    events_ += is_derived ? 0 : 1;
  }

  void restart_steps() override { pipeline_.restart_steps(); }
  void note_gap() override { has_gaps_ = true; }

  std::uint64_t events() const noexcept { return events_; }
  bool has_gaps() const noexcept { return has_gaps_; }

 private:
  pipeline::Pipeline& pipeline_;
  std::string file_name_;
  std::uint64_t events_ = 0;
  bool has_gaps_ = false;
};

// Where there are several folders, each is a `run`.
std::vector<std::string> read_directory(const std::filesystem::path& directory,
                                        const importing::ProgressReport& report,
                                        importing::SampleReceiver& receiver) {
  const auto runs = importing::find_event_files(directory);
  if (runs.empty())
    throw importing::InputError{
        "there is no recording (a *.ringtap file) in this directory itself, and no TensorBoard file under "
        "it"};
  std::vector<std::string> notes;
  for (const auto& [folder, files] : runs) {
    importing::EventFileReader reader{
        receiver, runs.size() > 1 && !folder.empty() ? Labels{{"run", folder}} : Labels{}};
    for (const std::filesystem::path& file : files) {
      importing::Input input{file, report};
      for (const std::string& note : reader.read(input))
        notes.push_back(core::printable(file.lexically_relative(directory).native()) + ": " + note);
    }
  }
  return notes;
}

}  // namespace

std::vector<std::string> import_table(const std::filesystem::path& path, const AnalyzeOptions& options,
                                      importing::SampleReceiver& receiver) {
  const auto report = [&](std::uint64_t done, std::uint64_t total) {
    if (options.progress) options.progress({done, total, "bytes"});
  };
  std::error_code ignored;
  if (path != "-" && std::filesystem::is_directory(path, ignored))
    return read_directory(path, report, receiver);
  importing::Input input{path, report};
  return importing::is_event_file(input.start())
             ? importing::EventFileReader{receiver, {}}.read(input)
             : importing::read_table(input, options.decimal_mark, receiver);
}

Snapshot analyze_table(const std::filesystem::path& path, const AnalyzeOptions& options) {
  const core::Catalogue catalogue;
  const auto pipeline = make_pipeline(catalogue, {}, options);
  PipelineFeeder feeder{*pipeline, path.stem()};
  std::vector<std::string> notes = import_table(path, options, feeder);
  if (feeder.events() == 0) {
    constexpr std::size_t most_reasons = 3;
    std::string message = "there is no column of numbers, apart from the step and the time";
    for (const std::string& note : std::span{notes}.first(std::min(notes.size(), most_reasons)))
      message += "; " + note;
    throw importing::InputError{message};
  }
  Snapshot snapshot = pipeline->snapshot().finish();
  snapshot.events = {feeder.events(), feeder.events(), 0};
  snapshot.notes = std::move(notes);
  snapshot.has_gaps = feeder.has_gaps();
  return snapshot;
}

}  // namespace ringtap::job
