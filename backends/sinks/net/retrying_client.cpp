#include "sinks/net/retrying_client.hpp"

#include <algorithm>
#include <thread>

namespace ringtap::sinks {
namespace {

using namespace std::chrono_literals;

// The waits double, and add up to under 4 s: a dead server costs a short program no more than that at exit.
constexpr int most_attempts = 5;
constexpr std::chrono::milliseconds first_wait = 250ms;
constexpr std::chrono::seconds longest_retry_after = 5min;

}  // namespace

RetryingClient::RetryingClient(const net::Destination& destination, bool retries_any_server_error)
    : client_{net::network().connect(destination)}, retries_any_server_error_{retries_any_server_error} {}

// A destination that is down gets one attempt each time, until it is back.
RetryingClient::Result RetryingClient::post(std::string_view body) {
  std::string problem = "the run ended first";
  for (int attempt = 0; attempt != (is_down_ ? 1 : most_attempts) && wait_until_allowed(); ++attempt) {
    net::Reply reply = client_->post(body, [this] { return Clock::now() >= deadline_.load(); });
    const bool is_accepted = reply.status / 100 == 2;
    problem = reply.status != 0 ? "it answered " + std::to_string(reply.status) : reply.error;
    if (reply.proxy_variable != nullptr)
      problem.append("; ")
          .append(reply.proxy_variable)
          .append(" names a proxy, and no_proxy can exempt a host");
    if (is_accepted || !may_retry(reply)) {
      is_down_ = false;
      return {is_accepted ? "" : problem, std::move(reply.body)};
    }
    const auto longest = first_wait.count() << attempt;
    const std::chrono::milliseconds backoff{std::uniform_int_distribution{longest / 2, longest}(random_)};
    const bool is_last = is_down_ || attempt + 1 == most_attempts;
    not_before_ = Clock::now() + (reply.retry_after > 0s ? std::min(reply.retry_after, longest_retry_after)
                                  : is_last              ? 0ms
                                                         : backoff);
  }
  is_down_ = true;
  return {problem};
}

bool RetryingClient::may_retry(const net::Reply& reply) const noexcept {
  const long status = reply.status;
  return reply.is_transient || status == 429 || (status >= 502 && status <= 504) ||
         (retries_any_server_error_ && status / 100 == 5);
}

bool RetryingClient::wait_until_allowed() const {
  for (;;) {
    const Clock::time_point now = Clock::now();
    if (std::max(now, not_before_) >= deadline_.load()) return false;
    if (now >= not_before_) return true;
    std::this_thread::sleep_for(std::min<Clock::duration>(not_before_ - now, 50ms));
  }
}

}  // namespace ringtap::sinks
