// `ringtap analyze`: a user's file, through the pipeline that live events take.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ringtap/options.hpp>
#include <ringtap/snapshot.hpp>

#include "recording/stream_reader.hpp"

namespace ringtap::cli {

// Kept in memory, at about 400 bytes each.
inline constexpr std::size_t most_anomalies = 1'000'000;

struct Process {
  recording::Properties properties;
  recording::StreamAccount account;
};

struct Analysis {
  Snapshot snapshot{};
  std::vector<std::string> notes{};  // on what was left out of it
  std::optional<Severity> worst{};   // of all anomalies, listed or not
  std::vector<Process> processes{};  // of a recording
};

// Each number in the file counts as one event.
// Throws table::InputError.
Analysis analyze_table(const std::filesystem::path& path, const Options& options,
                       std::optional<char> decimal_mark = {});

}  // namespace ringtap::cli
