#include "export/otlp.hpp"

#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "export/anomaly_box.hpp"
#include "export/courier.hpp"
#include "export/otlp_requests.hpp"

namespace ringtap::exporters {
namespace {

// The defaults of the specification's batching log processor.
constexpr std::size_t most_waiting_logs = 2048;
constexpr std::chrono::seconds log_interval{1};

// One signal's way to the collector.
struct Channel {
  const char* const items;  // what it carries
  std::optional<Courier> courier{};
  bool is_failing = false;
  bool has_warned = false;
  bool has_warned_of_rejects = false;

  // Returns how many items did not arrive.
  std::uint64_t send(const OtlpRequest& request) {
    const Courier::Result result =
        courier->deliver(request.body);  // NOLINT(bugprone-unchecked-optional-access)
    is_failing = !result.problem.empty();
    if (is_failing) {
      if (!std::exchange(has_warned, true))
        core::warn(std::string{"the OTLP collector did not get "} + items + " (" + result.problem +
                   "); further failures are only counted");
      return request.items;
    }
    const PartialSuccess partial = partial_success_in(result.reply);
    const auto rejected =
        std::min(static_cast<std::uint64_t>(std::max<std::int64_t>(partial.rejected, 0)), request.items);
    if ((rejected != 0 || !partial.message.empty()) && !std::exchange(has_warned_of_rejects, true))
      core::warn("the OTLP collector rejected " + core::format_count(rejected) + " of the " + items +
                 ", and says " + core::quote(partial.message));
    return rejected;
  }
};

// What the thread works with. It may outlive the outlet.
struct Sender {
  explicit Sender(OtlpSettings given) : settings{std::move(given)} {
    if (settings.metrics) metrics.courier.emplace(*settings.metrics, curfew, false);
    if (settings.logs) logs.courier.emplace(*settings.logs, curfew, false);
  }

  // Logs first: metrics are cumulative, and the next export makes up for one that is lost.
  std::chrono::nanoseconds work(Worker::Round round) noexcept {
    const bool is_urgent = round.is_asked || round.is_last;
    const bool holds_logs = !is_urgent && Clock::now() < next_logs;
    try {
      if (!holds_logs) send_logs();
      if (is_urgent || Clock::now() >= next_metrics) send_metrics(round.is_last);
    } catch (const std::exception&) {  // out of memory
      metrics.is_failing = true;
    }
    health.is_failing = metrics.is_failing || logs.is_failing;
    const Clock::time_point next = holds_logs ? std::min(next_logs, next_metrics) : next_metrics;
    return std::max<std::chrono::nanoseconds>(next - Clock::now(), {});
  }

  void send_logs() {
    const AnomalyBox::Contents held = box.take();
    if (held.anomalies.empty()) return;
    next_logs = Clock::now() + log_interval;
    if (held.more != 0 && !std::exchange(has_warned_of_room, true))
      core::warn("anomalies come faster than OTLP can send them; the mildest are left out, and counted");
    health.lost +=
        held.more + logs.send(logs_request(held.anomalies, settings, std::chrono::system_clock::now()));
  }

  void send_metrics(bool is_last) {
    next_metrics = Clock::now() + settings.interval;
    const std::optional<Reading> reading = !metrics.courier ? std::nullopt
                                           : is_last        ? last_reading
                                                            : source();
    if (!reading) return;
    bool has_failed = false;
    for (const OtlpRequest& request :
         metrics_requests(*reading, settings, std::chrono::system_clock::now())) {
      health.lost += has_failed ? request.items : metrics.send(request);
      has_failed = metrics.is_failing;
    }
  }

  const OtlpSettings settings;
  MetricsSource source;
  std::optional<Reading> last_reading;  // written before the last round is asked for
  AnomalyBox box{most_waiting_logs};
  Curfew curfew;
  Health health;

  // The thread's own.
  Channel metrics{"metrics"};
  Channel logs{"anomalies"};
  Clock::time_point next_metrics = Clock::now() + settings.interval;
  Clock::time_point next_logs;
  bool has_warned_of_room = false;
};

class Otlp final : public Outlet {
 public:
  explicit Otlp(OtlpSettings settings) : sender_{std::make_shared<Sender>(std::move(settings))} {}

  const char* name() const noexcept override { return "otlp"; }

  void start(const MetricsSource& source) override {
    sender_->source = source;
    worker_.start("ringtap-otlp", [sender = sender_](Worker::Round round) { return sender->work(round); });
  }

  void take(const Anomaly& anomaly) override {
    if (sender_->settings.logs && sender_->box.put(anomaly)) worker_.wake();
  }

  void flush(std::vector<Worker::Mark>& marks) override { marks.push_back(worker_.ask()); }
  void wind_down(Clock::time_point deadline) noexcept override { sender_->curfew.set(deadline); }

  // Read now, as there may be nothing to ask by the time that the thread gets there.
  void finish() override {
    if (sender_->settings.metrics) sender_->last_reading = sender_->source();
    worker_.finish();
  }

  const Health* health() const noexcept override { return &sender_->health; }

 private:
  std::shared_ptr<Sender> sender_;
  OwnWorker worker_;
};

}  // namespace

std::unique_ptr<Outlet> make_otlp(const OtlpOptions& options, const Origin& origin) try {
  OtlpSettings settings = read_otlp_settings(options, origin);
  return settings.metrics || settings.logs ? std::make_unique<Otlp>(std::move(settings)) : nullptr;
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument{std::string{"ringtap: Options::otlp.endpoint (OTEL_EXPORTER_OTLP_ENDPOINT) "} +
                              error.what()};
}

}  // namespace ringtap::exporters
