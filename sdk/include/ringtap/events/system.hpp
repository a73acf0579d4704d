// What the system sampler emits. Shares are from 0 to 1. Being bursty by nature, they raise no alarm but for
// memory that climbs toward its limit. They have patterns, and can be given limits.
#pragma once

#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
// Not "system", which after `using namespace ringtap` would clash with the C library's function.
namespace machine {

struct Process {
  Real cpu_cores{};        ///< CPU time for each second
  Real cpu_utilization{};  ///< of the cores that it may use
  Real resident_bytes{};
  Real memory_usage{};  ///< of its cgroup's limit, or else of the machine

  static constexpr auto schema() {
    return describe("system.process",
                    field::measurement<&Process::cpu_cores>("cpu_cores", "cores", Preset::none),
                    field::measurement<&Process::cpu_utilization>("cpu_utilization", "ratio", Preset::none),
                    field::measurement<&Process::resident_bytes>("resident_bytes", "bytes", Preset::none),
                    field::measurement<&Process::memory_usage>("memory_usage", "ratio", SeriesRole::memory))
        .logged(LogLevel::debug, "process[: {cpu_cores} cores][, {resident_bytes} bytes]");
  }
};

struct Gpu {
  Label gpu{};  ///< its index, as nvidia-smi gives it
  Real gpu_utilization{};
  Real memory_usage{};
  Real power_consumption{};  ///< of its power limit
  Real bandwidth_utilization{};

  static constexpr auto schema() {
    return describe("system.gpu", field::label<&Gpu::gpu>("gpu"),
                    field::measurement<&Gpu::gpu_utilization>("gpu_utilization", "ratio", Preset::none),
                    field::measurement<&Gpu::memory_usage>("memory_usage", "ratio", SeriesRole::memory),
                    field::measurement<&Gpu::power_consumption>("power_consumption", "ratio", Preset::none),
                    field::measurement<&Gpu::bandwidth_utilization>("bandwidth_utilization", "ratio",
                                                                    Preset::none))
        .logged(LogLevel::debug, "GPU[ {gpu}][: utilization {gpu_utilization}][, memory {memory_usage}]");
  }
};

}  // namespace machine
}  // namespace RINGTAP_ABI
}  // namespace ringtap
