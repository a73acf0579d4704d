// The work that arrives at a server, second by second.
#pragma once

#include <deque>
#include <optional>

#include <ringtap/anomaly.hpp>

namespace ringtap::detect {

class Arrivals {
 public:
  void add() noexcept { ++open_second_; }
  void add_prompt(double tokens) noexcept;

  // Returns how many came in it.
  double close_second();

  // The logarithm of the work of about the last ten seconds: of their requests, and in part of their prompts.
  double load() const noexcept;

  // The most that the load has lately been above its mean of ten minutes, or below it, likewise.
  double swing() const noexcept { return swing_; }

  // The usual rate and the present one, if that is higher beyond chance.
  std::optional<Range> surge() const noexcept;

 private:
  double open_second_ = 0;
  double seconds_ = 0;
  double rate_ = 0;
  double prompt_ = 1;
  double prompts_ = 0;
  double usual_load_ = 0;
  double swing_ = 0;
  std::deque<double> counts_;  // of the last five minutes
};

}  // namespace ringtap::detect
