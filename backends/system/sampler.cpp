#include "system/sampler.hpp"

#include <ringtap/emit.hpp>

#include "system/gpu_usage.hpp"
#include "system/process_usage.hpp"

namespace ringtap::sampling {
namespace {

class Sampler final : public Sink {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Sampler(std::chrono::milliseconds interval)
      : Sink{{.name = "system", .anomalies = {}, .is_awaited = false}}, interval_{interval} {}

  std::chrono::nanoseconds poll() override {
    if (is_stopping_) return until_woken;
    if (!sources_) sources_ = std::make_unique<Sources>();
    const std::chrono::nanoseconds left = sources_->last_read + interval_ - Clock::now();
    if (left.count() > 0) return left;
    sources_->last_read = Clock::now();
    const machine::Process process = sources_->process.read();
    RINGTAP_EMIT(process);
    for (const machine::Gpu& gpu : sources_->gpus.read()) RINGTAP_EMIT(gpu);
    return interval_;
  }

  void on_stop(Clock::time_point /*deadline*/) noexcept override { is_stopping_ = true; }
  void close() override { sources_.reset(); }

 private:
  // Made on the thread, so that a slow driver delays nobody.
  struct Sources {
    GpuUsage gpus;
    ProcessUsage process;
    Clock::time_point last_read = Clock::now();
  };

  const std::chrono::nanoseconds interval_;
  std::atomic<bool> is_stopping_{false};
  std::unique_ptr<Sources> sources_;
};

}  // namespace

std::shared_ptr<Sink> make_sampler(std::chrono::milliseconds interval) {
  return std::make_shared<Sampler>(interval);
}

}  // namespace ringtap::sampling
