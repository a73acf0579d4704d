// `ringtap run`: a command with recording on, recovery if it dies, and a summary.
#pragma once

#include <string>
#include <vector>

namespace ringtap::cli {

struct RunRequest {
  std::vector<std::string> command;
  std::string directory;  // empty: RINGTAP_DIR, or a new one under runs/
  bool is_quiet = false;  // no summary
};

// Returns the command's exit status. All that it says goes to standard error. Throws only before the
// command has started.
int run_recorded(const RunRequest& request);

}  // namespace ringtap::cli
