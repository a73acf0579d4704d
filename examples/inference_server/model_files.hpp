// From the name that a request gives to a model's file, which is always in one of two folders.
#pragma once

#include <filesystem>

namespace server {

struct ModelFolders {
  std::filesystem::path models;  // empty: none
  std::filesystem::path hub;     // Hugging Face's cache; likewise
};

// Where Hugging Face's own tools keep their cache, by their environment variables.
std::filesystem::path default_hub_cache();

// `name` is a path within the models' folder, ending in .onnx; or "owner/model", which has been downloaded to
// the hub's cache. Throws Refusal.
std::filesystem::path find_model(const ModelFolders& folders, const std::string& name, bool half_precision);

}  // namespace server
