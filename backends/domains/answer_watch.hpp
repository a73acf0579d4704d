// Requests that get no answer from a model: single ones that hang while others go on, or all of them.
#pragma once

#include <array>
#include <chrono>
#include <span>

#include "detect/verdict.hpp"
#include "explain/fault.hpp"

namespace ringtap::domains {

struct OpenRequest {
  std::int64_t span;
  std::int64_t started;
  std::int64_t progressed;             // when it last had a token, or else started
  std::uint64_t completed_before = 0;  // that, by its model
  core::NameId tags = 0;
  std::string id{};
  std::uint64_t tokens = 0;  // that it has reported
  bool has_token = false;
  bool is_hung = false;
  bool is_given_up = false;  // it has hung for so long that it is watched no more
};

class AnswerWatch {
 public:
  // A floor of zero switches it off.
  explicit AnswerWatch(std::chrono::nanoseconds stall_floor) noexcept;

  void add_start(OpenRequest& request) noexcept;

  // `request` is null if its start was not seen.
  void add_token(OpenRequest* request, std::int64_t time) noexcept;
  void add_end(OpenRequest* request, explain::Outcome outcome, std::int64_t time) noexcept;

  // Some events were missed, so the silence so far means nothing.
  void excuse() noexcept { silent_seconds_ = 0; }

  // The process did not run until then.
  void excuse_until(std::int64_t time) noexcept { excused_until_ = time; }

  // Takes all its open requests that can be vouched for, and appends the faults of the series `key`.
  void close_second(std::int64_t time, std::span<OpenRequest* const> open, const core::SeriesKey& key,
                    const core::Catalogue& catalogue, std::vector<explain::Fault>& faults);

  bool is_frozen() const noexcept { return freeze_.is_open(); }

 private:
  void end_wait(const OpenRequest& request, std::int64_t time) noexcept;
  double patience(bool has_token) const noexcept;
  std::optional<detect::Verdict> watch_freeze(std::int64_t time, std::size_t waiting) noexcept;
  std::optional<detect::Verdict> watch_hangs(std::int64_t time, std::span<OpenRequest* const> open,
                                             std::vector<const OpenRequest*>& hung);

  double floor_;  // in seconds, as are the waits
  std::uint64_t completed_ = 0;
  std::int64_t latest_served_ = 0;         // the start of the latest request to start that has been completed
  std::array<double, 2> longest_waits_{};  // that have ended: for a first token, and after one
  detect::Lifecycle hang_;

  bool has_progress_ = false;  // in the open second
  bool has_arrivals_ = false;
  double silent_seconds_ = 0;    // in which requests waited, and none had a token or was completed
  std::uint64_t cancelled_ = 0;  // in those
  std::int64_t excused_until_ = 0;
  double longest_silence_ = 0;
  detect::Lifecycle freeze_;
};

}  // namespace ringtap::domains
