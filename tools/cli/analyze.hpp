// `ringtap analyze`: a user's file, through the pipeline that live events take.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ringtap/options.hpp>
#include <ringtap/snapshot.hpp>

namespace ringtap::cli {

struct Analysis {
  Snapshot snapshot;               // each number in the file counts as one event
  std::vector<std::string> notes;  // on what was left out of it
};

// Throws table::InputError.
Analysis analyze_table(const std::filesystem::path& path, const Options& options,
                       std::optional<char> decimal_mark = {});

}  // namespace ringtap::cli
