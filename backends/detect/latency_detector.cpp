#include "detect/latency_detector.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace ringtap::detect {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// The CUSUMs of the median, in spreads. They are tuned to a move of 0.6, which is 20% on a typical
// latency; independent samples reach the limit by chance about once in a hundred million.
constexpr double score_clip = 2;
constexpr double slack = 0.27;
constexpr double slack_for_error = 1.25;  // standard errors of a young level
constexpr double cusum_limit = 28;

// A spread is half a log ratio. Taking it as at least this, a move of under 6% is never an alarm.
constexpr double least_spread = 0.11;
constexpr double least_norm_spread = 0.4;  // and under 24% for a gradient norm
constexpr double most_spread = 0.9;
constexpr double spread_per_mean_distance = 1.2533;  // sqrt(pi / 2), for Gaussian noise
constexpr double spread_per_median_distance = 1.4826;
constexpr double learning_clip = 3;

// Blocks that each average covers, once mature.
constexpr double level_memory = 32;
constexpr double norm_level_memory = 2;
constexpr double wander_memory = 32;
constexpr double far_memory = 64;
constexpr double habit_memory = 512;

constexpr double wander_clip = 6;          // of the wander so far: one shift must not pass for wander
constexpr double wander_by_chance = 1.5;   // its estimate reaches this on independent samples
constexpr std::uint64_t wander_prior = 4;  // blocks
constexpr double habit_growth = 1.5;
constexpr double most_habit = 8;

// The tail's CUSUM is of the log-likelihood that far values are four times as common as they were.
constexpr double far_spreads = 2.5;
constexpr double least_far_ratio = 2;
constexpr double least_far_share = 0.005;
constexpr double most_far_share = 0.2;
constexpr double young_far_count = 3;  // assumed besides those seen, so that a short past proves little
constexpr double tail_growth = 4;
constexpr double far_gain = 1.3863;  // ln 4
constexpr double tail_limit = 18;

constexpr double norm_spike_ratio = 5;
constexpr double norm_spike_spreads = 6;

constexpr std::uint64_t quiet_blocks = 32;
constexpr std::uint64_t norm_quiet_blocks = 3;
constexpr std::uint64_t warming_blocks = 8;  // a program that gets faster this early is only warming up
constexpr double worsening = 2;              // within an incident, a rise by this much more is told again
constexpr double notable_fall = 0.7;
constexpr double beyond_known = 1.15;
constexpr double same_level = 1.05;

// The ratio to the level of a value at this distance.
double ratio_at(double distance) noexcept { return (1 + distance) / (1 - distance); }

Severity severity_of(double ratio) noexcept {
  return ratio >= 4 ? Severity::critical : ratio >= 1.5 ? Severity::high : Severity::medium;
}

}  // namespace

RINGTAP_INLINE void LatencyDetector::Cusum::add(double step) noexcept {
  sum = positive_part(sum + step);
  run = (run + 1) & -static_cast<std::size_t>(sum > 0);
}

void LatencyDetector::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  for (std::size_t at = 0; at != values.size();) {
    const std::size_t count = std::min(values.size() - at, block - fill_);
    std::size_t taken = 1;
    if (level_blocks_ == 0) {
      recent_[fill_] = std::clamp(values[at], -largest_magnitude, largest_magnitude);
    } else {
      taken = watch(values.subspan(at, count));
    }
    at += taken;
    fill_ += taken;
    if (level_blocks_ != 0 && is_past_a_limit(evidence_, recent_[fill_ - 1])) {
      if (auto alarm = judge(recent_[fill_ - 1])) alarms.emplace_back(*alarm).index = at - 1;
    }
    if (fill_ != block) continue;
    if (level_blocks_ != 0) {
      learn_from_block();
    } else if (auto alarm = begin_level()) {
      alarms.emplace_back(*alarm).index = at - 1;
    }
    fill_ = 0;
    ++blocks_;
    ++level_blocks_;
    set_limits();
  }
}

void LatencyDetector::restart() noexcept {
  if (settings_.is_gradient_norm) start_over();
}

RINGTAP_INLINE double LatencyDetector::distance_of(double value) const noexcept {
  return (value - level_) /
         (std::abs(value) + (std::abs(level_) + settings_.resolution + std::numeric_limits<double>::min()));
}

RINGTAP_INLINE bool LatencyDetector::is_past_a_limit(const Evidence& evidence, double value) const noexcept {
  return evidence.up.sum > limit_ || evidence.down.sum > limit_ || evidence.tail.sum > tail_limit_ ||
         value > spike_ || (is_constant_ && value != level_);
}

