#include "sinks/log/log.hpp"

#include <ringtap/events/self.hpp>

#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "render/printers.hpp"

namespace ringtap::sinks {
namespace {

// `zscore` can raise thousands a second, which would hide everything else.
constexpr std::uint64_t anomalies_per_second = 10;

class LogSink final : public Sink {
 public:
  using Sink::Sink;

  void on_event(const Event& event) override {
    time_ = event.time();
    if (time_ >= second_ends_) {
      flush();
      second_ends_ = time_ + std::chrono::seconds{1};
      anomalies_logged_ = 0;
    }
    if (event.as<self::AnomalyRaised>() && ++anomalies_logged_ > anomalies_per_second) {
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
         " not logged: the log takes " + std::to_string(anomalies_per_second) + " a second");
  }

 private:
  void warn(const std::string& line) { console_.write(time_, LogLevel::warning, line); }

  core::Console console_;
  Time time_;  // of the last event
  Time second_ends_;
  std::uint64_t anomalies_logged_ = 0;
  std::uint64_t anomalies_held_back_ = 0;
};

}  // namespace

std::shared_ptr<Sink> make_log(LogLevel level, EventPatterns events) {
  return std::make_shared<LogSink>(SinkOptions{"ringtap.logger", std::move(events), level, std::nullopt});
}

}  // namespace ringtap::sinks
