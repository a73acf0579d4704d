#include "host_tensors.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <memory>

namespace ringtap::python {
namespace {

// What we use of torch/csrc/stable/c/shim.h. A call that takes a tensor returns 0 if it succeeds.
struct TorchLibrary {
  template <class Result>
  using Getter = std::int32_t (*)(void* tensor, Result* result);

  Getter<void*> from_python = nullptr;
  std::int32_t (*release)(void* tensor) = nullptr;
  Getter<std::int32_t> device_type = nullptr;
  Getter<std::int32_t> dtype = nullptr;
  Getter<std::int64_t> elements = nullptr;
  Getter<double> real_item = nullptr;
  Getter<std::int64_t> integer_item = nullptr;

  std::int32_t cpu = 0;
  std::vector<std::int32_t> real_dtypes;
  std::vector<std::int32_t> integer_dtypes;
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
    find(get, "aoti_torch_" + name);
    return get != nullptr ? get() : 0;
  };

  TorchLibrary torch;
  find(torch.from_python, "torch_tensor_from_pyobject");
  find(torch.release, "aoti_torch_delete_tensor_object");
  find(torch.device_type, "aoti_torch_get_device_type");
  find(torch.dtype, "aoti_torch_get_dtype");
  find(torch.elements, "aoti_torch_get_numel");
  find(torch.real_item, "aoti_torch_item_float64");
  find(torch.integer_item, "aoti_torch_item_int64");
  torch.cpu = constant("device_type_cpu");
  torch.real_dtypes = {constant("dtype_float32"), constant("dtype_bfloat16"), constant("dtype_float16"),
                       constant("dtype_float64")};
  torch.integer_dtypes = {constant("dtype_int64"), constant("dtype_int32"), constant("dtype_int16"),
                          constant("dtype_int8"),  constant("dtype_uint8"), constant("dtype_bool")};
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

// A dispatch mode runs Python code within these calls, and its exception is the caller's.
template <class Result>
std::optional<Result> ask_torch(TorchLibrary::Getter<Result> get, void* tensor) {
  if (Result result{}; get(tensor, &result) == 0) return result;
  if (PyErr_Occurred() != nullptr) throw nb::python_error{};
  return std::nullopt;
}

}  // namespace

nb::object read_host_tensor(nb::handle value, FieldType type, bool is_wanted) {
  const TorchLibrary* const torch = imported_torch();
  if (torch == nullptr || type == FieldType::flag) return {};
  if (!value.type().is(torch->tensor_type) && !value.type().is(torch->parameter_type)) return {};
  const std::unique_ptr<void, decltype(torch->release)> owner{
      ask_torch(torch->from_python, value.ptr()).value_or(nullptr), torch->release};
  void* const tensor = owner.get();
  if (tensor == nullptr || ask_torch(torch->device_type, tensor) != torch->cpu) return {};
  if (ask_torch(torch->elements, tensor) != 1) return {};

  const std::optional<std::int32_t> dtype = ask_torch(torch->dtype, tensor);
  const auto is_dtype = [&](std::int32_t each) { return each == dtype; };
  const auto item = [&](auto get) -> nb::object {
    if (!is_wanted) return nb::none();
    const auto number = ask_torch(get, tensor);
    return number ? nb::cast(*number) : nb::object{};
  };
  if (type != FieldType::integer && std::ranges::any_of(torch->real_dtypes, is_dtype))
    return item(torch->real_item);
  return std::ranges::any_of(torch->integer_dtypes, is_dtype) ? item(torch->integer_item) : nb::object{};
}

}  // namespace ringtap::python
