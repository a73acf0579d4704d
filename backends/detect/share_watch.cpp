#include "detect/share_watch.hpp"

#include <cmath>

namespace ringtap::detect {
namespace {

constexpr double modest_odds = 5;
constexpr double gross_odds = 100;
constexpr double log_likelihood_limit = 12;  // with the least count, chance passes it once in 10^7 requests
constexpr double least_usual_share = 0.001;  // no server is trusted to do better
constexpr double assumed_requests = 20;      // the weight of Settings::assumed

// The past fades over half an hour, but is never of fewer requests than this.
constexpr double share_memory_seconds = 1800;
constexpr double share_memory_requests = 2000;
constexpr double longest_doubt_seconds = 300;  // then a rise that has raised no alarm is learned

constexpr double recent_seconds = 10;  // a burst must matter over this long
constexpr double review_seconds = 20;  // an open fault is looked at again this seldom,
constexpr double review_count = 10;    // and only when so many more would have ended badly
constexpr double kept_of_fault = 0.9;  // at each look

constexpr double most_accepted_share = 0.8;  // an outage stays open: it can hide nothing worse
constexpr double large_rise = 0.25;          // of a share that is too large to double

double odds_of(double share) noexcept { return share / (1 - share); }

}  // namespace

OddsTest::OddsTest(double share, double growth) noexcept
    : good{-std::log1p(share * (growth - 1))}, bad{std::log(growth) + good} {}

void ShareWatch::Tally::add(const Tally& more) noexcept {
  if (all == 0) since = more.since;
  all += more.all;
  bad += more.bad;
}

ShareWatch::ShareWatch(const Settings& settings, double threshold) noexcept
    : settings_{settings},
      limit_{threshold * log_likelihood_limit},
      cusums_{{{{settings.assumed, modest_odds}}, {{settings.assumed, gross_odds}}}} {}

double ShareWatch::usual() const noexcept {
  return std::max(least_usual_share,
                  (past_.bad + settings_.assumed * assumed_requests) / (past_.all + assumed_requests));
}

void ShareWatch::add(bool is_bad, std::int64_t time) noexcept {
  const Tally one{1, is_bad ? 1.0 : 0.0, time};
  ++recent_;
  unjudged_.add(one);
  for (Cusum& cusum : cusums_) {
    cusum.sum = std::max(0.0, cusum.sum + (is_bad ? cusum.test.bad : cusum.test.good));
    cusum.sum > 0 ? cusum.run.add(one) : void(cusum.run = {});
  }
}

std::optional<Verdict> ShareWatch::close_second(std::int64_t time) noexcept {
  const std::optional<Verdict> verdict = is_open() ? follow(time) : watch(time);
  recent_ *= 1 - 1 / recent_seconds;
  return verdict;
}

std::optional<Verdict> ShareWatch::watch(std::int64_t time) noexcept {
  const Cusum& top = std::ranges::max(cusums_[0], cusums_[1], {}, &Cusum::sum);
  const double least = std::max(settings_.least_share, usual() + std::min(usual(), large_rise));
  if (top.sum > limit_ && top.run.bad >= settings_.least_count &&
      top.run.bad / std::max(top.run.all, recent_) >= least) {
    // The run's start may have been learned already.
    past_.bad = std::max(0.0, past_.bad - std::max(0.0, top.run.bad - unjudged_.bad));
    fault_ = top.run;
    const std::optional<Verdict> verdict = tell(top.run);
    start_again();
    return verdict;
  }
  const bool is_stale = unjudged_.all != 0 && seconds_between(unjudged_.since, time) > longest_doubt_seconds;
  if (top.sum > limit_ / 2 && !is_stale) return std::nullopt;
  const double kept = past_.all > share_memory_requests ? 1 - 1 / share_memory_seconds : 1;
  past_ = {past_.all * kept + unjudged_.all, past_.bad * kept + unjudged_.bad};
  unjudged_ = {};
  if (is_stale) start_again();
  cusums_[0].test = {usual(), modest_odds};
  cusums_[1].test = {usual(), gross_odds};
  return std::nullopt;
}

std::optional<Verdict> ShareWatch::follow(std::int64_t time) noexcept {
  const Tally latest = unjudged_;
  if (lifecycle_.is_old(time) && fault_.share() <= most_accepted_share) {
    past_ = {share_memory_requests, share_memory_requests * fault_.share()};
    start_again();
    return lifecycle_.end(Verdict::now_usual);
  }
  if (latest.all * told_share_ < review_count || seconds_between(latest.since, time) < review_seconds)
    return std::nullopt;
  start_again();
  if (latest.share() <= std::min(1.5 * usual() + told_share_ / 12, (usual() + fault_.share()) / 2))
    return lifecycle_.end(Verdict::over);
  fault_ = {fault_.all * kept_of_fault + latest.all, fault_.bad * kept_of_fault + latest.bad};
  return tell(latest);
}

// A run begins with a bad request, so a short one overstates the share.
std::optional<Verdict> ShareWatch::tell(const Tally& tally) noexcept {
  told_share_ = tally.bad / (tally.all + 5);
  return lifecycle_.add({Verdict::found,
                         (odds_of(told_share_) - odds_of(usual())) / odds_of(settings_.medium_share),
                         past_.all != 0 ? past_.share() : 0, tally.share(), 0, tally.since, tally.all});
}

void ShareWatch::start_again() noexcept {
  unjudged_ = {};
  for (Cusum& cusum : cusums_) cusum = {cusum.test};
}

}  // namespace ringtap::detect
