// The declarations restate NVIDIA's NVML API reference, so that ringtap builds with no CUDA toolkit.
#include "system/gpu_usage.hpp"

#include <dlfcn.h>

#include <string>

namespace ringtap::sampling {
namespace {

using Device = void*;

// Percentages of the last moment in which a kernel ran, and in which memory was read or written.
struct Utilization {
  unsigned gpu = 0;
  unsigned memory = 0;
};

// In bytes. Unlike the first version's, `used` leaves out what the driver reserves, as nvidia-smi does.
struct Memory {
  unsigned version = sizeof(Memory) | 2U << 24U;
  unsigned long long total = 0;
  unsigned long long reserved = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

// A call succeeds only if the driver has the function, and that returns NVML_SUCCESS.
template <class... Arguments>
class Function {
 public:
  Function(void* library, const char* name) noexcept
      : function_{reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))} {}

  bool operator()(Arguments... arguments) const {
    return function_ != nullptr && function_(arguments...) == 0;
  }

 private:
  int (*function_)(Arguments...);
};

}  // namespace

struct GpuUsage::Nvml {
  explicit Nvml(void* loaded) noexcept : library{loaded} {}

  void* const library;
  const Function<> start{library, "nvmlInit_v2"};
  const Function<> shut_down{library, "nvmlShutdown"};
  const Function<unsigned*> count{library, "nvmlDeviceGetCount_v2"};
  const Function<unsigned, Device*> device{library, "nvmlDeviceGetHandleByIndex_v2"};
  const Function<Device, Utilization*> utilization{library, "nvmlDeviceGetUtilizationRates"};
  const Function<Device, Memory*> memory{library, "nvmlDeviceGetMemoryInfo_v2"};
  const Function<Device, unsigned*> milliwatts{library, "nvmlDeviceGetPowerUsage"};
  const Function<Device, unsigned*> milliwatt_limit{library, "nvmlDeviceGetEnforcedPowerLimit"};
  std::vector<std::pair<Label, Device>> devices;
};

GpuUsage::GpuUsage() {
  void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return;
  auto nvml = std::make_unique<Nvml>(library);
  if (!nvml->start()) return;
  nvml_ = std::move(nvml);
  unsigned count = 0;
  nvml_->count(&count);
  for (unsigned index = 0; index != count; ++index) {
    Device device = nullptr;
    if (nvml_->device(index, &device)) nvml_->devices.emplace_back(Label{std::to_string(index)}, device);
  }
}

// NVML counts its users, so the host's own use of it goes on.
GpuUsage::~GpuUsage() {
  if (nvml_) nvml_->shut_down();
}

std::vector<machine::Gpu> GpuUsage::read() const {
  std::vector<machine::Gpu> gpus;
  if (!nvml_) return gpus;
  for (const auto& [label, device] : nvml_->devices) {
    machine::Gpu& gpu = gpus.emplace_back(machine::Gpu{.gpu = label});
    if (Utilization percent; nvml_->utilization(device, &percent)) {
      gpu.gpu_utilization = percent.gpu / 100.0;
      gpu.bandwidth_utilization = percent.memory / 100.0;
    }
    if (Memory bytes; nvml_->memory(device, &bytes) && bytes.total != 0)
      gpu.memory_usage = static_cast<double>(bytes.used) / static_cast<double>(bytes.total);
    unsigned power = 0;
    unsigned limit = 0;
    if (nvml_->milliwatts(device, &power) && nvml_->milliwatt_limit(device, &limit) && limit != 0)
      gpu.power_consumption = static_cast<double>(power) / limit;
  }
  return gpus;
}

}  // namespace ringtap::sampling
