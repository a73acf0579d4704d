// What the earlier attempts of a rank knew of their losses. It comes from their recordings, so it is as
// complete after kill -9 as they are, and a replay finds what the live process found.
#pragma once

#include <filesystem>
#include <map>

#include "analysis/loss_trace.hpp"
#include "config/properties.hpp"

namespace ringtap::job {

// For a replay, which meets each process in the order in which they began.
class AttemptMemory {
 public:
  analysis::EarlierAttempts before(const Properties& process) const;
  void add(const Properties& process, analysis::LossTraces traces);

 private:
  std::map<std::string, analysis::EarlierAttempts, std::less<>> by_rank_;
};

// For a live process that resumes at `step`. It reads back only until an attempt has seen that step, and only
// the end of a long one. What cannot be read is left out.
analysis::EarlierAttempts read_earlier_attempts(const Properties& process,
                                                const std::filesystem::path& shm_folder, std::int64_t step);

}  // namespace ringtap::job
