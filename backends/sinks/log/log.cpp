#include "sinks/log/log.hpp"

#include <ringtap/events/self.hpp>

#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "render/printers.hpp"
#include "sinks/printing.hpp"

namespace ringtap::sinks {
namespace {

class LogSink final : public Sink {
 public:
  using Sink::Sink;

  void on_event(const Event& event) override {
    time_ = event.time();
    if (limit_.advance(time_)) flush();
    const auto anomaly = event.as<self::AnomalyRaised>();
    if (anomaly && !limit_.allows(anomaly->severity.value(), anomaly->kind.value())) {
      ++anomalies_held_back_;
    } else {
      console_.write(time_, event.schema().level, render::log_line(event));
    }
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
  void warn(const std::string& line) { console_.write(time_, LogLevel::warning, line); }

  core::Console console_;
  Time time_;  // of the last event
  PrintLimit limit_;
  std::uint64_t anomalies_held_back_ = 0;
};

}  // namespace

std::shared_ptr<Sink> make_log(LogLevel level, EventPatterns events) {
  return std::make_shared<LogSink>(SinkOptions{log_name, std::move(events), level, std::nullopt});
}

}  // namespace ringtap::sinks
