// The /metrics endpoint.
#pragma once

#include "export/origin.hpp"
#include "export/outlet.hpp"
#include "net/transport.hpp"

namespace ringtap::exporters {

class PrometheusOutlet final : public Outlet {
 public:
  // Takes the port, or throws std::system_error.
  PrometheusOutlet(const PrometheusOptions& options, const Origin& origin);
  ~PrometheusOutlet() override { server_->stop(); }

  std::uint16_t port() const noexcept { return server_->port(); }

  const char* name() const noexcept override { return "prometheus"; }
  void start(const MetricsSource& source) override;
  void wind_down(Clock::time_point /*deadline*/) noexcept override { server_->stop(); }

 private:
  std::shared_ptr<net::Server> server_;
  int buckets_per_octave_;
  std::string rank_;
};

}  // namespace ringtap::exporters
