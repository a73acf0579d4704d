// Writing series and anomalies for TensorBoard: while the program runs, or from an analysis.
#pragma once

#include <filesystem>
#include <memory>

#include <ringtap/sink.hpp>

#include "sinks/tensorboard/event_file.hpp"

namespace ringtap::sinks {

// The second argument keeps the tag. A sample with no step has its row for one.
Scalar scalar_of(const SeriesSample& sample, std::vector<std::string>& tags_by_series);

// In the viewer, a point removes those of its tag at the same or a later step. So an anomaly that would, as
// after a rollback, begins a new tag: "loss (2)".
class AnomalyTags {
 public:
  Scalar scalar_of(const Anomaly& anomaly);  // its tag lasts until the next call

 private:
  std::map<std::string, std::vector<std::int64_t>> last_steps_;  // by series, for each of its tags
  std::string tag_;
};

// Within `directory`: the viewer takes each folder for one run, with one writer at a time.
std::filesystem::path folder_of_rank(const std::filesystem::path& directory, const Properties& process);

std::shared_ptr<Sink> make_tensorboard(const std::filesystem::path& folder, bool is_child);

}  // namespace ringtap::sinks
