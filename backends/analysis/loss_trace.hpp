// What a loss was at each stage of its run: about 8 marks for each factor e of its samples. It is what a
// restart, a rollback and a validation loss are compared with.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/sample.hpp"
#include "detect/resume_test.hpp"

namespace ringtap::analysis {

class LossTrace {
 public:
  struct Mark {
    std::uint64_t samples;  // so far
    std::uint64_t order;
    std::int64_t step;
    detect::Standing standing;
  };

  // With fewer samples nothing is known of a loss's noise, so a run that goes on before this step is starting
  // afresh.
  static constexpr std::int64_t earliest_step = 8;

  std::unique_ptr<LossTrace> clone() const { return std::make_unique<LossTrace>(*this); }

  // They are finite.
  void add(std::span<const Sample> samples);

  // From now on one step number stands for several points of the run.
  void note_cycle() noexcept { is_cyclic_ = true; }

  // What a run that goes on at this step should find. Nothing if the trace has not seen it get there.
  std::optional<detect::Standing> before_step(std::int64_t step) const;

  // The last mark with no more samples than these, or else the first; and the last from before this order.
  const Mark* at_samples(std::uint64_t samples) const noexcept;
  const Mark* before_order(std::uint64_t order) const noexcept;

 private:
  Mark mark_now() const;

  std::vector<Mark> marks_;
  std::array<double, 16> recent_{};  // circular
  std::uint64_t samples_ = 0;
  std::uint64_t next_mark_ = 2;
  Sample last_{};
  bool is_cyclic_ = false;
};

// Of one process.
using LossTraces = std::unordered_map<core::SeriesKey, LossTrace, core::SeriesKeyHash>;

// Of the processes that came before this one in its directory and its rank, the latest first.
using EarlierAttempts = std::vector<LossTraces>;
inline constexpr std::size_t most_earlier_attempts = 4;

}  // namespace ringtap::analysis
