#include "model_files.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "refusal.hpp"

namespace server {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_name = 256;

// After all links have been followed.
fs::path file_within(const fs::path& folder, const fs::path& relative) {
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  fs::path file = error ? fs::path{} : fs::canonical(root / relative, error);
  if (error || !fs::is_regular_file(file, error)) throw Refusal{Refusal::not_found, "there is no such model"};
  if (*file.lexically_relative(root).begin() == "..")
    throw Refusal{Refusal::forbidden, "the model is outside the model folder"};
  return file;
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): before any thread
fs::path default_hub_cache() {
  if (const char* cache = std::getenv("HF_HUB_CACHE")) return cache;
  if (const char* home = std::getenv("HF_HOME")) return fs::path{home} / "hub";
  if (const char* caches = std::getenv("XDG_CACHE_HOME")) return fs::path{caches} / "huggingface/hub";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path{home} / ".cache/huggingface/hub" : fs::path{};
}
// NOLINTEND(concurrency-mt-unsafe)

fs::path find_model(const ModelFolders& folders, const std::string& name, bool half_precision) {
  if (name.empty() || name.size() > longest_name || name.find('\0') != std::string::npos)
    throw Refusal{Refusal::bad_request, "a model's name has 1 to 256 characters"};
  // Before the disk is asked, so that the answer tells nothing of what is elsewhere on it.
  const fs::path path = name;
  if (path.is_absolute() || std::ranges::count(path, "..") != 0)
    throw Refusal{Refusal::forbidden, "the model is outside the model folder"};
  if (path.extension() == ".onnx") return file_within(folders.models, path);

  if (std::ranges::count(name, '/') != 1)
    throw Refusal{Refusal::not_found, "name a .onnx file in the model folder, or an owner/model of the hub"};
  const fs::path repository = "models--" + path.parent_path().string() + "--" + path.filename().string();
  std::string revision;
  std::ifstream{file_within(folders.hub, repository / "refs/main")} >> revision;
  return file_within(folders.hub, repository / "snapshots" / revision / "onnx" /
                                      (half_precision ? "model_fp16.onnx" : "model.onnx"));
}

}  // namespace server
