// The default fallback, and its classifier.
#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

#include "opmodel/call.hpp"

namespace ringtap::inline RINGTAP_ABI::op {
namespace {

constexpr double per_us_of_tera = 1e6;
constexpr double per_us_of_giga = 1e3;

// A dtype with no peak of its own runs as the slowest of the next wider ones, or else as the slowest of all.
double peak_of(const Device& device, const std::string& dtype) {
  if (const auto own = device.tflops.find(dtype); own != device.tflops.end()) return own->second;
  const double bytes = opmodel::parse_dtype(dtype).bytes;
  const auto rank = [&](const auto& entry) {
    const double width = opmodel::parse_dtype(entry.first).bytes;
    return std::pair{width > bytes ? width : std::numeric_limits<double>::infinity(), entry.second};
  };
  return std::ranges::min_element(device.tflops, {}, rank)->second;
}

}  // namespace

Roofline::Roofline(Device device) : device_{std::move(device)} {
  const auto require = [](double figure, double least, double most, const char* rule) {
    if (!(figure >= least && figure <= most))
      throw std::invalid_argument{std::string{"a device needs "} + rule};
  };
  constexpr double tiny = 1e-6;
  constexpr double huge = 1e12;
  require(static_cast<double>(device_.tflops.size()), 1, huge, "tflops for at least one dtype");
  for (const auto& [dtype, peak] : std::exchange(device_.tflops, {})) {
    require(peak, tiny, huge, "tflops over 0");
    device_.tflops.emplace(opmodel::parse_dtype(dtype).name, peak);
  }
  require(device_.memory_gb_per_s, tiny, huge, "memory_gb_per_s over 0");
  if (device_.link_gb_per_s == 0) device_.link_gb_per_s = device_.memory_gb_per_s;
  require(device_.link_gb_per_s, tiny, huge, "link_gb_per_s of 0 or more");
  require(device_.ranks, 1, huge, "ranks of 1 or more");
  require(device_.launch_us, 0, huge, "launch_us of 0 or more");
  for (const double share : {device_.compute_efficiency, device_.memory_efficiency, device_.link_efficiency})
    require(share, tiny, 1, "efficiencies over 0 and at most 1");
}

Estimate Roofline::estimate(const Call& call) const {
  const opmodel::Work& work = opmodel::Facts::of(call).work;
  if (work.kind == opmodel::Kind::view) return {};
  if (work.kind == opmodel::Kind::collective) {
    const double rate = device_.link_gb_per_s * per_us_of_giga * device_.link_efficiency;
    return {work.bytes * work.sent(device_.ranks) / rate + device_.launch_us, Bound::communication};
  }
  const double moving = work.bytes / (device_.memory_gb_per_s * per_us_of_giga * device_.memory_efficiency);
  const double computing =
      work.flops != 0
          ? work.flops / (peak_of(device_, call.dtype()) * per_us_of_tera * device_.compute_efficiency)
          : 0;
  return {std::max(moving, computing) + device_.launch_us,
          computing > moving ? Bound::compute : Bound::memory};
}

}  // namespace ringtap::inline RINGTAP_ABI::op
