#include "session.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "refusal.hpp"

namespace server {
namespace {

using Clock = std::chrono::steady_clock;
namespace inference = ringtap::inference;

struct Input {
  std::string name;
  ONNXTensorElementDataType type;
};

void require(bool holds, const std::string& what) {
  if (!holds) throw std::invalid_argument{what};
}

bool goes_with_ids(const std::string& input) {
  return input == "attention_mask" || input == "token_type_ids";
}

// A request of token ids need not bring the two tensors that only go with them.
std::vector<Ort::Value> to_tensors(const Json& given, const std::vector<Input>& inputs) {
  if (given.is_object()) {
    for (const auto& item : given.items()) {
      if (std::ranges::count(inputs, item.key(), &Input::name) == 0)
        throw Refusal{Refusal::bad_request, "the model has no input " + item.key()};
    }
  }
  std::vector<Ort::Value> tensors;
  for (const auto& [name, type] : inputs) {
    if (given.is_object() ? given.contains(name) : tensors.empty()) {
      tensors.push_back(to_tensor(given.is_object() ? given.at(name) : given, type));
    } else if (!tensors.empty() && goes_with_ids(name)) {
      tensors.push_back(filled_tensor(tensors[0].GetTensorTypeAndShapeInfo().GetShape(), type,
                                      name == "attention_mask" ? 1 : 0));
    } else {
      throw Refusal{Refusal::bad_request, "the input " + name + " is missing"};
    }
  }
  return tensors;
}

ringtap::Int count_tokens(const std::vector<Ort::Value>& tensors, const std::vector<Input>& inputs) {
  const auto ids = std::ranges::find(inputs, "input_ids", &Input::name);
  if (ids == inputs.end()) return {};
  const std::size_t tokens =
      tensors[static_cast<std::size_t>(ids - inputs.begin())].GetTensorTypeAndShapeInfo().GetElementCount();
  // Or broadcasting would multiply the work.
  const Shape shape =
      tensors[static_cast<std::size_t>(ids - inputs.begin())].GetTensorTypeAndShapeInfo().GetShape();
  for (std::size_t i = 0; i != inputs.size(); ++i) {
    if (goes_with_ids(inputs[i].name) && tensors[i].GetTensorTypeAndShapeInfo().GetShape() != shape)
      throw Refusal{Refusal::bad_request, inputs[i].name + " must have the shape of input_ids"};
  }
  if (tokens > most_tokens) throw Refusal{Refusal::too_large, "a request has at most 8,192 tokens"};
  return tokens;
}

}  // namespace

struct Session::Model {
  ringtap::Label name;
  std::filesystem::path file;
  Ort::Session session;
  std::vector<Input> inputs{};
  std::vector<std::string> outputs{};
};

Session::Session(Config config) : config_{std::move(config)} {
  const bool has_cuda = std::ranges::count(Ort::GetAvailableProviders(), "CUDAExecutionProvider") != 0;
  require(
      config_.backend == "cpu" || (config_.backend == "cuda" && has_cuda),
      "--backend " + config_.backend + ": this ONNX Runtime has " + (has_cuda ? "cpu and cuda" : "only cpu"));
  require(is_gpu() || config_.device == 0, "--device: the backend cpu has only device 0");
  require(is_gpu() || !config_.half_precision,
          "--half-precision: the backend cpu computes in full precision");
  require(is_gpu() || config_.output_device == "cpu", "--output-device gpu: the backend cpu has no GPU");

  options_.SetIntraOpNumThreads(config_.threads);
  if (!config_.optimise_attention)
    options_.AddConfigEntry("optimization.disable_specified_optimizers", "AttentionFusion");
  if (is_gpu()) {
    OrtCUDAProviderOptions cuda;
    cuda.device_id = config_.device;
    options_.AppendExecutionProvider_CUDA(cuda);
  }
}

Json Session::run(const std::string& name, const Json& inputs, const std::string& request_id) {
  const std::shared_ptr<Model> model = get(name);
  const std::vector<Ort::Value> tensors = to_tensors(inputs, model->inputs);
  const ringtap::Int tokens = count_tokens(tensors, model->inputs);

  inference::Span request{{.model = model->name, .request_id = request_id}};
  request->tokens = tokens;
  std::vector<Ort::Value> results;
  try {
    results = execute(*model, tensors);
  } catch (const Ort::Exception& error) {
    request.fail(error.what());
    throw Refusal{Refusal::unprocessable, error.what()};
  }
  request.stop();

  Json outputs;
  for (std::size_t i = 0; i != results.size(); ++i) outputs[model->outputs[i]] = to_json(results[i]);
  return outputs;
}

std::vector<Ort::Value> Session::execute(Model& model, const std::vector<Ort::Value>& inputs) const {
  const Clock::time_point start = Clock::now();
  const Ort::MemoryInfo destination =
      config_.output_device == "cpu"
          ? Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault)
          : Ort::MemoryInfo{"Cuda", OrtArenaAllocator, config_.device, OrtMemTypeDefault};
  Ort::IoBinding binding{model.session};
  for (std::size_t i = 0; i != inputs.size(); ++i) binding.BindInput(model.inputs[i].name.c_str(), inputs[i]);
  for (const std::string& output : model.outputs) binding.BindOutput(output.c_str(), destination);
  model.session.Run(Ort::RunOptions{}, binding);
  std::this_thread::sleep_for((Clock::now() - start) * (slowdown_ - 1));
  return binding.GetOutputValues();
}

