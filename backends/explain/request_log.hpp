// A model's latest requests, and the evidence in them: a reason, a tag, and the worst ids.
#pragma once

#include <array>
#include <functional>

#include <boost/circular_buffer.hpp>

#include "explain/fault.hpp"

namespace ringtap::explain {

// The timings of a request. One has only one of the last three: the first that it can.
enum class Timing : std::uint8_t { first_token, queue, per_token, per_input_token, whole };
inline constexpr std::size_t timings = 5;

// "inference.stop.duration_per_token"
std::string series_of(Timing timing);

// What an anomaly names for a share of failures, or of cancellations.
std::string series_of(Outcome outcome);

struct EndedRequest {
  struct Time {
    double seconds;
    std::optional<double> score{};  // see detect/peers.hpp
  };

  std::int64_t time;
  std::uint64_t order = 0;  // past those of its samples
  Outcome outcome;
  const Labels* tags = nullptr;  // the catalogue's; in a log, never null
  std::string id{};
  std::string reason{};
  double duration;
  double in_flight = 0;     // requests, with this one
  std::uint64_t route = 0;  // a hash
  std::array<std::optional<Time>, timings> times{};

  const std::optional<Time>& operator[](Timing timing) const noexcept {
    return times[static_cast<std::size_t>(timing)];
  }
  double seconds(Timing timing) const noexcept { return (*this)[timing].value_or(Time{}).seconds; }
};

// Which of them a fault is about.
struct Suspects {
  std::int64_t since;
  std::uint64_t until_order = ~std::uint64_t{0};
  std::function<bool(const EndedRequest&)> is_bad;
  std::optional<Timing> timing{};  // in which they are bad; or else in their outcome
};

class RequestLog {
 public:
  // The caller sets all but the times, which are empty. Once the log is full this is its oldest entry, whose
  // texts keep their memory.
  EndedRequest& add();

  // The last few hundred that have a sample up to this order. Those of the same batch that follow are as many
  // at most.
  std::vector<const EndedRequest*> until(std::uint64_t order = ~std::uint64_t{0}) const;

  // Appends a reason and a tag, if they stand out, and then the worst requests.
  void add_evidence(const Suspects& suspects, std::vector<Evidence>& evidence) const;

 private:
  boost::circular_buffer<EndedRequest> requests_;
};

// Of one request. `what` follows its id, as in "took 2 s".
Evidence request_evidence(std::string id, const Labels& tags, const std::string& what, double seconds);

// Reasons that differ only in their numbers are one: this has `#` for each, and is cut to a line.
std::string general_reason(std::string_view reason);

}  // namespace ringtap::explain
