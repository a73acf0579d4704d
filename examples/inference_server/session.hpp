// A session of ONNX Runtime: its configuration, its cache of models, and runs. It counts nothing itself. It
// emits events, and all statistics are ringtap's.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include <ringtap/emit.hpp>

#include "model_files.hpp"
#include "tensors.hpp"

namespace server {

struct Config {
  std::string backend = "cpu";  // or "cuda"
  int device = 0;
  bool half_precision = false;
  bool optimise_attention = true;     // where the runtime can
  std::string output_device = "cpu";  // or "gpu"
  bool caches_models = true;
  std::size_t cache_size = 10;
  int threads = 1;  // for each run
  ModelFolders folders{{}, default_hub_cache()};
};

// For any number of threads.
class Session {
 public:
  // Throws std::invalid_argument, which names the setting that this runtime cannot meet.
  explicit Session(Config config);

  const Config& config() const noexcept { return config_; }
  bool is_gpu() const noexcept { return config_.backend != "cpu"; }

  // `inputs` is an object of named tensors, or the model's first input alone. Returns the outputs by name,
  // and throws Refusal.
  Json run(const std::string& name, const Json& inputs, const std::string& request_id);

  void clear_cache();

  // Every run from now on takes this many times as long: a fault, to try the alarm with.
  void slow_down(double factor) noexcept { slowdown_ = factor; }

 private:
  struct Model;

  std::shared_ptr<Model> get(const std::string& name);
  std::shared_ptr<Model> find_cached(const std::filesystem::path& file);
  std::shared_ptr<Model> load(const std::string& name, const std::filesystem::path& file);
  std::vector<Ort::Value> execute(Model& model, const std::vector<Ort::Value>& inputs) const;

  const Config config_;
  Ort::Env runtime_{ORT_LOGGING_LEVEL_FATAL, "inference_server"};  // its errors go to the client
  Ort::SessionOptions options_;
  std::atomic<double> slowdown_{1};

  std::mutex loading_;  // one load at a time, while the cached models go on serving
  std::mutex cache_mutex_;
  std::list<std::shared_ptr<Model>> cache_;  // the last used first
};

}  // namespace server
