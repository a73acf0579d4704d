// What ringtap::analyze() is made of: a recording or a user's file, through the live events' pipeline.
#pragma once

#include <ringtap/reader.hpp>

#include "import/table_reader.hpp"
#include "job/user_file.hpp"
#include "pipeline/pipeline.hpp"
#include "recording/run_directory.hpp"

namespace ringtap::job {

// Kept in memory, at about 400 bytes each.
inline constexpr std::size_t most_anomalies = 1'000'000;

// Each process goes through a pipeline of its own, and the results are merged. It reads no variable, and
// no `last`. `operators` stands for the option's table: with none, each process's own is read.
Snapshot analyze_recording(const recording::StoredRun& run, const AnalyzeOptions& options = {},
                           const std::optional<domains::OperatorSource>& operators = {});

// The same, of a file that has event lines. It throws importing::InputError.
Snapshot analyze_lines(UserFile file, const AnalyzeOptions& options = {},
                       const std::optional<domains::OperatorSource>& operators = {});

// Of any other file, or a directory with TensorBoard's files in or under it. Each number counts as one event.
// It reads no variable, and throws importing::InputError.
Snapshot analyze_table(UserFile file, const AnalyzeOptions& options = {});

// Gives `receiver` every number of the same, and returns notes on what it left out.
std::vector<std::string> import_table(UserFile& file, std::optional<char> decimal_mark,
                                      importing::SampleReceiver& receiver);

// A pipeline for one process, which was run with `own`. It feeds the options' sink with their period.
std::unique_ptr<pipeline::Pipeline> make_pipeline(const core::Catalogue& catalogue, const Properties& process,
                                                  const AnalyzeOptions& options,
                                                  const domains::OperatorSource& operators = {});

// With what the variables add to them. Throws std::invalid_argument.
AnalyzeOptions with_environment(AnalyzeOptions options);

// The table that they name, as `operators` above.
std::optional<domains::OperatorSource> operators_in(const AnalyzeOptions& options);

// Null for no path. Throws std::invalid_argument, which names it.
domains::OperatorSource read_operator_table(const std::string& path, std::optional<char> decimal_mark);

}  // namespace ringtap::job
