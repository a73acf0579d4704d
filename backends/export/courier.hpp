// Posting to one destination, with bounded retries: the rules are OTLP's.
#pragma once

#include <random>

#include "export/outlet.hpp"
#include "net/transport.hpp"

namespace ringtap::exporters {

// When the work of a run that is ending is abandoned. Any thread may set and read it.
class Curfew {
 public:
  // A little early, so that the thread is out of the TLS library before exit() cleans that up.
  void set(Clock::time_point deadline) noexcept { time_ = deadline - std::chrono::milliseconds{100}; }
  bool is_before(Clock::time_point time) const noexcept { return time_.load() <= time; }

 private:
  std::atomic<Clock::time_point> time_{Clock::time_point::max()};
};

class Courier {
 public:
  struct Result {
    std::string problem;  // empty if it was accepted; safe to print
    std::string reply{};
  };

  // Throws std::invalid_argument for a bad URL.
  Courier(const net::Destination& destination, const Curfew& curfew, bool retries_any_server_error);

  Result deliver(std::string_view body);

 private:
  bool may_retry(const net::Reply& reply) const noexcept;
  bool wait_until_allowed() const;

  std::unique_ptr<net::Client> client_;
  const Curfew& curfew_;
  bool retries_any_server_error_;
  std::minstd_rand random_{std::random_device{}()};
  Clock::time_point not_before_;
  bool is_down_ = false;
};

}  // namespace ringtap::exporters
