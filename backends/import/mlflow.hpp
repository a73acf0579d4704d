// The metrics of MLflow's file store: a file for each, RUN/metrics/NAME, whose lines are the time in
// milliseconds, the value and the step.
#pragma once

#include <filesystem>
#include <map>
#include <span>

#include "import/row_reader.hpp"

namespace ringtap::importing {

// Of rows that were split at spaces.
bool has_mlflow_rows(std::span<const Row> rows);

// A name may have slashes in it, which are folders.
std::string mlflow_metric_name(const std::filesystem::path& file);

// Of a directory and all under it, by the run's folder relative to it. Losses come first.
std::map<std::string, std::vector<std::filesystem::path>> find_mlflow_files(
    const std::filesystem::path& directory);

}  // namespace ringtap::importing
