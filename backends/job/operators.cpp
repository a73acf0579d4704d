#include "job/operators.hpp"

#include <unordered_map>

#include "import/omissions.hpp"
#include "job/analysis.hpp"
#include "job/paths.hpp"
#include "opmodel/call.hpp"

namespace ringtap::job {
namespace {

// Calls visit(summary, call) for each. What that throws as std::invalid_argument is noted.
template <class Visit>
void for_each_operator(const recording::StoredRun& run, std::vector<std::string>& notes, Visit visit) {
  Snapshot snapshot = analyze_recording(run, {}, nullptr);
  if (snapshot.operators.empty())
    throw std::runtime_error{"it has no op.invoke event; in PyTorch, ringtap.torch.operators() emits them"};
  notes = std::move(snapshot.notes);
  importing::Omissions omissions;
  for (const OperatorSummary& each : snapshot.operators) try {
      if (each.op == core::other_name)
        throw std::invalid_argument{"the run had more shapes than Options::max_series"};
      visit(each, op::Call{each.op, each.dtype, each.shapes});
    } catch (const std::invalid_argument& error) {
      omissions.add(error.what(), each.calls);
    }
  omissions.note("call is left out", "calls are left out", notes);
}

std::vector<opmodel::WorkloadRow> workload_of(const recording::StoredRun& run,
                                              std::vector<std::string>& notes) {
  std::vector<opmodel::WorkloadRow> rows;
  std::unordered_map<std::string, std::size_t> places;
  for_each_operator(run, notes, [&](const OperatorSummary& summary, const op::Call& call) {
    const auto [place, is_new] = places.emplace(opmodel::Facts::of(call).key, rows.size());
    if (is_new) rows.push_back({call, 0});
    rows[place->second].count += summary.calls;
  });
  if (rows.empty()) throw std::runtime_error{notes.back()};
  if (run.streams.size() > 1)
    notes.push_back("the calls of its " + core::format_count(run.streams.size()) + " processes are added up");
  return rows;
}

}  // namespace

op::Table profile(const std::string& directory, std::vector<std::string>& notes) {
  std::vector<OperatorSummary> timed;
  const auto add = [&](const OperatorSummary& summary, const op::Call& call) {
    if (summary.latency.count == 0 || summary.latency.p50 == 0) {
      if (call.bytes() == 0) return;  // a view needs no measurement
      throw std::invalid_argument{opmodel::describe(call) + " has no duration"};
    }
    opmodel::check({call, summary.latency.p50});
    timed.push_back(summary);
  };
  naming(directory, [&] {
    for_each_operator(require_recording(directory), notes, add);
    if (timed.empty())
      throw std::runtime_error{"none of its operators can go into a table" +
                               (notes.empty() ? "" : "; " + notes.back())};
  });
  return op::Table::of(timed);
}

opmodel::Forecast predict(const std::string& workload, const op::Device& device, const std::string& table,
                          std::optional<char> decimal_mark) {
  const domains::OperatorSource source = read_operator_table(table, decimal_mark);
  return naming(workload, [&] {
    std::vector<std::string> notes;
    const auto run =
        std::filesystem::is_directory(workload) ? require_recording(workload) : find_recording(workload);
    const auto rows = run ? workload_of(*run, notes) : opmodel::read_workload(workload, notes);
    return opmodel::predict(rows, source, device, std::move(notes));
  });
}

}  // namespace ringtap::job