// A model that is evicted lives on until its last run has ended.
std::shared_ptr<Session::Model> Session::get(const std::string& name) {
  const std::filesystem::path file = find_model(config_.folders, name, config_.half_precision);
  if (auto model = find_cached(file)) return model;
  const std::lock_guard one_load{loading_};
  if (auto model = find_cached(file)) return model;
  std::shared_ptr<Model> model = load(name, file);

  const std::lock_guard lock{cache_mutex_};
  cache_.push_front(model);
  if (cache_.size() > (config_.caches_models ? config_.cache_size : 0)) {
    RINGTAP_EMIT(inference::ModelEvict{cache_.back()->name});
    cache_.pop_back();
  }
  return model;
}

std::shared_ptr<Session::Model> Session::find_cached(const std::filesystem::path& file) {
  const std::lock_guard lock{cache_mutex_};
  const auto found = std::ranges::find(cache_, file, &Model::file);
  if (found == cache_.end()) return nullptr;
  cache_.splice(cache_.begin(), cache_, found);
  RINGTAP_EMIT(inference::ModelHit{cache_.front()->name});
  return cache_.front();
}

std::shared_ptr<Session::Model> Session::load(const std::string& name,
                                              const std::filesystem::path& file) try {
  const Clock::time_point start = Clock::now();
  Ort::Session session{runtime_, file.c_str(), options_};
  // Only now, and in one spelling: a name is interned for good, and clients can make up any number.
  const ringtap::Label label{std::filesystem::path{name}.lexically_normal().native()};
  auto model = std::make_shared<Model>(Model{label, file, std::move(session)});
  for (std::string& input : model->session.GetInputNames()) {
    const Ort::TypeInfo type = model->session.GetInputTypeInfo(model->inputs.size());
    model->inputs.push_back({std::move(input), type.GetONNXType() == ONNX_TYPE_TENSOR
                                                   ? type.GetTensorTypeAndShapeInfo().GetElementType()
                                                   : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED});
  }
  model->outputs = model->session.GetOutputNames();
  RINGTAP_EMIT(inference::ModelLoad{label, Clock::now() - start, ringtap::Label{"onnxruntime"},
                                    ringtap::Label{config_.backend + ':' + std::to_string(config_.device)},
                                    ringtap::Label{config_.half_precision ? "fp16" : "fp32"}});
  return model;
} catch (const Ort::Exception&) {  // its message has the server's paths in it
  throw Refusal{Refusal::unprocessable, "the file is no model that this ONNX Runtime can load"};
}

void Session::clear_cache() {
  const std::scoped_lock locks{loading_, cache_mutex_};
  cache_.clear();
  RINGTAP_EMIT(inference::CacheClear{});
}

}  // namespace server
