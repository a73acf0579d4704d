#include "sinks/otlp/otlp.hpp"

#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "sinks/anomaly_queue.hpp"
#include "sinks/net/retrying_client.hpp"
#include "sinks/otlp/delta.hpp"
#include "sinks/otlp/requests.hpp"
#include "sinks/printing.hpp"

namespace ringtap::sinks {
namespace {

// What the two signals share. Each flush sends, and so does a poll when it is due.
class OtlpSink : public Sink {
 public:
  OtlpSink(OtlpSettings settings, const net::Destination& destination, std::optional<Severity> anomalies)
      : Sink{{.name = "otlp", .anomalies = anomalies},
             OwnDescriptors{RetryingClient::can_have_own_descriptors()}},
        settings_{std::move(settings)},
        client_{destination, false} {}

  std::chrono::nanoseconds poll() override {
    if (Clock::now() >= due_) flush();
    const Clock::time_point now = Clock::now();
    return options().anomalies && due_ <= now ? until_woken : due_ - now;
  }

  void on_stop(Clock::time_point deadline) noexcept override { client_.abandon_at(deadline); }

  void close() override { client_.disconnect(); }

 protected:
  // Returns how many of them the collector accepted. One that it refuses does not keep the others back.
  std::size_t send_all(const std::vector<OtlpRequest>& requests) {
    std::size_t accepted = 0;
    for (const OtlpRequest& request : requests) {
      if (&request != requests.data() && client_.is_down()) {
        count_lost(request.items);
      } else if (send(request)) {
        ++accepted;
      }
    }
    set_failing(accepted != requests.size());
    return accepted;
  }

  const OtlpSettings settings_;
  Clock::time_point due_;

 private:
  bool send(const OtlpRequest& request) {
    const std::string items = options().anomalies ? "anomalies" : "metrics";
    const RetryingClient::Result result = client_.post(request.body);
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

  RetryingClient client_;
  bool has_warned_ = false;
  bool has_warned_of_rejects_ = false;
};

// The size of a batch and the interval are the defaults of the specification's batching log processor.
class OtlpLogs final : public OtlpSink {
 public:
  explicit OtlpLogs(const OtlpSettings& settings) : OtlpSink{settings, *settings.logs, Severity::low} {}

  void on_anomaly(const Anomaly& anomaly) override { waiting_.put(anomaly, anomaly.severity); }

  void flush() override {
    const std::vector<Anomaly> held = waiting_.take_in_order();
    if (held.empty()) return;
    due_ = Clock::now() + std::chrono::seconds{1};
    const std::uint64_t lost = waiting_.take_lost();
    count_lost(lost);
    on_lost({.anomalies = lost});
    const std::vector<OtlpRequest> requests =
        logs_requests(held, settings_, std::chrono::system_clock::now());
    if (send_all(requests) != requests.size())
      print_if_grave(*std::ranges::max_element(held, {}, &Anomaly::severity));
  }

 private:
  AnomalyQueue<> waiting_{2048};
};

// The next export makes up for one that is lost. Deltas then cover both, unless a part of it got through.
class OtlpMetrics final : public OtlpSink {
 public:
  OtlpMetrics(const OtlpSettings& settings, pipeline::MetricsSource source)
      : OtlpSink{settings, *settings.metrics, std::nullopt},
        source_{std::move(source)},
        start_{settings.started},
        latest_{start_} {
    due_ = Clock::now() + settings.interval;
  }

  void flush() override {
    due_ = Clock::now() + settings_.interval;
    const std::optional<pipeline::Reading> reading = source_();
    if (!reading) return;
    // A receiver refuses a point that is older than the last, as after the wall clock was set back.
    latest_ = std::max<Time>(std::chrono::system_clock::now(), latest_ + std::chrono::milliseconds{1});
    render::MetricSet totals = render::metric_set(*reading, settings_.rank);
    if (!settings_.is_delta) {
      send_all(metrics_requests(totals, settings_, start_, latest_));
    } else if (send_all(metrics_requests(since(sent_, totals), settings_, start_, latest_)) != 0) {
      sent_ = std::move(totals);
      start_ = latest_;
    }
  }

 private:
  const pipeline::MetricsSource source_;
  render::MetricSet sent_;  // what deltas are counted from
  Time start_;
  Time latest_;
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
