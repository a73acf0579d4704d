#include "cli/json_report.hpp"

#include "export/snapshot_json.hpp"

namespace ringtap::cli {
namespace {

using exporters::Json;

Json json_of(const Process& process) {
  const recording::StreamAccount& account = process.account;
  Json lost;
  for (std::size_t loss = 0; loss != account.lost.size(); ++loss)
    lost[recording::loss_names[loss]] = account.lost[loss];
  return {{"properties", process.properties},
          {"ending", recording::ending_names[static_cast<std::size_t>(account.ending)]},
          {"read", account.read},
          {"lost", lost}};
}

}  // namespace

void write_json(const Analysis& analysis, std::ostream& out, bool with_text) {
  Json further{{"processes", Json::array()}, {"notes", analysis.notes}};
  for (const Process& process : analysis.processes) further["processes"].push_back(json_of(process));
  if (with_text) further["text"] = to_string(analysis.snapshot);
  exporters::write_json(analysis.snapshot, further, out);
}

}  // namespace ringtap::cli
