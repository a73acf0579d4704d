// Fuzzes the readers of users' files, and the analysis behind them. An input is a file.
#include "fuzz/replay.hpp"
#include "import/input.hpp"
#include "opmodel/rows.hpp"

namespace {

void read_as_operators(const std::filesystem::path& path) try {
  using namespace ringtap;
  std::vector<std::string> notes;
  const auto workload = opmodel::read_workload(path, notes);
  const op::Table table{opmodel::read_measurements(path)};
  for (const opmodel::WorkloadRow& row : workload) table.look_up(row.call);
} catch (const ringtap::importing::InputError&) {
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace ringtap;
  fuzz::write_file(fuzz::folder() / "input", {reinterpret_cast<const char*>(data), size});
  read_as_operators(fuzz::folder() / "input");
  const Snapshot snapshot = job::analyze_table(fuzz::folder() / "input");
  std::ostringstream out;
  out << to_json(snapshot) << to_string(snapshot);
  return 0;
} catch (const ringtap::importing::InputError&) {
  return 0;
}
