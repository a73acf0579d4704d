// Posting to one destination, with bounded retries: the rules are OTLP's.
#pragma once

#include <atomic>
#include <random>

#include "core/text.hpp"
#include "sinks/net/transport.hpp"

namespace ringtap::sinks {

using Clock = std::chrono::steady_clock;

class RetryingClient {
 public:
  struct Result {
    std::string problem;  // empty if it was accepted; safe to print
    std::string reply{};
  };

  // Not if libcurl has opened a log of TLS keys among the host's, whose number would be a socket's there.
  static bool can_have_own_descriptors() noexcept { return core::variable("SSLKEYLOGFILE").empty(); }

  // Throws std::invalid_argument for a bad URL.
  RetryingClient(const net::Destination& destination, bool retries_any_server_error);

  // These two are for one thread: see net::Client.
  Result post(std::string_view body);
  void disconnect() noexcept { client_->disconnect(); }

  // Whether the last post got no answer but those that ask for a retry.
  bool is_down() const noexcept { return is_down_; }

  // From any thread. It gives up a little early, to be out of the TLS library before exit() cleans that up.
  void abandon_at(Clock::time_point deadline) noexcept {
    deadline_ = deadline - std::chrono::milliseconds{100};
  }

 private:
  bool may_retry(const net::Reply& reply) const noexcept;
  bool wait_until_allowed() const;

  std::unique_ptr<net::Client> client_;
  std::atomic<Clock::time_point> deadline_{Clock::time_point::max()};
  bool retries_any_server_error_;
  std::minstd_rand random_{std::random_device{}()};
  Clock::time_point not_before_;
  bool is_down_ = false;
};

}  // namespace ringtap::sinks
