#include "import/mlflow.hpp"

#include <algorithm>
#include <fstream>

#include "core/text.hpp"
#include "import/numbers.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {
namespace {

constexpr std::string_view metrics_folder = "/metrics/";

bool is_mlflow_row(const std::vector<std::string>& cells) {
  constexpr std::size_t millisecond_digits = 13;
  return (cells.size() == 3 || cells.size() == 5) &&
         cells[0].size() == millisecond_digits &&  // or with a dataset
         std::ranges::all_of(cells[0], is_digit) && is_number(cells[1]) &&
         std::ranges::all_of(cells[2], is_digit);
}

bool begins_as_mlflow(const std::filesystem::path& file) {
  std::string start(256, '\0');
  std::ifstream{file}.read(start.data(), std::ssize(start));
  return is_mlflow_row(core::split_list(start.substr(0, start.find_first_of("\r\n")), ' '));
}

}  // namespace

bool has_mlflow_rows(std::span<const Row> rows) {
  if (rows.size() > 1) rows = rows.first(rows.size() - 1);  // the last may be half written
  return std::ranges::all_of(rows, is_mlflow_row, &Row::cells);
}

std::string mlflow_metric_name(const std::filesystem::path& file) {
  if (file == "-") return "value";
  const std::string path = std::filesystem::absolute(file).lexically_normal();
  // Keys such as "metrics/mAP" make a folder of that name within the run's.
  std::size_t folder = path.rfind(metrics_folder);
  if (folder == std::string::npos) return file.filename();
  if (std::string_view{path}.substr(0, folder + 1).ends_with(metrics_folder))
    folder -= metrics_folder.size() - 1;
  return path.substr(folder + metrics_folder.size());
}

std::map<std::string, std::vector<std::filesystem::path>> find_mlflow_files(
    const std::filesystem::path& directory) {
  namespace fs = std::filesystem;
  const fs::path root = fs::absolute(directory).lexically_normal();
  std::map<std::string, std::vector<fs::path>> runs;
  for (const auto& entry :
       fs::recursive_directory_iterator{directory, fs::directory_options::skip_permission_denied}) {
    const std::string path = fs::absolute(entry.path()).lexically_normal();
    if (path.find(metrics_folder) == std::string::npos || !entry.is_regular_file() || !begins_as_mlflow(path))
      continue;
    const fs::path run =
        path.substr(0, path.size() - mlflow_metric_name(path).size() - metrics_folder.size());
    runs[run.lexically_relative(root)].push_back(entry.path());
  }
  for (auto& [run, files] : runs) {
    std::ranges::sort(files);
    std::stable_partition(  // NOLINT(modernize-use-ranges): Clang 14 cannot make the subrange that it returns
        files.begin(), files.end(),
        [](const fs::path& file) { return must_be_finite(mlflow_metric_name(file)); });
  }
  return runs;
}

}  // namespace ringtap::importing
