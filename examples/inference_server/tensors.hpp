// Between JSON's nested lists and ONNX Runtime's tensors.
#pragma once

#include <onnxruntime_cxx_api.h>
#include <nlohmann/json.hpp>

namespace server {

using Json = nlohmann::ordered_json;
using Shape = std::vector<std::int64_t>;

// In one tensor of a request. It bounds the memory and the time that a client can ask for.
inline constexpr std::size_t most_elements = 200'000;
inline constexpr std::size_t most_tokens = 8192;

// Throws Refusal.
Ort::Value to_tensor(const Json& lists, ONNXTensorElementDataType type);

Ort::Value filled_tensor(const Shape& shape, ONNXTensorElementDataType type, int value);

// {"shape": [...], "data": [...]}, the data flat. One that is on a GPU has its shape alone.
Json to_json(const Ort::Value& tensor);

}  // namespace server