// Takes values of one block, up to the first that passes a limit. Returns how many.
std::size_t LatencyDetector::watch(std::span<const double> values) noexcept {
  Evidence evidence = evidence_;  // in registers
  const double per_spread = 1 / scale_;
  std::size_t taken = 0;
  while (taken != values.size()) {
    const double value = std::clamp(values[taken], -largest_magnitude, largest_magnitude);
    recent_[fill_ + taken++] = value;
    const double distance = distance_of(value) * per_spread;
    const double score = std::min(std::max(distance, -score_clip), score_clip);
    const auto is_far = static_cast<double>(static_cast<int>(value > far_));
    evidence.up.add(score - slack_);
    evidence.down.add(-score - slack_);
    evidence.tail.add(is_far * (far_gain + far_cost_) - far_cost_);
    evidence.scores += score;
    evidence.distances += std::min(std::abs(distance), learning_clip);
    evidence.far_count += is_far;
    if (RINGTAP_UNLIKELY(is_past_a_limit(evidence, value))) break;
  }
  evidence_ = evidence;
  return taken;
}

std::optional<Alarm> LatencyDetector::judge(double value) noexcept {
  const bool is_quiet = blocks_ < quiet_until_;
  if (std::exchange(is_constant_, false)) {
    const Range constant{level_, level_};
    start_over();
    if (settings_.is_gradient_norm && constant.low == 0) return std::nullopt;  // it has only just begun
    last_known_ = told_level_ = std::max(constant.low, value);
    return Alarm{0, Finding::left_constant, Severity::medium, constant, 1};
  }
  if (evidence_.up.sum > limit_) return judge_rise();
  if (evidence_.down.sum > limit_) return judge_fall();
  if (evidence_.tail.sum > tail_limit_) return judge_tail();

  quiet_until_ = blocks_ + norm_quiet_blocks;
  told_level_ = std::max(is_quiet ? told_level_ : 0, value);
  if (is_quiet) return std::nullopt;
  const Severity severity = value > 2 * spike_ ? Severity::high : Severity::medium;
  return Alarm{0, Finding::norm_spike, severity, {0, spike_}, 1 - spike_ / value / 2, level_, value};
}

Alarm LatencyDetector::rise_to(double now) const noexcept {
  const double ratio = ratio_at(std::min(distance_of(now), most_spread));
  const Finding finding = settings_.is_gradient_norm ? Finding::norm_rose : Finding::median_rose;
  return {0, finding, severity_of(ratio), expected(), std::clamp(ratio / 2, 0.5, 1.0), level_, now};
}

std::optional<Alarm> LatencyDetector::judge_rise() noexcept {
  const double now = recent_median(evidence_.up.run);
  if (distance_of(now) < slack * least_spread) {  // on a few distinct values, the mean can move without it
    habit_ = std::min(habit_ * habit_growth, most_habit);
    start_over();
    return std::nullopt;
  }
  const Alarm alarm = rise_to(now);
  // A busy machine goes back and forth between a few speeds, and a modest rise to one of them is told once.
  const bool is_familiar = alarm.severity == Severity::medium && known_high_ > same_level * level_ &&
                           now < beyond_known * known_high_;
  if (alarm.severity == Severity::medium) known_high_ = std::max(known_high_, now);
  const bool is_news = !is_familiar && (blocks_ >= quiet_until_ ||
                                        (alarm.severity != Severity::medium && !settings_.is_gradient_norm) ||
                                        now > worsening * told_level_);
  if (is_news) told_level_ = now;
  if (blocks_ >= quiet_until_ || !level_before_) level_before_ = level_;
  quiet_until_ = blocks_ + (settings_.is_gradient_norm ? norm_quiet_blocks : quiet_blocks);
  start_over();
  if (is_news) last_known_ = now;
  return is_news ? std::optional{alarm} : std::nullopt;
}

// Coming back from a rise ends that incident, and is none of its own.
std::optional<Alarm> LatencyDetector::judge_fall() noexcept {
  const double now = recent_median(evidence_.down.run);
  const Alarm alarm{0, Finding::median_fell, Severity::low, expected(), 0.5, level_, now};
  const bool is_news = !settings_.is_gradient_norm && blocks_ >= std::max(warming_blocks, quiet_until_) &&
                       ratio_at(distance_of(now)) < notable_fall &&
                       now < notable_fall * level_before_.value_or(level_);
  if (is_news) level_before_.reset();
  if (!level_before_) {
    quiet_until_ = blocks_ + quiet_blocks;
    told_level_ = 0;  // so that any rise is still told
  }
  start_over();
  return is_news ? std::optional{alarm} : std::nullopt;
}

std::optional<Alarm> LatencyDetector::judge_tail() noexcept {
  constexpr std::size_t latest = 12;
  if (recent_median(latest) > far_) {  // not the tail alone
    evidence_.up.run = latest;
    return judge_rise();
  }
  const auto run = static_cast<double>(evidence_.tail.run);
  const double share = (evidence_.tail.sum + run * far_cost_) / (far_gain + far_cost_) / run;
  const Alarm alarm{0, Finding::tail_grew, Severity::medium, {0, far_}, 0.75, far_share_, share};
  const bool is_news = blocks_ >= quiet_until_;
  if (is_news) told_level_ = level_;
  quiet_until_ = blocks_ + quiet_blocks;
  far_share_ = std::min(share, most_far_share);
  evidence_.tail = {};
  set_limits();
  return is_news ? std::optional{alarm} : std::nullopt;
}

