#include "sinks/otlp/otlp.hpp"

#include <set>

#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "sinks/anomaly_queue.hpp"
#include "sinks/net/retrying_client.hpp"
#include "sinks/otlp/delta.hpp"
#include "sinks/otlp/log_records.hpp"
#include "sinks/otlp/metrics.hpp"
#include "sinks/otlp/open_requests.hpp"
#include "sinks/printing.hpp"

namespace ringtap::sinks {
namespace {

// The defaults of the specification's batching log processor.
constexpr std::size_t most_waiting_records = 2048;
constexpr std::chrono::seconds log_interval{1};

// What the sinks share. Each flush sends, and so does a poll when it is due.
class OtlpSink : public Sink {
 public:
  // `items` says what it sends, in warnings.
  OtlpSink(SinkOptions options, OtlpSettings settings, const net::Destination& destination, std::string items)
      : Sink{std::move(options), OwnDescriptors{RetryingClient::can_have_own_descriptors()}},
        settings_{std::move(settings)},
        items_{std::move(items)},
        client_{destination, false} {}

  std::chrono::nanoseconds poll() override {
    if (Clock::now() >= due_) flush();
    const Clock::time_point now = Clock::now();
    return is_idle() && due_ <= now ? until_woken : due_ - now;
  }

  void on_stop(Clock::time_point deadline) noexcept override { client_.abandon_at(deadline); }

  void close() override { client_.disconnect(); }

 protected:
  // Whether it has nothing to send until something comes.
  virtual bool is_idle() const noexcept = 0;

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
    const RetryingClient::Result result = client_.post(request.body);
    if (!result.problem.empty()) {
      if (!std::exchange(has_warned_, true))
        core::warn("the OTLP collector did not get " + items_ + " (" + result.problem +
                   "); further failures are only counted");
      count_lost(request.items);
      return false;
    }
    const PartialSuccess partial = partial_success_in(result.reply);
    const auto rejected =
        std::min(static_cast<std::uint64_t>(std::max<std::int64_t>(partial.rejected, 0)), request.items);
    if ((rejected != 0 || !partial.message.empty()) && !std::exchange(has_warned_of_rejects_, true))
      core::warn("the OTLP collector rejected " + core::format_count(rejected) + " of the " + items_ +
                 ", and says " + core::quote(partial.message));
    count_lost(rejected);
    return true;
  }

  const std::string items_;
  RetryingClient client_;
  bool has_warned_ = false;
  bool has_warned_of_rejects_ = false;
};

class OtlpAnomalies final : public OtlpSink {
 public:
  explicit OtlpAnomalies(const OtlpSettings& settings)
      : OtlpSink{{.name = "otlp"}, settings, *settings.logs, "anomalies"} {}

  void on_anomaly(const Anomaly& anomaly) override { waiting_.put(anomaly, anomaly.severity); }
  void on_recovery(const Anomaly& anomaly) override { waiting_.put(anomaly, anomaly.severity); }

  void flush() override {
    std::vector<Anomaly> held = waiting_.take_in_order();
    if (held.empty()) return;
    due_ = Clock::now() + log_interval;
    const std::uint64_t lost = waiting_.take_lost();
    count_lost(lost);
    on_lost({.anomalies = lost});
    Packer packer{settings_};
    for (const Anomaly& anomaly : held) packer.add(log_record(anomaly, std::chrono::system_clock::now()), 1);
    const std::vector<OtlpRequest> requests = packer.take();
    if (send_all(requests) == requests.size()) return;
    std::erase_if(held, [](const Anomaly& anomaly) { return anomaly.ended.has_value(); });
    if (!held.empty()) print_if_grave(*std::ranges::max_element(held, {}, &Anomaly::severity));
  }

 private:
  bool is_idle() const noexcept override { return waiting_.empty(); }

  AnomalyQueue<> waiting_{most_waiting_records};
};

// It takes each request's start and end whatever their level, as only the start says whose request it is.
class OtlpRequestEvents final : public OtlpSink {
 public:
  OtlpRequestEvents(const OtlpSettings& settings, LogLevel least_level)
      : OtlpSink{{.name = "otlp", .events = events_for(least_level), .anomalies = std::nullopt},
                 settings,
                 *settings.logs,
                 "requests' events"},
        least_level_{least_level} {}

  void on_event(const Event& event) override {
    const OpenRequests::Origin origin = open_.follow(event);
    count_lost(open_.take_forgotten());
    if (event.schema().level < least_level_) return;
    packer_.add(log_record(event, origin, std::chrono::system_clock::now()), 1);
    if (++waiting_ == most_waiting_records) flush();
  }

  void flush() override {
    if (std::exchange(waiting_, 0) == 0) return;
    due_ = Clock::now() + log_interval;
    send_all(packer_.take());
  }

 private:
  static EventPatterns events_for(LogLevel least_level) {
    EventPatterns events{"inference.start", "inference.stop", "inference.exception"};
    if (least_level == LogLevel::debug) events.emplace_back("inference.first_token");
    return events;
  }

  bool is_idle() const noexcept override { return waiting_ == 0; }

  const LogLevel least_level_;
  OpenRequests open_;
  Packer packer_{settings_};
  std::size_t waiting_ = 0;
};

// The next export makes up for one that is lost. Deltas then cover both, unless a part of it got through.
class OtlpMetrics final : public OtlpSink {
 public:
  OtlpMetrics(const OtlpSettings& settings, pipeline::MetricsSource source)
      : OtlpSink{{.name = "otlp", .anomalies = std::nullopt}, settings, *settings.metrics, "metrics"},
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
    keep_new(totals.exemplars);
    if (!settings_.is_delta) {
      send_all(metrics_requests(totals, settings_, start_, latest_));
    } else if (send_all(metrics_requests(since(sent_, totals), settings_, start_, latest_)) != 0) {
      sent_ = std::move(totals);
      start_ = latest_;
    }
  }

 private:
  bool is_idle() const noexcept override { return false; }

  // A collector would store one again each time that it came.
  void keep_new(std::vector<analysis::Exemplar>& exemplars) {
    const auto earlier = std::exchange(offered_, {});
    for (const analysis::Exemplar& each : exemplars) offered_.emplace(each.time, each.series.name);
    std::erase_if(exemplars, [&](const analysis::Exemplar& each) {
      return earlier.contains({each.time, each.series.name});
    });
  }

  const pipeline::MetricsSource source_;
  std::set<std::pair<std::int64_t, std::string>> offered_;  // the last reading's exemplars: time and series
  render::MetricSet sent_;                                  // what deltas are counted from
  Time start_;
  Time latest_;
};

}  // namespace

std::vector<std::shared_ptr<Sink>> make_otlp(const OtlpOptions& options, const Properties& process,
                                             const pipeline::MetricsSource& source) try {
  const OtlpSettings settings = read_otlp_settings(options, process);
  std::vector<std::shared_ptr<Sink>> sinks;
  if (settings.metrics) sinks.push_back(std::make_shared<OtlpMetrics>(settings, source));
  if (settings.logs) sinks.push_back(std::make_shared<OtlpAnomalies>(settings));
  if (settings.logs && options.log_level)
    sinks.push_back(std::make_shared<OtlpRequestEvents>(settings, *options.log_level));
  return sinks;
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument{std::string{"ringtap: Options::otlp.endpoint (OTEL_EXPORTER_OTLP_ENDPOINT) "} +
                              error.what()};
}

}  // namespace ringtap::sinks
