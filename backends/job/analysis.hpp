// What ringtap::analyze() is made of: a recording or a user's file, through the live events' pipeline.
#pragma once

#include <ringtap/reader.hpp>

#include "import/table_reader.hpp"
#include "pipeline/pipeline.hpp"
#include "recording/run_directory.hpp"

namespace ringtap::job {

// Kept in memory, at about 400 bytes each.
inline constexpr std::size_t most_anomalies = 1'000'000;

// Each process goes through a pipeline of its own, and the results are merged. It reads no variable.
// `operators` stands for the option's table: with none, each process's own is read.
Snapshot analyze_recording(const recording::StoredRun& run, const AnalyzeOptions& options = {},
                           const std::optional<domains::OperatorSource>& operators = {});

// Of a user's file, or a directory with TensorBoard's files in or under it. Each number counts as one event.
// It reads no variable, and throws importing::InputError.
Snapshot analyze_table(const std::filesystem::path& path, const AnalyzeOptions& options = {});

// Gives `receiver` every number of the same, and returns notes on what it left out.
std::vector<std::string> import_table(const std::filesystem::path& path, const AnalyzeOptions& options,
                                      importing::SampleReceiver& receiver);

// A pipeline for one process, which was run with `own`. It feeds the options' sink.
std::unique_ptr<pipeline::Pipeline> make_pipeline(const core::Catalogue& catalogue, const Properties& process,
                                                  const AnalyzeOptions& options,
                                                  const domains::OperatorSource& operators = {});

// Null for no path. Throws std::invalid_argument, which names it.
domains::OperatorSource read_operator_table(const std::string& path, std::optional<char> decimal_mark);

}  // namespace ringtap::job
