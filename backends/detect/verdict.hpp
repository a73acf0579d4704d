// What a watch of requests says at the close of a second, when it has something to say.
#pragma once

#include <optional>

#include "detect/incident.hpp"
#include "detect/timeline.hpp"

namespace ringtap::detect {

struct Verdict {
  enum Kind : std::uint8_t { found, over, now_usual, gone };

  Kind kind;
  double harm = 0;
  double before = 0;  // a time, or a share
  double now = 0;
  double ratio = 0;  // of a time: to what is usual for requests of the same sizes
  std::int64_t began = 0;
  double requests = 0;  // that a share is of
};

// The course of one fault of a server, under the policy that all incidents have.
class Lifecycle {
 public:
  // A change that nobody has undone for an hour was meant, and must not hide the next one.
  static constexpr std::int64_t longest = 3600 * one_second;

  bool is_open() const noexcept { return incident_.is_open(); }
  std::int64_t began() const noexcept { return began_; }

  // The same, if it is news. What is worth telling of a server is at least `medium`.
  std::optional<Verdict> add(Verdict verdict) noexcept {
    if (!is_open()) began_ = verdict.began;
    verdict.began = began_;
    verdict.harm = std::max(verdict.harm, harm_of(Severity::medium));
    return incident_.add(verdict.harm) ? std::optional{verdict} : std::nullopt;
  }

  bool is_old(std::int64_t time) const noexcept { return is_open() && time - began_ >= longest; }

  Verdict end(Verdict::Kind how) noexcept {
    incident_ = {};
    return {how};
  }

 private:
  Incident incident_;
  std::int64_t began_ = 0;
};

inline double seconds_between(std::int64_t from, std::int64_t to) noexcept {
  return static_cast<double>(to - from) / one_second;
}

}  // namespace ringtap::detect
