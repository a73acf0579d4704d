#include "detect/peers.hpp"

#include <cmath>
#include <utility>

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
constexpr double drift_memory_requests = 24;
constexpr double most_above_median = 0.75;  // with more, all are getting slower

// The ranks of a slow tag are taken to be those of the slowest of so many peers, but for a few.
constexpr std::array<double, 2> slowest_of{3, 10};
constexpr double unaffected_share = 0.05;
constexpr double peer_limit =
    15;  // a log-likelihood: a server with many tags has many chances. It takes 8 requests.
constexpr double least_run_seconds = 10;  // a client's requests come in a burst, and share its luck
constexpr double least_excess = 0.14;     // 15% slower

// Tags differ by nature, by up to 30%. A new one is given the benefit of that.
constexpr double most_own_excess = 0.26;
constexpr double fewest_own_requests = 12;
constexpr double own_memory_requests = 2000;
constexpr double least_own_clip = 0.1;
constexpr double level_memory_requests = 8;
constexpr double medium_excess = 1;  // twice as slow, for a few; five times is `high`

constexpr std::int64_t longest_run = Lifecycle::longest / 4;  // of a rare tag, that counts as its fault
constexpr double accepted_memory_requests = 64;  // in which a tag that has been mended is seen to be

constexpr double least_peers_share = 0.005;
constexpr double peer_odds = 20;
constexpr double failing_limit = 16;         // six failures in a row
constexpr double least_failing_ratio = 5;    // to the others, over the same time
constexpr double least_failing_seconds = 3;  // for which one may be ahead of them
constexpr double recovery_failures = 8;      // that have not come

// As lower_bound(), with no branch on the values, which would go either way at random.
std::size_t count_below(std::span<const double> sorted, double bar) noexcept {
  std::size_t first = 0;
  for (std::size_t size = sorted.size(); size > 1; size -= size / 2)
    first += size / 2 * static_cast<std::size_t>(sorted[first + size / 2 - 1] < bar);
  return first + static_cast<std::size_t>(!sorted.empty() && sorted[first] < bar);
}

// What a request adds to each CUSUM, by how many of its peers are faster: a log-likelihood.
const std::array<double, 2>& evidence_of_rank(std::size_t faster) noexcept {
  static const auto table = [] {
    std::array<std::array<double, 2>, peer_count + 1> rows{};
    for (std::size_t row = 0; row != rows.size(); ++row) {
      const double rank = (static_cast<double>(row) + 0.5) / static_cast<double>(rows.size());
      for (std::size_t i = 0; i != slowest_of.size(); ++i) {
        const double likelihood = slowest_of[i] * std::pow(rank, slowest_of[i] - 1);
        rows[row][i] = std::log(unaffected_share + (1 - unaffected_share) * likelihood);
      }
    }
    return rows;
  }();
  return table[faster];
}

}  // namespace

std::optional<Score> Peers::add(double seconds, std::uint64_t kind, std::int64_t time, bool learns) {
  if (kinds_.size() == most_kinds && !kinds_.contains(kind)) return std::nullopt;
  if (newest_) take(*std::exchange(newest_, std::nullopt));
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
  newest_ = value;
  const bool is_steady = count_ >= latest_.size() && above_median_ < most_above_median;
  return Score{value, excess, spread_,
               is_steady ? std::span<const double>{sorted_} : std::span<const double>{}};
}

void Peers::take(double score) noexcept {
  above_median_ += ((score > median_ ? 1 : 0) - above_median_) / drift_memory_requests;
  // It takes the place of the oldest, and those between the two move up or down.
  double* const sorted = sorted_.data();
  const std::size_t size = std::min<std::uint64_t>(count_, peer_count);
  const double oldest = std::exchange(latest_[count_++ % peer_count], score);
  double* const from = sorted + (size == peer_count ? count_below(sorted_, oldest) : size);
  double* const to = sorted + count_below({sorted, size}, score);
  if (to > from) {
    *std::copy(from + 1, to, from) = score;
  } else {
    std::copy_backward(to, from, from + 1);
    *to = score;
  }
  if (count_ % requests_per_median != 0) return;

  // The half that is nearest to the median lies in a row.
  const std::size_t known = std::min<std::uint64_t>(count_, peer_count);
  median_ = sorted[known / 2];
  double deviation = infinity;
  for (std::size_t low = 0, high = known / 2; high != known; ++low, ++high)
    deviation = std::min(deviation, std::max(median_ - sorted[low], sorted[high] - median_));
  spread_ = sigma_per_median_deviation * deviation;
}

