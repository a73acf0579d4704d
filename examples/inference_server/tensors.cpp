#include "tensors.hpp"

#include <span>
#include <utility>

#include "refusal.hpp"

namespace server {
namespace {

constexpr std::size_t most_dimensions = 8;

// Calls visit(T{}) with the C++ type of these elements.
template <class Visit>
auto with_type(ONNXTensorElementDataType type, Visit visit) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return visit(float{});
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return visit(double{});
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return visit(std::int32_t{});
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return visit(std::int64_t{});
    default:
      throw Refusal{Refusal::unprocessable,
                    "the model has a tensor that is not of float, double, int32 or int64"};
  }
}

Shape shape_of(const Json& lists) {
  Shape shape;
  std::size_t elements = 1;
  for (const Json* level = &lists; level->is_array(); level = &level->front()) {
    if (level->empty()) throw Refusal{Refusal::bad_request, "a tensor has an empty list"};
    shape.push_back(static_cast<std::int64_t>(level->size()));
    if (shape.size() > most_dimensions || (elements *= level->size()) > most_elements)
      throw Refusal{Refusal::too_large, "a tensor has at most 8 dimensions and 200,000 elements"};
  }
  return shape;
}

template <class T>
T to_element(const Json& number) {
  if constexpr (std::is_integral_v<T>) {
    const bool fits = number.is_number_unsigned()
                          ? std::in_range<T>(number.get<std::uint64_t>())
                          : number.is_number_integer() && std::in_range<T>(number.get<std::int64_t>());
    if (!fits) throw Refusal{Refusal::bad_request, "a tensor of integers has something else in it"};
  }
  if (!number.is_number())
    throw Refusal{Refusal::bad_request, "a tensor has something in it that is no number"};
  return number.get<T>();
}

// Returns the end of what it wrote.
template <class T>
// NOLINTNEXTLINE(misc-no-recursion): as deep as the tensor has dimensions
T* flatten(const Json& lists, std::span<const std::int64_t> shape, T* out) {
  if (shape.empty()) {
    *out = to_element<T>(lists);
    return out + 1;
  }
  if (!lists.is_array() || std::cmp_not_equal(lists.size(), shape.front()))
    throw Refusal{Refusal::bad_request, "a tensor's lists differ in length"};
  for (const Json& item : lists) out = flatten(item, shape.subspan(1), out);
  return out;
}

Ort::Value allocate(const Shape& shape, ONNXTensorElementDataType type) {
  return Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions{}, shape.data(), shape.size(), type);
}

}  // namespace

Ort::Value to_tensor(const Json& lists, ONNXTensorElementDataType type) {
  return with_type(type, [&]<class T>(T /*element*/) {
    const Shape shape = shape_of(lists);
    Ort::Value tensor = allocate(shape, type);
    flatten(lists, shape, tensor.GetTensorMutableData<T>());
    return tensor;
  });
}

Ort::Value filled_tensor(const Shape& shape, ONNXTensorElementDataType type, int value) {
  return with_type(type, [&]<class T>(T /*element*/) {
    Ort::Value tensor = allocate(shape, type);
    std::fill_n(tensor.GetTensorMutableData<T>(), tensor.GetTensorTypeAndShapeInfo().GetElementCount(),
                static_cast<T>(value));
    return tensor;
  });
}

Json to_json(const Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  Json json{{"shape", info.GetShape()}};
  if (tensor.GetTensorMemoryInfo().GetDeviceType() != OrtMemoryInfoDeviceType_CPU) return json;
  json["data"] = with_type(info.GetElementType(), [&]<class T>(T /*element*/) {
    return Json(std::span{tensor.GetTensorData<T>(), info.GetElementCount()});
  });
  return json;
}

}  // namespace server