double LatencyDetector::recent_median(std::size_t count) const noexcept {
  std::array<double, block> ordered;
  std::ranges::rotate_copy(recent_, recent_.begin() + fill_, ordered.begin());
  return median_of(std::span{ordered}.last(std::min(count, block)));
}

Range LatencyDetector::expected() const noexcept {
  const double margin = std::abs(level_) * 2 * slack_ * scale_;
  return {level_ - margin, level_ + margin};
}

// A large rise may have begun just as something smaller was being judged, and shows only now.
std::optional<Alarm> LatencyDetector::begin_level() noexcept {
  std::array<double, block> scratch = recent_;
  const double now = median_of(scratch);
  level_ = last_known_;
  const Alarm rise = rise_to(now);
  const bool is_news = last_known_ > 0 && rise.severity != Severity::medium && !settings_.is_gradient_norm;
  if (is_news) {
    told_level_ = now;
    quiet_until_ = blocks_ + quiet_blocks;
    level_before_ = level_before_.value_or(level_);
  }
  level_ = now;
  is_constant_ = blocks_ == 0 && settings_.resolution == 0 && std::ranges::count(recent_, level_) == block;
  for (double& each : scratch) each = std::abs(distance_of(each));
  spread_ = spread_per_median_distance * median_of(scratch);
  if (blocks_ == 0) {
    set_limits();
    far_share_ =
        static_cast<double>(std::ranges::count_if(recent_, [&](double value) { return value > far_; })) /
        block;
  }
  return is_news ? std::optional{rise} : std::nullopt;
}

void LatencyDetector::learn_from_block() noexcept {
  const auto gain = [](std::uint64_t age, double memory) {
    return 1 / std::min(static_cast<double>(age + 1), memory);
  };
  // From the difference of two blocks, which a lasting shift touches once.
  if (level_blocks_ > 1) {
    const double change = evidence_.scores - last_scores_;
    wander_ += (std::min(change * change / (2 * block), wander_clip * std::max(wander_, 1.0)) - wander_) *
               gain(blocks_ + wander_prior, wander_memory);
  }
  last_scores_ = evidence_.scores;
  habit_ += (1 - habit_) / habit_memory;
  known_high_ += (level_ - known_high_) / habit_memory;
  if (level_before_ && level_ < same_level * *level_before_) {
    if (blocks_ < quiet_until_) habit_ = std::min(habit_ * habit_growth, most_habit);
    level_before_.reset();
  }

  // Not while evidence is building, or the level would follow the very change that it is to show.
  if (settings_.is_gradient_norm || std::max(evidence_.up.sum, evidence_.down.sum) < limit_ / 4) {
    const double step = gain(level_blocks_, settings_.is_gradient_norm ? norm_level_memory : level_memory);
    level_ += std::abs(level_) * step * 2 * std::clamp(scale_ * evidence_.scores / block, -0.5, 0.5);
    spread_ += step * (scale_ * spread_per_mean_distance * evidence_.distances / block - spread_);
  }
  if (evidence_.tail.sum < tail_limit_ / 2)
    far_share_ += (evidence_.far_count / block - far_share_) * gain(blocks_, far_memory);
  evidence_.scores = evidence_.distances = evidence_.far_count = 0;
}

void LatencyDetector::set_limits() noexcept {
  const bool is_norm = settings_.is_gradient_norm;
  spread_ = std::min(spread_, most_spread);
  scale_ = std::max(spread_, is_norm ? least_norm_spread : least_spread);
  const auto samples = [](std::uint64_t blocks) {
    return static_cast<double>(block * std::max<std::uint64_t>(blocks, 1));
  };
  slack_ = slack + slack_for_error / std::sqrt(samples(level_blocks_));
  const double caution = settings_.threshold * habit_ * std::max(1.0, wander_ / wander_by_chance);
  limit_ = caution * cusum_limit;

  const double size = std::abs(level_);
  const double far_ratio = std::max(least_far_ratio, std::pow(ratio_at(spread_), far_spreads));
  far_ = is_norm ? infinity : level_ + size * (far_ratio - 1) + settings_.resolution;
  const double share =
      std::clamp(far_share_ + young_far_count / samples(blocks_), least_far_share, most_far_share);
  far_cost_ = std::log((1 - share) / (1 - tail_growth * share));
  tail_limit_ = caution * tail_limit;
  const double spike_ratio = std::max(norm_spike_ratio, std::pow(ratio_at(spread_), norm_spike_spreads));
  spike_ = is_norm && level_ > 0 ? level_ * (1 + settings_.threshold * (spike_ratio - 1)) : infinity;
}

// The next block gives the level.
void LatencyDetector::start_over() noexcept {
  last_known_ = level_;
  level_blocks_ = 0;
  fill_ = 0;
  evidence_ = {};
  is_constant_ = false;
}

}  // namespace ringtap::detect
