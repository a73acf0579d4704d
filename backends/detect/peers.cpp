#include "detect/peers.hpp"

#include <cmath>

#include "detect/numbers.hpp"
#include "detect/share_watch.hpp"

namespace ringtap::detect {
namespace {

constexpr std::size_t most_kinds = 1024;
constexpr double fewest_of_kind = 4;
constexpr double offset_clip = 0.5;            // the most that one request teaches
constexpr double offset_memory_seconds = 900;  // in time, or a busy route would learn its own slowdown
constexpr double offset_memory_requests = 50;  // at least
constexpr std::uint64_t requests_per_median = 8;
constexpr double least_peer_spread = 0.02;

// A request adds at most 2 to a tag's CUSUM, so it takes eight. Slow requests come in heavy tails, and a
// server with many tags has many chances.
constexpr double most_spreads = 3;
constexpr double peer_limit = 14;
constexpr double least_run_seconds = 10;  // a client's requests come in a burst, and share its luck
constexpr double least_excess = 0.14;     // 15% slower

// Tags differ by nature, by up to 30%. A new one is given the benefit of that.
constexpr double most_own_excess = 0.26;
constexpr double fewest_own_requests = 12;
constexpr double own_memory_requests = 2000;
constexpr double level_memory_requests = 8;
constexpr double medium_excess = 1;  // twice as slow, for a few; five times is `high`

constexpr double least_peers_share = 0.005;
constexpr double peer_odds = 20;
constexpr double failing_limit = 16;  // six failures in a row

}  // namespace

std::optional<Score> Peers::add(double seconds, std::uint64_t kind, std::int64_t time, bool learns) {
  if (kinds_.size() == most_kinds && !kinds_.contains(kind)) return std::nullopt;
  Kind& own = kinds_[kind];
  const double value = std::log(seconds) - own.offset;
  const double excess = value - median_;
  const bool is_known = own.count >= fewest_of_kind;
  if (learns || !is_known) {
    const double aging = seconds_between(std::exchange(own.last, time), time) / offset_memory_seconds;
    own.offset += (is_known ? std::clamp(excess, -offset_clip, offset_clip) : excess) *
                  std::max(1 / ++own.count, std::min(aging, 1 / offset_memory_requests));
  }
  if (!is_known) return std::nullopt;
  const Score score{value, excess, count_ < latest_.size() ? infinity : std::max(spread_, usual_spread_)};
  take(value);
  return score;
}

void Peers::take(double score) noexcept {
  latest_[count_++ % latest_.size()] = score;
  if (count_ % requests_per_median != 0) return;
  std::array values = latest_;
  const std::span known{values.data(), std::min<std::size_t>(count_, values.size())};
  median_ = median_of(known);
  for (double& value : known) value = std::abs(value - median_);
  spread_ = std::max(sigma_per_median_deviation * median_of(known), least_peer_spread);
  usual_spread_ +=
      (spread_ - usual_spread_) / std::min(static_cast<double>(count_ / requests_per_median), 32.0);
}

std::optional<Verdict> SlowerThanPeers::add(const Score& score, std::int64_t time,
                                            double threshold) noexcept {
  if (std::isinf(score.spread)) return std::nullopt;
  const double usual =
      accepted_ + (count_ < fewest_own_requests ? most_own_excess : std::min(own_, most_own_excess));
  const double excess = score.excess - usual;
  const auto verdict = [&](double level) {
    const double ratio = std::exp(level + usual);
    return lifecycle_.add({Verdict::found, std::expm1(level) / medium_excess, 0, 0, ratio, run_.since});
  };
  if (lifecycle_.is_open()) {
    level_ += (std::clamp(excess, -told_, 4 * told_) - level_) / level_memory_requests;
    if (lifecycle_.is_old(time)) {
      accepted_ += level_;
      return lifecycle_.end(Verdict::now_usual);
    }
    return level_ < told_ / 4 ? lifecycle_.end(Verdict::over) : verdict(level_);
  }

  const double slack = std::max(1.0, least_excess / 2 / score.spread);
  const double step = std::clamp(excess / score.spread / slack, -most_spreads, most_spreads) - 1;
  if (run_.sum + step <= 0) {
    run_ = {};
  } else {
    run_ = {std::min(run_.sum + step, 2 * threshold * peer_limit), run_.count + 1, run_.excess + excess,
            run_.count == 0 ? time : run_.since};
  }
  if (run_.sum < peer_limit / 3 || count_ < fewest_own_requests) {
    const double clip = count_ < fewest_own_requests ? infinity : most_spreads * score.spread;
    own_ +=
        std::clamp(score.excess - accepted_ - own_, -clip, clip) / std::min(++count_, own_memory_requests);
  }
  if (run_.sum <= threshold * peer_limit || seconds_between(run_.since, time) < least_run_seconds ||
      run_.excess < least_excess * run_.count)
    return std::nullopt;
  level_ = told_ = run_.excess / run_.count;
  const std::optional<Verdict> found = verdict(told_);
  run_ = {};
  return found;
}

std::optional<Verdict> FailsMoreThanPeers::add(bool has_failed, double peers_share, std::int64_t time,
                                               double threshold) noexcept {
  if (sum_ == 0 && !lifecycle_.is_open()) {
    if (!has_failed) return std::nullopt;
    all_ = failed_ = 0;
    since_ = time;
  }
  ++all_;
  failed_ += has_failed ? 1 : 0;
  successes_ = has_failed ? 0 : successes_ + 1;
  const double share = failed_ / all_;
  if (lifecycle_.is_open()) {
    if (lifecycle_.is_old(time)) {
      accepted_ = share;
      return lifecycle_.end(Verdict::now_usual);
    }
    const bool is_over = successes_ * failed_ >= most_spreads * most_spreads * (all_ - successes_);
    return is_over ? std::optional{lifecycle_.end(Verdict::over)} : std::nullopt;
  }
  const OddsTest test{std::max({peers_share, accepted_, least_peers_share}), peer_odds};
  sum_ = std::max(0.0, sum_ + (has_failed ? test.bad : test.good));
  if (sum_ <= threshold * failing_limit) return std::nullopt;
  sum_ = 0;
  return lifecycle_.add({Verdict::found, 2 * harm_per_severity * share, peers_share, share, 0, since_});
}

}  // namespace ringtap::detect
