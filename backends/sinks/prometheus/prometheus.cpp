#include "sinks/prometheus/prometheus.hpp"

#include <system_error>

#include "config/properties.hpp"
#include "core/text.hpp"
#include "sinks/net/transport.hpp"

namespace ringtap::sinks {
namespace {

class PrometheusSink final : public Sink {
 public:
  PrometheusSink(std::unique_ptr<net::Server> server, std::function<std::string()> page)
      : Sink{{.name = "prometheus", .anomalies = {}, .is_awaited = false}},
        server_{std::move(server)},
        page_{std::move(page)} {}

  // It serves until on_stop().
  std::chrono::nanoseconds poll() override {
    if (!std::exchange(has_served_, true)) server_->serve(page_);
    return until_woken;
  }

  void on_stop(std::chrono::steady_clock::time_point /*deadline*/) noexcept override { server_->stop(); }

 private:
  const std::unique_ptr<net::Server> server_;
  const std::function<std::string()> page_;
  bool has_served_ = false;
};

std::unique_ptr<net::Server> listen(const std::string& host, std::uint64_t port) try {
  if (port > std::numeric_limits<std::uint16_t>::max())
    throw std::system_error{std::make_error_code(std::errc::result_out_of_range)};
  return net::network().listen(host, static_cast<std::uint16_t>(port));
} catch (const std::system_error& error) {
  const bool is_taken = error.code() == std::errc::address_in_use;
  throw std::system_error{error.code(),
                          "ringtap: /metrics cannot be served on port " + std::to_string(port) + " of " +
                              core::quote(host) + "; give Options::prometheus (RINGTAP_PROMETHEUS) " +
                              (is_taken ? "another port" : "a port and an IP address of this machine")};
}

}  // namespace

std::pair<std::shared_ptr<Sink>, std::uint16_t> make_prometheus(const PrometheusOptions& options,
                                                                const Properties& process,
                                                                pipeline::MetricsSource source) {
  const std::uint64_t first = options.port.value_or(0);
  const std::uint64_t local_rank = config::number_of(process, config::key::local_rank).value_or(0);
  std::unique_ptr<net::Server> server = listen(options.host, first != 0 ? first + local_rank : 0);
  const std::uint16_t port = server->port();
  auto page = [source = std::move(source), buckets = options.buckets_per_octave,
               rank = std::string{config::text_of(process, config::key::rank)}] {
    const std::optional<pipeline::Reading> reading = source();
    return reading ? prometheus_text(*reading, buckets, rank) : std::string{};
  };
  return {std::make_shared<PrometheusSink>(std::move(server), std::move(page)), port};
}

}  // namespace ringtap::sinks
