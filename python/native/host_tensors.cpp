#include "host_tensors.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>

namespace ringtap::python {
namespace {

double from_bfloat16(std::uint16_t bits) noexcept { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

// A sign, 5 bits of exponent and 10 of fraction. Not every compiler of ours has _Float16.
double from_float16(std::uint16_t bits) noexcept {
  const int exponent = bits >> 10 & 0x1f;
  const int fraction = bits & 0x3ff;
  double size = std::ldexp(exponent != 0 ? 0x400 + fraction : fraction, std::max(exponent, 1) - 25);
  if (exponent == 0x1f) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

struct Dtype {
  const char* name;
  bool is_integer;
  std::size_t bytes;
  nb::object (*read)(const void* element);
};

template <class Stored, auto convert = std::identity{}>
constexpr Dtype dtype_of(const char* name) {
  const auto read = [](const void* element) {
    Stored stored;
    std::memcpy(&stored, element, sizeof stored);
    return nb::cast(convert(Stored{stored}));
  };
  return {name, std::is_integral_v<std::decay_t<decltype(convert(Stored{}))>>, sizeof(Stored), read};
}

constexpr std::array host_dtypes{dtype_of<float>("float32"),
                                 dtype_of<std::uint16_t, from_bfloat16>("bfloat16"),
                                 dtype_of<std::uint16_t, from_float16>("float16"),
                                 dtype_of<double>("float64"),
                                 dtype_of<std::int64_t>("int64"),
                                 dtype_of<std::int32_t>("int32"),
                                 dtype_of<std::int16_t>("int16"),
                                 dtype_of<std::int8_t>("int8"),
                                 dtype_of<std::uint8_t>("uint8")};

// A function of PyTorch that tells one thing of a tensor, and returns 0 if it could.
template <class Result>
struct TensorGetter {
  std::int32_t (*function)(void* tensor, Result* result) = nullptr;

  std::optional<Result> operator()(void* tensor) const {
    Result result{};
    return function(tensor, &result) == 0 ? std::optional{result} : std::nullopt;
  }
};

// What we use of torch/csrc/stable/c/shim.h. None of it waits for a device, or lets go of the GIL.
struct TorchLibrary {
  TensorGetter<void*> from_python;
  std::int32_t (*release)(void* tensor) = nullptr;
  TensorGetter<std::int32_t> device_type;
  TensorGetter<std::int32_t> dtype;
  TensorGetter<std::int64_t> elements;
  TensorGetter<bool> has_storage;
  TensorGetter<bool> is_negated;
  TensorGetter<std::int64_t> storage_offset;
  TensorGetter<const void*> first_element;

  std::int32_t cpu = 0;
  std::array<std::int32_t, host_dtypes.size()> dtypes{};
  nb::handle tensor_type;  // both are null unless all the above was found
  nb::handle parameter_type;
};

TorchLibrary load_torch(nb::handle parameter_type) {
  void* const library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return {};
  bool is_complete = true;
  const auto find = [&]<class Function>(Function& function, const std::string& name) {
    function = reinterpret_cast<Function>(dlsym(library, name.c_str()));
    is_complete &= function != nullptr;
  };
  const auto constant = [&](const std::string& name) {
    std::int32_t (*get)() = nullptr;
    find(get, name);
    return get != nullptr ? get() : 0;
  };

  TorchLibrary torch;
  find(torch.from_python.function, "torch_tensor_from_pyobject");
  find(torch.release, "aoti_torch_delete_tensor_object");
  find(torch.device_type.function, "aoti_torch_get_device_type");
  find(torch.dtype.function, "aoti_torch_get_dtype");
  find(torch.elements.function, "aoti_torch_get_numel");
  find(torch.has_storage.function, "torch_has_storage");
  find(torch.is_negated.function, "torch_is_neg");
  find(torch.storage_offset.function, "aoti_torch_get_storage_offset");
  find(torch.first_element.function, "torch_get_const_data_ptr");
  torch.cpu = constant("aoti_torch_device_type_cpu");
  for (std::size_t index = 0; index != host_dtypes.size(); ++index)
    torch.dtypes[index] = constant(std::string{"aoti_torch_dtype_"} + host_dtypes[index].name);
  if (!is_complete) return {};
  torch.tensor_type = nb::getattr(parameter_type, "__base__").release();
  torch.parameter_type = parameter_type.inc_ref();
  return torch;
}

// Null until the program has imported PyTorch.
const TorchLibrary* imported_torch() {
  static const TorchLibrary* torch = nullptr;
  if (torch != nullptr) return torch;
  PyObject* const module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch.nn.parameter");
  if (module == nullptr) return nullptr;
  const nb::object parameter_type = nb::getattr(module, "Parameter", nb::none());
  if (parameter_type.is_type()) torch = new TorchLibrary{load_torch(parameter_type)};
  return torch;
}

}  // namespace

nb::object read_host_tensor(nb::handle value, FieldType type) {
  const TorchLibrary* const torch = imported_torch();
  if (torch == nullptr || type == FieldType::flag) return {};
  if (!value.type().is(torch->tensor_type) && !value.type().is(torch->parameter_type)) return {};
  const std::unique_ptr<void, decltype(torch->release)> owner{
      torch->from_python(value.ptr()).value_or(nullptr), torch->release};
  void* const tensor = owner.get();
  if (tensor == nullptr || torch->device_type(tensor) != torch->cpu || torch->elements(tensor) != 1)
    return {};
  if (!torch->has_storage(tensor).value_or(false) || torch->is_negated(tensor).value_or(true)) return {};

  const auto found = std::ranges::find(torch->dtypes, torch->dtype(tensor).value_or(-1));
  if (found == torch->dtypes.end()) return {};
  const Dtype& dtype = host_dtypes[static_cast<std::size_t>(found - torch->dtypes.begin())];
  if (type == FieldType::integer && !dtype.is_integer) return {};

  // A storage may have no memory, as that of autograd's zeros has. The address is then only the offset.
  const void* const element = torch->first_element(tensor).value_or(nullptr);
  const auto offset = static_cast<std::uintptr_t>(torch->storage_offset(tensor).value_or(-1)) * dtype.bytes;
  return reinterpret_cast<std::uintptr_t>(element) > offset ? dtype.read(element) : nb::object{};
}

}  // namespace ringtap::python
