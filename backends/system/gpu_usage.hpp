// The use of NVIDIA GPUs, through the driver's NVML library.
#pragma once

#include <memory>
#include <vector>

#include <ringtap/events/system.hpp>

namespace ringtap::sampling {

class GpuUsage {
 public:
  // With no driver, there are no GPUs. It can take seconds.
  GpuUsage();
  ~GpuUsage();

  // One for each GPU of the machine. What a card does not tell is left out.
  std::vector<machine::Gpu> read() const;

 private:
  struct Nvml;
  std::unique_ptr<Nvml> nvml_;
};

}  // namespace ringtap::sampling
