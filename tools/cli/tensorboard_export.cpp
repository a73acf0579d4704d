#include "cli/tensorboard_export.hpp"

#include "export/tensorboard.hpp"

namespace ringtap::cli {

TensorBoardExport::TensorBoardExport(std::filesystem::path directory, Filter filter,
                                     bool has_several_processes)
    : directory_{std::move(directory)},
      filter_{std::move(filter)},
      has_several_processes_{has_several_processes} {}

void TensorBoardExport::begin(const recording::Properties& process) {
  namespace key = recording::key;
  finish();
  const std::string_view rank = recording::text_of(process, key::rank);
  std::filesystem::path folder = exporters::folder_of_rank(directory_, rank);
  if (has_several_processes_ && (rank.empty() || process.contains("parent")))
    folder /= "pid-" + std::to_string(recording::number_of(process, key::pid).value_or(0));
  file_ = std::make_unique<exporters::EventFileWriter>(folder);
}

void TensorBoardExport::take(const analysis::Batch& batch) {
  if (!filter_.selects(batch.series.key.name)) return;
  const std::string tag = exporters::tag_of(batch.series.key);
  for (std::size_t i = 0; i != batch.samples.size(); ++i) add(exporters::scalar_of(tag, batch, i));
}

void TensorBoardExport::take(const Anomaly& anomaly) {
  if (!filter_.selects(anomaly.series)) return;
  const std::string tag = exporters::tag_of(anomaly);
  add(exporters::scalar_of(tag, anomaly));
}

void TensorBoardExport::add(const exporters::Scalar& scalar) {
  constexpr std::size_t scalars_per_write = 16'384;
  if (!filter_.covers(scalar.time)) return;
  file_->add(scalar);
  ++scalars_;
  if (file_->waiting() == scalars_per_write) file_->write();
}

std::uint64_t TensorBoardExport::finish() {
  if (file_) file_->write();
  return scalars_;
}

}  // namespace ringtap::cli
