// The default fallback, and the profiles of devices that it works from: built in, or users' files.
#include <algorithm>
#include <filesystem>
#include <limits>
#include <stdexcept>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "import/input.hpp"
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

using Json = nlohmann::json;

// From NVIDIA's data sheets for the SXM modules (the A100 with 80 GB): dense rates, and NVLink one way.
constexpr const char* built_in = R"({
  "a100": {"memory_gb_per_s": 2039, "link_gb_per_s": 300,
           "tflops": {"fp64": 19.5, "fp32": 19.5, "tf32": 156, "bf16": 312, "fp16": 312, "int8": 624}},
  "h100": {"memory_gb_per_s": 3350, "link_gb_per_s": 450,
           "tflops": {"fp64": 67, "fp32": 67, "tf32": 495, "bf16": 989, "fp16": 989, "fp8": 1979, "int8": 1979}},
  "h200": {"memory_gb_per_s": 4800, "link_gb_per_s": 450,
           "tflops": {"fp64": 67, "fp32": 67, "tf32": 495, "bf16": 989, "fp16": 989, "fp8": 1979, "int8": 1979}}
})";

constexpr auto figures = std::to_array<std::pair<std::string_view, double Device::*>>({
    {"memory_gb_per_s", &Device::memory_gb_per_s},
    {"link_gb_per_s", &Device::link_gb_per_s},
    {"ranks", &Device::ranks},
    {"compute_efficiency", &Device::compute_efficiency},
    {"memory_efficiency", &Device::memory_efficiency},
    {"link_efficiency", &Device::link_efficiency},
    {"launch_us", &Device::launch_us},
});

double number_in(const Json& value, const std::string& key) {
  if (!value.is_number()) throw std::invalid_argument{core::quote(key) + " must be a number"};
  return value.get<double>();
}

void read_key(const std::string& spelled, const Json& value, Device& device) {
  const std::string key = core::lower_case(core::trim(spelled));
  std::string keys = "name, tflops";
  for (const auto& [name, member] : figures) {
    if (key == name) return static_cast<void>(device.*member = number_in(value, spelled));
    keys.append(", ").append(name);
  }
  if (key == "name") {
    if (!value.is_string()) throw std::invalid_argument{"\"name\" must be text"};
    device.name = value.get<std::string>();
  } else if (key == "tflops") {
    if (!value.is_object()) throw std::invalid_argument{R"("tflops" goes by dtype, as in {"bf16": 989})"};
    for (const auto& [dtype, peak] : value.items())
      device.tflops[std::string{opmodel::parse_dtype(dtype).name}] = number_in(peak, dtype);
  } else {
    throw std::invalid_argument{core::quote(spelled) + " is none of " + keys};
  }
}

Device device_from(const Json& profile, std::string name) {
  if (!profile.is_object()) throw std::invalid_argument{"a device is one JSON object"};
  Device device{std::move(name)};
  for (const auto& [key, value] : profile.items()) read_key(key, value, device);
  const Roofline checked{device};
  return device;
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

Device Device::named(const std::string& name_or_path) try {
  const Json known = Json::parse(built_in);
  const std::string name = core::lower_case(core::trim(name_or_path));
  if (known.contains(name)) return device_from(known[name], name);
  const std::filesystem::path path = name_or_path;
  if (!std::filesystem::exists(path))
    throw std::invalid_argument{
        "there is no such device or file; use a100, h100, h200, or a JSON file of your own"};
  const importing::Input input{path, {}};
  if (!input.is_all_in_start()) throw std::invalid_argument{"it is larger than the limit of 3 MiB"};
  return device_from(Json::parse(input.start(), nullptr, true, /*ignore_comments=*/true), path.stem());
} catch (const std::exception& error) {
  std::string_view cause = error.what();
  if (cause.starts_with("[json.")) cause.remove_prefix(cause.find(' ') + 1);
  throw std::runtime_error{"ringtap: " + core::printable(name_or_path) + ": " + core::printable(cause)};
}

}  // namespace ringtap::inline RINGTAP_ABI::op
