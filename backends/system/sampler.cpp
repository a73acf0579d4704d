#include "system/sampler.hpp"

#include <ringtap/emit.hpp>

#include "system/gpu_usage.hpp"
#include "system/process_usage.hpp"

namespace ringtap::sampling {
namespace {

using exporters::Clock;
using exporters::Worker;

// Made on the thread, so that a slow driver delays nobody.
struct Sources {
  GpuUsage gpus;
  ProcessUsage process;
  Clock::time_point last_read = Clock::now();
};

std::chrono::nanoseconds sample(std::shared_ptr<Sources>& sources, std::chrono::nanoseconds interval) noexcept
    try {
  if (!sources) sources = std::make_shared<Sources>();
  const std::chrono::nanoseconds left = sources->last_read + interval - Clock::now();
  if (left.count() > 0) return left;
  sources->last_read = Clock::now();
  const machine::Process process = sources->process.read();
  RINGTAP_EMIT(process);
  for (const machine::Gpu& gpu : sources->gpus.read()) RINGTAP_EMIT(gpu);
  return interval;
} catch (const std::exception&) {  // out of memory
  return interval;
}

class Sampler final : public exporters::Outlet {
 public:
  explicit Sampler(std::chrono::milliseconds interval) noexcept : interval_{interval} {}

  const char* name() const noexcept override { return "sampler"; }

  void start(const exporters::MetricsSource& /*source*/) override {
    worker_.start("ringtap-system",
                  [interval = interval_, sources = std::shared_ptr<Sources>{}](Worker::Round round) mutable {
                    return round.is_last ? interval : sample(sources, interval);
                  });
  }

  void wind_down(Clock::time_point /*deadline*/) noexcept override { worker_.finish(); }
  void finish() override { is_finished_ = true; }

  // Only its end is waited for: exit() must not find it inside the driver.
  void flush(std::vector<Worker::Mark>& marks) override {
    if (is_finished_) marks.push_back(worker_.ask());
  }

 private:
  const std::chrono::nanoseconds interval_;
  exporters::OwnWorker worker_;
  bool is_finished_ = false;
};

}  // namespace

std::unique_ptr<exporters::Outlet> make_sampler(std::chrono::milliseconds interval) {
  return std::make_unique<Sampler>(interval);
}

}  // namespace ringtap::sampling
