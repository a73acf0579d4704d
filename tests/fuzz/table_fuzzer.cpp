// Fuzzes the readers of users' files, and the analysis behind them. An input is a file.
#include "fuzz/replay.hpp"
#include "table/input_error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace ringtap;
  fuzz::write_file(fuzz::folder() / "input", {reinterpret_cast<const char*>(data), size});
  const cli::Analysis analysis = cli::analyze_table(fuzz::folder() / "input", {});
  std::ostringstream out;
  cli::write_json(analysis, out);
  out << to_string(analysis.snapshot);
  return 0;
} catch (const ringtap::table::InputError&) {
  return 0;
}
