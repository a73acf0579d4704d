#include "sinks/otlp/otlp.hpp"

#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "sinks/anomaly_queue.hpp"
#include "sinks/net/retrying_client.hpp"
#include "sinks/otlp/requests.hpp"

namespace ringtap::sinks {
namespace {

// What the two signals share. Each flush sends, and so does a poll when it is due.
class OtlpSink : public Sink {
 public:
  OtlpSink(OtlpSettings settings, const net::Destination& destination, std::optional<Severity> anomalies)
      : Sink{{.name = "otlp", .anomalies = anomalies}},
        settings_{std::move(settings)},
        client_{destination, false} {}

  std::chrono::nanoseconds poll() override {
    if (Clock::now() >= due_) flush();
    const Clock::time_point now = Clock::now();
    return options().anomalies && due_ <= now ? until_woken : due_ - now;
  }

  void on_stop(Clock::time_point deadline) noexcept override { client_.abandon_at(deadline); }

 protected:
  // Returns whether the collector accepted it.
  bool send(const OtlpRequest& request) {
    const std::string items = options().anomalies ? "anomalies" : "metrics";
    const RetryingClient::Result result = client_.post(request.body);
    set_failing(!result.problem.empty());
    if (!result.problem.empty()) {
      if (!std::exchange(has_warned_, true))
        core::warn("the OTLP collector did not get " + items + " (" + result.problem +
                   "); further failures are only counted");
      count_lost(request.items);
      return false;
    }
    const PartialSuccess partial = partial_success_in(result.reply);
    const auto rejected =
        std::min(static_cast<std::uint64_t>(std::max<std::int64_t>(partial.rejected, 0)), request.items);
    if ((rejected != 0 || !partial.message.empty()) && !std::exchange(has_warned_of_rejects_, true))
      core::warn("the OTLP collector rejected " + core::format_count(rejected) + " of the " + items +
                 ", and says " + core::quote(partial.message));
    count_lost(rejected);
    return true;
  }

  const OtlpSettings settings_;
  Clock::time_point due_;

 private:
  RetryingClient client_;
  bool has_warned_ = false;
  bool has_warned_of_rejects_ = false;
};

// The size of a batch and the interval are the defaults of the specification's batching log processor.
class OtlpLogs final : public OtlpSink {
 public:
  explicit OtlpLogs(const OtlpSettings& settings) : OtlpSink{settings, *settings.logs, Severity::low} {}

  void on_anomaly(const Anomaly& anomaly) override { waiting_.put(anomaly); }

  void flush() override {
    const AnomalyQueue::Contents held = waiting_.take();
    if (held.anomalies.empty()) return;
    due_ = Clock::now() + std::chrono::seconds{1};
    count_lost(held.more);
    on_lost({.anomalies = held.more});
    send(logs_request(held.anomalies, settings_, std::chrono::system_clock::now()));
  }

 private:
  AnomalyQueue waiting_{2048};
};

// They are cumulative, so the next export makes up for one that is lost.
class OtlpMetrics final : public OtlpSink {
 public:
  OtlpMetrics(const OtlpSettings& settings, pipeline::MetricsSource source)
      : OtlpSink{settings, *settings.metrics, std::nullopt}, source_{std::move(source)} {
    due_ = Clock::now() + settings.interval;
  }

  void flush() override {
    due_ = Clock::now() + settings_.interval;
    const std::optional<pipeline::Reading> reading = source_();
    if (!reading) return;
    bool has_failed = false;
    for (const OtlpRequest& request :
         metrics_requests(*reading, settings_, std::chrono::system_clock::now())) {
      if (has_failed) count_lost(request.items);
      has_failed = has_failed || !send(request);
    }
  }

 private:
  const pipeline::MetricsSource source_;
};

}  // namespace

std::vector<std::shared_ptr<Sink>> make_otlp(const OtlpOptions& options, const Properties& process,
                                             const pipeline::MetricsSource& source) try {
  const OtlpSettings settings = read_otlp_settings(options, process);
  std::vector<std::shared_ptr<Sink>> signals;
  if (settings.metrics) signals.push_back(std::make_shared<OtlpMetrics>(settings, source));
  if (settings.logs) signals.push_back(std::make_shared<OtlpLogs>(settings));
  return signals;
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument{std::string{"ringtap: Options::otlp.endpoint (OTEL_EXPORTER_OTLP_ENDPOINT) "} +
                              error.what()};
}

}  // namespace ringtap::sinks
