#include "export/prometheus.hpp"

#include <system_error>

#include "core/text.hpp"
#include "core/thread.hpp"
#include "export/network.hpp"
#include "export/prometheus_text.hpp"

namespace ringtap::exporters {

PrometheusOutlet::PrometheusOutlet(const PrometheusOptions& options, const Origin& origin)
    : buckets_per_octave_{options.buckets_per_octave}, rank_{origin.rank} {
  const std::uint64_t first = options.port.value_or(0);
  const std::uint64_t port = first != 0 ? first + origin.local_rank : 0;
  try {
    if (port > std::numeric_limits<std::uint16_t>::max())
      throw std::system_error{std::make_error_code(std::errc::result_out_of_range)};
    server_ = network().listen(options.host, static_cast<std::uint16_t>(port));
  } catch (const std::system_error& error) {
    const bool is_taken = error.code() == std::errc::address_in_use;
    throw std::system_error{
        error.code(), "ringtap: /metrics cannot be served on port " + std::to_string(port) + " of " +
                          core::quote(options.host) + "; give Options::prometheus (RINGTAP_PROMETHEUS) " +
                          (is_taken ? "another port" : "a port and an IP address of this machine")};
  }
}

void PrometheusOutlet::start(const MetricsSource& source) {
  core::start_thread("ringtap-metrics", [server = server_, source, buckets = buckets_per_octave_,
                                         rank = rank_] {
    server->serve([&] {
      const std::optional<Reading> reading = source();
      return reading ? prometheus_text(*reading, buckets, rank) : std::string{};
    });
  }).detach();
}

}  // namespace ringtap::exporters
