// `ringtap export --to tensorboard`: every sample and anomaly that an analysis passes by, as event files.
#pragma once

#include <memory>

#include "cli/analyze.hpp"
#include "cli/export.hpp"
#include "export/event_file.hpp"

namespace ringtap::cli {

// Its calls throw std::system_error.
class TensorBoardExport final : public Observer {
 public:
  // With several processes, each gets a folder: that of its rank, or else of its id.
  TensorBoardExport(std::filesystem::path directory, Filter filter, bool has_several_processes);

  void begin(const recording::Properties& process) override;
  void take(const analysis::Batch& batch) override;
  void take(const Anomaly& anomaly) override;

  // Returns how many scalars it has written.
  std::uint64_t finish();

 private:
  void add(const exporters::Scalar& scalar);

  const std::filesystem::path directory_;
  const Filter filter_;
  const bool has_several_processes_;
  std::unique_ptr<exporters::EventFileWriter> file_;
  std::uint64_t scalars_ = 0;
};

}  // namespace ringtap::cli
