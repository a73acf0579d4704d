// Writing series and anomalies for TensorBoard, while the program runs.
#pragma once

#include "export/event_file.hpp"
#include "export/outlet.hpp"

namespace ringtap::exporters {

// A sample with no step has its row for one.
Scalar scalar_of(const std::string& tag, const analysis::Batch& batch, std::size_t index) noexcept;
Scalar scalar_of(const std::string& tag, const Anomaly& anomaly) noexcept;

std::string tag_of(const core::SeriesKey& series);
std::string tag_of(const Anomaly& anomaly);

// Within `directory`: the viewer takes each folder for one run, with one writer at a time.
std::filesystem::path folder_of_rank(const std::filesystem::path& directory, std::string_view rank);

std::unique_ptr<Outlet> make_tensorboard(const std::filesystem::path& folder, bool is_child);

}  // namespace ringtap::exporters
