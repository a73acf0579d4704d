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

// What one signal's thread works with. It may outlive the outlet.
struct Sender {
  // Of `given`, one destination is set.
  explicit Sender(OtlpSettings given)
      : settings{std::move(given)},
        courier{settings.logs.value_or(settings.metrics.value_or(net::Destination{})), curfew, false} {}

  std::chrono::nanoseconds work(Worker::Round round) noexcept {
    const Clock::time_point began = Clock::now();
    try {
      if (round.is_asked || round.is_last || began >= due)
        settings.logs ? send_logs() : send_metrics(round.is_last);
    } catch (const std::exception&) {  // out of memory
      health.note(true);
    }
    health.end(round);
    if (settings.logs && due <= began) return Worker::until_woken;  // there was none
    return std::max<std::chrono::nanoseconds>(due - Clock::now(), {});
  }

  void send_logs() {
    const AnomalyBox::Contents held = box.take();
    if (held.anomalies.empty()) return;
    due = Clock::now() + log_interval;
    if (held.more != 0 && !std::exchange(has_warned_of_room, true))
      core::warn("anomalies come faster than OTLP can send them; the mildest are left out, and counted");
    health.lost += held.more;
    send(logs_request(held.anomalies, settings, std::chrono::system_clock::now()));
  }

  // They are cumulative, so the next export makes up for one that is lost.
  void send_metrics(bool is_last) {
    due = Clock::now() + settings.interval;
    const std::optional<Reading> reading = is_last ? last_reading : source();
    if (!reading) return;
    bool has_failed = false;
    for (const OtlpRequest& request :
         metrics_requests(*reading, settings, std::chrono::system_clock::now())) {
      if (has_failed) health.lost += request.items;
      has_failed = has_failed || !send(request);
    }
  }

  // Returns whether the collector accepted it.
  bool send(const OtlpRequest& request) {
    const std::string items = settings.logs ? "anomalies" : "metrics";
    const Courier::Result result = courier.deliver(request.body);
    health.note(!result.problem.empty());
    if (!result.problem.empty()) {
      if (!std::exchange(has_warned, true))
        core::warn("the OTLP collector did not get " + items + " (" + result.problem +
                   "); further failures are only counted");
      health.lost += request.items;
      return false;
    }
    const PartialSuccess partial = partial_success_in(result.reply);
    const auto rejected =
        std::min(static_cast<std::uint64_t>(std::max<std::int64_t>(partial.rejected, 0)), request.items);
    if ((rejected != 0 || !partial.message.empty()) && !std::exchange(has_warned_of_rejects, true))
      core::warn("the OTLP collector rejected " + core::format_count(rejected) + " of the " + items +
                 ", and says " + core::quote(partial.message));
    health.lost += rejected;
    return true;
  }

  const OtlpSettings settings;
  MetricsSource source;
  std::optional<Reading> last_reading;  // written before the last round is asked for
  AnomalyBox box{most_waiting_logs};
  Curfew curfew;
  Health health;

  // The thread's own.
  Courier courier;
  Clock::time_point due = Clock::now() + (settings.logs ? std::chrono::milliseconds{0} : settings.interval);
  bool has_warned = false;
  bool has_warned_of_rejects = false;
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

std::vector<std::unique_ptr<Outlet>> make_otlp(const OtlpOptions& options, const Origin& origin) try {
  OtlpSettings metrics = read_otlp_settings(options, origin);
  OtlpSettings logs = metrics;
  metrics.logs.reset();
  logs.metrics.reset();
  std::vector<std::unique_ptr<Outlet>> outlets;
  if (metrics.metrics) outlets.push_back(std::make_unique<Otlp>(std::move(metrics)));
  if (logs.logs) outlets.push_back(std::make_unique<Otlp>(std::move(logs)));
  return outlets;
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument{std::string{"ringtap: Options::otlp.endpoint (OTEL_EXPORTER_OTLP_ENDPOINT) "} +
                              error.what()};
}

}  // namespace ringtap::exporters
