// Device profiles: the built-in ones, and users' files of the same form.
#include <algorithm>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "import/input.hpp"
#include "opmodel/call.hpp"

namespace ringtap::inline RINGTAP_ABI::op {
namespace {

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
