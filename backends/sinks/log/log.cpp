#include "sinks/log/log.hpp"

#include <ringtap/events/self.hpp>

#include "consumer/dispatcher.hpp"
#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "render/printers.hpp"
#include "sinks/printing.hpp"
#include "sinks/told_anomalies.hpp"

namespace ringtap::sinks {
namespace {

class LogSink final : public Sink {
 public:
  using Sink::Sink;

  void on_event(const Event& event) override {
    time_ = event.time();
    if (limit_.advance(time_)) flush();
    if (const auto anomaly = event.as<self::AnomalyRaised>()) return write_anomaly(event, *anomaly);
    const auto end = event.as<self::Recovered>();
    if (!end || told_.take(key_of(*end)) ||
        !core::any_selects(options().events, self::AnomalyRaised::schema().name))
      console_.write(time_, event.schema().level, render::log_line(event));
  }

  void on_lost(const Losses& losses) override {
    warn(core::count_of(losses.events, "event was", "events were") +
         " not logged: the log could not keep up");
  }

  void flush() override {
    if (anomalies_held_back_ == 0) return;
    warn(core::count_of(std::exchange(anomalies_held_back_, 0), "more anomaly was", "more anomalies were") +
         " not logged: the log takes " + std::to_string(PrintLimit::per_second) +
         " a second of each severity and kind");
  }

 private:
  template <class Fields>
  static ToldAnomalies::Key key_of(const Fields& fields) {
    return {fields.series.value(), fields.kind.value(), severity_named(fields.severity.value())};
  }

  void write_anomaly(const Event& event, const self::AnomalyRaised& anomaly) {
    if (!limit_.allows(anomaly.severity.value(), anomaly.kind.value())) return void(++anomalies_held_back_);
    std::string line = render::log_line(event);
    if (!anomaly.evidence.value().empty())
      line.append(evidence_heading).append(core::printable(anomaly.evidence.value()));
    console_.write(time_, event.schema().level, line);
    told_.add(key_of(anomaly));
  }

  void warn(const std::string& line) { console_.write(time_, LogLevel::warning, line); }

  core::Console console_;
  Time time_;  // of the last event
  PrintLimit limit_;
  ToldAnomalies told_;
  std::uint64_t anomalies_held_back_ = 0;
};

}  // namespace

std::shared_ptr<Sink> make_log(LogLevel level, EventPatterns events) {
  return std::make_shared<LogSink>(SinkOptions{log_name, std::move(events), level, std::nullopt});
}

}  // namespace ringtap::sinks
