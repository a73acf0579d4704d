// A user's file, or a directory of TensorBoard's, that is ready to be read once.
#pragma once

#include <optional>

#include "import/event_lines.hpp"

namespace ringtap::job {

struct UserFile {
  // "-" is standard input. Throws importing::InputError.
  explicit UserFile(std::filesystem::path named, importing::ProgressReport progress = {},
                    std::optional<std::uint64_t> most_bytes = {})
      : path{std::move(named)}, report{std::move(progress)} {
    std::error_code ignored;
    if (path == "-" || !std::filesystem::is_directory(path, ignored)) input.emplace(path, report, most_bytes);
  }

  bool has_event_lines() const { return input && importing::has_event_lines(input->start()); }

  std::filesystem::path path;
  importing::ProgressReport report;
  std::optional<importing::Input> input;  // none for a directory
};

}  // namespace ringtap::job
