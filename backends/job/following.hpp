// What a ringtap::Follower follows: a recording, or any other file.
#pragma once

#include <ringtap/reader.hpp>

#include "domains/builtin.hpp"

namespace ringtap::job {

// Its calls are the Follower's. The options that it is made with must outlive it, and have no `last`.
class Following {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~Following() = default;

  virtual std::vector<Anomaly> poll(Clock::time_point now, bool is_last) = 0;
  virtual bool is_over() const = 0;
  virtual Snapshot overview() = 0;  // but for the anomalies
};

// With `is_wanted`, only some of its processes.
std::unique_ptr<Following> follow_recording(const std::filesystem::path& path, const AnalyzeOptions& options,
                                            const std::optional<domains::OperatorSource>& operators,
                                            std::function<bool(const Properties&)> is_wanted = {});

std::unique_ptr<Following> follow_file(const std::filesystem::path& path, const AnalyzeOptions& options,
                                       const std::optional<domains::OperatorSource>& operators);

}  // namespace ringtap::job
