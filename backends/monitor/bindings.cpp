#include "monitor/bindings.hpp"

#include <sstream>

#include "import/times.hpp"
#include "job/operators.hpp"
#include "job/paths.hpp"
#include "recording/recovery.hpp"
#include "render/reports.hpp"

namespace ringtap {

std::string detail::to_whole_json(const Snapshot& snapshot) {
  std::ostringstream out;
  render::write_json(snapshot, render::JsonParts::whole, out);
  return std::move(out).str();
}

Time detail::time_from(std::string_view text) { return importing::parse_time(text); }

std::vector<std::string> detail::recover(const std::string& directory, const std::string& shm_directory) {
  return job::naming(directory, [&] { return recording::recover(directory, shm_directory).failures; });
}

std::vector<std::string> detail::write_profile(const std::string& directory, const std::string& table) {
  std::vector<std::string> notes;
  const std::string csv = job::profile(directory, notes).to_csv();
  job::write_file(table, {}, [&](std::ostream& out) { out << csv; });
  return notes;
}

std::string detail::predict(const std::string& workload, const std::string& device, const std::string& table,
                            std::optional<char> decimal_mark) {
  std::ostringstream out;
  render::write_json(job::predict(workload, op::Device::named(device), table, decimal_mark), true, out);
  return std::move(out).str();
}

}  // namespace ringtap
