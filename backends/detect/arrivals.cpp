#include "detect/arrivals.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ringtap::detect {
namespace {

constexpr double rate_memory_seconds = 10;
constexpr double prompt_memory_requests = 64;
constexpr double load_memory_seconds = 600;
constexpr double swing_memory_seconds = 60;  // a queue takes that long to drain

constexpr std::size_t kept_counts = 300;
constexpr std::ptrdiff_t present_seconds = 20;
constexpr std::ptrdiff_t unclear_seconds = 60;  // before those, in which a surge may have begun
constexpr double least_surge = 1.4;
constexpr double surge_sigmas = 4;

}  // namespace

void Arrivals::add_prompt(double tokens) noexcept {
  prompt_ += (std::max(tokens, 1.0) - prompt_) / std::min(++prompts_, prompt_memory_requests);
}

double Arrivals::close_second() {
  const double count = std::exchange(open_second_, 0);
  if (counts_.size() == kept_counts) counts_.pop_front();
  counts_.push_back(count);
  rate_ += (count - rate_) / std::min(++seconds_, rate_memory_seconds);
  usual_load_ += (load() - usual_load_) / std::min(seconds_, load_memory_seconds);
  swing_ = std::max(std::abs(load() - usual_load_), swing_ * (1 - 1 / swing_memory_seconds));
  return count;
}

// One request more keeps the logarithm of an idle server's load finite.
double Arrivals::load() const noexcept {
  return std::log(rate_ + 1 / rate_memory_seconds) + std::log(prompt_) / 2;
}

std::optional<Range> Arrivals::surge() const noexcept {
  const std::ptrdiff_t earlier = std::ssize(counts_) - present_seconds;
  const std::ptrdiff_t usual_seconds = earlier - std::min(unclear_seconds, earlier / 2);
  if (usual_seconds < present_seconds) return std::nullopt;
  const double usual = std::accumulate(counts_.begin(), counts_.begin() + usual_seconds, 0.0) /
                       static_cast<double>(usual_seconds);
  const double now = std::accumulate(counts_.begin() + earlier, counts_.end(), 0.0) / present_seconds;
  const bool is_surge = now > least_surge * usual &&
                        now - usual > surge_sigmas * std::sqrt((usual + now) / 2 / present_seconds);
  return is_surge ? std::optional{Range{usual, now}} : std::nullopt;
}

}  // namespace ringtap::detect
