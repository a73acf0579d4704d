// `ringtap export --to tensorboard`: every sample and anomaly that an analysis passes by, as event files.
#pragma once

#include "core/text.hpp"
#include "job/event_reader.hpp"
#include "sinks/tensorboard/tensorboard.hpp"

namespace ringtap::cli {

class TensorBoardExport final : public Sink {
 public:
  // With several processes, each gets a folder: that of its rank, or else of its id.
  TensorBoardExport(std::filesystem::path directory, EventPatterns names, bool has_several_processes)
      : Sink{{.name = "tensorboard", .samples_per_second = 1}},
        directory_{std::move(directory)},
        filter_{std::move(names)},
        has_several_processes_{has_several_processes} {}

  void open(const Properties& process) override {
    flush();
    std::filesystem::path folder = sinks::folder_of_rank(directory_, process);
    if (has_several_processes_ && (folder == directory_ || process.contains(config::key::parent)))
      folder /= "pid-" + std::to_string(config::number_of(process, config::key::pid).value_or(0));
    file_.emplace(folder);
    tags_.clear();
    anomaly_tags_ = {};
  }

  void on_sample(const SeriesSample& sample) override {
    add(sample.series.name, sinks::scalar_of(sample, tags_));
  }

  void on_anomaly(const Anomaly& anomaly) override { add(anomaly.series, anomaly_tags_.scalar_of(anomaly)); }

  void flush() override try {
    if (file_) file_->write();
  } catch (const std::system_error& error) {
    throw std::system_error{error.code(), core::quote(directory_.native()) + " cannot be written"};
  }

  std::uint64_t scalars() const noexcept { return scalars_; }

 private:
  void add(std::string_view series, const sinks::Scalar& scalar) {
    if (!job::selects(filter_, series)) return;
    file_->add(scalar);
    ++scalars_;
    if (file_->waiting() == sinks::EventFileWriter::scalars_per_write) flush();
  }

  const std::filesystem::path directory_;
  const ReadOptions filter_;
  const bool has_several_processes_;
  std::optional<sinks::EventFileWriter> file_;
  std::vector<std::string> tags_;
  sinks::AnomalyTags anomaly_tags_;
  std::uint64_t scalars_ = 0;
};

}  // namespace ringtap::cli