std::optional<Verdict> SlowerThanPeers::add(const Score& score, std::int64_t time,
                                            double threshold) noexcept {
  if (score.peers.empty()) return std::nullopt;
  const bool is_new = count_ < fewest_own_requests;
  const double usual = accepted_ + (is_new ? most_own_excess : std::clamp(own_, 0.0, most_own_excess));
  const double excess = score.excess - usual;
  if (lifecycle_.is_open()) return follow(excess, time);
  if (accepted_ > 0 && (level_ += (excess - level_) / accepted_memory_requests) < -least_excess)
    accepted_ = std::max(0.0, accepted_ + std::exchange(level_, 0));

  const double bar = score.value - usual - least_excess / 2;
  const std::array<double, 2>& evidence = evidence_of_rank(count_below(score.peers, bar));
  for (std::size_t i = 0; i != runs_.size(); ++i) {
    Run& run = runs_[i];
    const double sum = run.sum + evidence[i];
    run = sum <= 0 ? Run{}
                   : Run{std::min(sum, 2 * threshold * peer_limit), run.count + 1, run.excess + excess,
                         run.count == 0 ? time : run.since};
  }
  const Run run = runs_[runs_[0].sum < runs_[1].sum ? 1 : 0];
  if (run.sum < peer_limit / 4 || is_new) {
    const double clip = std::max(score.spread, is_new ? most_own_excess : least_own_clip);
    own_ +=
        std::clamp(score.excess - accepted_ - own_, -clip, clip) / std::min(++count_, own_memory_requests);
  }
  if (run.sum <= threshold * peer_limit || seconds_between(run.since, time) < least_run_seconds ||
      run.excess < least_excess * run.count)
    return std::nullopt;
  runs_ = {};
  level_ = told_ = run.excess / run.count;
  return lifecycle_.add({Verdict::found, std::expm1(told_) / medium_excess, 0, 0, std::exp(told_ + usual),
                         std::max(run.since, time - longest_run)});
}

std::optional<Verdict> SlowerThanPeers::follow(double excess, std::int64_t time) noexcept {
  level_ += (std::clamp(excess, -told_, 4 * told_) - level_) / level_memory_requests;
  if (lifecycle_.is_old(time)) {
    accepted_ += std::exchange(level_, 0);
    return lifecycle_.end(Verdict::now_usual);
  }
  if (level_ < told_ / 8) return lifecycle_.end(Verdict::over);
  return lifecycle_.add({Verdict::found, std::expm1(level_) / medium_excess, 0, 0, std::exp(level_)});
}

std::optional<Verdict> FailsMoreThanPeers::add(bool has_failed, double recent_share, const Outcomes& totals,
                                               std::int64_t time, double threshold) noexcept {
  if (accepted_ > least_peers_share)
    accepted_ += ((has_failed ? 1 : 0) - accepted_) / accepted_memory_requests;
  if (sum_ == 0 && !lifecycle_.is_open()) {
    if (!has_failed) return std::nullopt;
    own_ = {};
    totals_then_ = totals;
    since_ = time;
  }
  const Outcomes others{totals.all - totals_then_.all - own_.all,
                        totals.failed - totals_then_.failed - own_.failed};
  own_ = {own_.all + 1, own_.failed + (has_failed ? 1 : 0)};
  successes_ = has_failed ? 0 : successes_ + 1;
  const double share = own_.failed / own_.all;
  if (lifecycle_.is_open()) {
    if (lifecycle_.is_old(time)) {
      accepted_ = share;
      return lifecycle_.end(Verdict::now_usual);
    }
    const bool is_over = successes_ * own_.failed >= recovery_failures * (own_.all - successes_);
    return is_over ? std::optional{lifecycle_.end(Verdict::over)} : std::nullopt;
  }
  // The recent share has the tag's own failures in it.
  const double peers_share = std::min(recent_share, (others.failed + 1) / (others.all + 1));
  const OddsTest test{std::max({peers_share, accepted_, least_peers_share}), peer_odds};
  sum_ = std::clamp(sum_ + (has_failed ? test.bad : test.good), 0.0, 2 * threshold * failing_limit);
  if (sum_ <= threshold * failing_limit || seconds_between(since_, time) < least_failing_seconds ||
      share * others.all < least_failing_ratio * (others.failed + 2))
    return std::nullopt;
  sum_ = 0;
  return lifecycle_.add({Verdict::found, 2 * harm_per_severity * share, others.failed / others.all, share, 0,
                         std::max(since_, time - longest_run)});
}

}  // namespace ringtap::detect
