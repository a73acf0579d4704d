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

ringtap::Snapshot analyze_lines(ringtap::job::UserFile file) try {
  using namespace ringtap;
  std::ostringstream out;
  const auto printer = render::make_printer(render::Format::text, out);
  for (const auto events = job::line_events(job::UserFile{file.path}); const auto event = events->next();)
    printer->print(*event);
  return job::analyze_lines(std::move(file), {}, domains::OperatorSource{});  // and no table that it names
} catch (const std::invalid_argument&) {  // a process's options that are out of range
  return {};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace ringtap;
  fuzz::write_file(fuzz::folder() / "input", {reinterpret_cast<const char*>(data), size});
  read_as_operators(fuzz::folder() / "input");
  job::UserFile file{fuzz::folder() / "input"};
  const Snapshot snapshot =
      file.has_event_lines() ? ::analyze_lines(std::move(file)) : job::analyze_table(std::move(file));
  std::ostringstream out;
  out << to_json(snapshot) << to_string(snapshot);
  return 0;
} catch (const ringtap::importing::InputError&) {
  return 0;
}
