// What is particular to known tools' tables: Weights & Biases, MLflow, k6, nvidia-smi, logs of requests.
#include "import/layout.hpp"

#include <algorithm>
#include <set>

#include "analysis/roles.hpp"
#include "core/text.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {
namespace {

using Names = std::initializer_list<std::string_view>;

class Recogniser {
 public:
  Recogniser(Columns& columns, std::span<const Row> rows)
      : columns_{columns}, all_{columns.all}, rows_{rows} {}

  // Weights & Biases gives each run three columns, which differ only where runs are grouped.
  void leave_out_bounds() {
    std::set<std::string_view> names;
    for (const Column& column : all_) names.insert(column.name);
    const auto is_bound = [&](std::string_view name) {
      return (name.ends_with("__MIN") || name.ends_with("__MAX")) &&
             names.contains(name.substr(0, name.rfind("__")));
    };
    const auto count = std::ranges::count_if(all_, is_bound, &Column::name);
    for (Column& column : all_) {
      if (is_bound(column.name)) column.role = ColumnRole::unused;
    }
    if (count != 0) {
      columns_.notes.push_back(
          "the " + std::to_string(count) +
          " columns that end in __MIN or __MAX are left out: they are the bounds of the columns before them");
    }
  }

  // MLflow, tbparse and k6 write one row for each sample, with its name in a cell.
  void find_metric_names() {
    const auto metric = find({"tag", "key", "metric", "metric_name", "variable", "name"}, ColumnRole::unused);
    const auto value = find({"value", "metric_value", "data.value"}, ColumnRole::series);
    if (!metric || !value || !repeats(rows_, *metric)) return;
    all_[*metric].role = ColumnRole::metric;
    all_[*value].is_value = true;
    columns_.notes.push_back("column " + core::quote(all_[*metric].name) +
                             " names the series of each row's value");
    for (Column& column : all_) {
      if (column.role == ColumnRole::series && names_an_id(column.name))
        column = {column.name, ColumnRole::unused, "it is a tag"};
    }
  }

  // `nvidia-smi --format=csv`, and `nvidia-smi dmon`.
  void find_gpus() {
    const bool is_query =
        find({"utilization.gpu", "memory.used", "temperature.gpu", "power.draw"}, ColumnRole::series)
            .has_value();
    const bool is_dmon = find({"pwr", "sm", "mclk", "fb", "rxpci"}, ColumnRole::series).has_value();
    if (!is_query && !is_dmon) return;
    auto gpu = find({is_query ? "index" : "gpu"}, ColumnRole::series);
    if (!gpu) gpu = find({"uuid", "gpu_uuid", "pci.bus_id", "gpu_bus_id"}, ColumnRole::unused);
    if (!gpu) return;
    std::set<std::string_view> gpus;
    for (const Row& row : rows_) {
      if (!row.is_comment && *gpu < row.cells.size() && row.cells[*gpu] != all_[*gpu].name)
        gpus.insert(row.cells[*gpu]);
    }
    if (gpus.size() > 1) return make_label(columns_, *gpu);
    all_[*gpu] = {all_[*gpu].name, ColumnRole::unused, "it is the same GPU in every row"};
  }

  void derive_ratios() {
    const auto derive = [&](const char* name, Names dividend, Names divisor) {
      const auto top = find(dividend, ColumnRole::series);
      const auto bottom = find(divisor, ColumnRole::series);
      if (!top || (!bottom && divisor.size() != 0) || find({name}, ColumnRole::series)) return;
      // One of the two is watched. For memory it is the ratio, which knows its limit.
      const bool is_memory = analysis::guess_role(analysis::SeriesName{name}).role == SeriesRole::memory;
      columns_.quotients.push_back({name, *top, bottom, is_memory ? Preset::general : Preset::none});
      if (is_memory) all_[*top].preset = Preset::none;
    };
    derive("gpu_utilization", {"utilization.gpu"}, {});
    derive("bandwidth_utilization", {"utilization.memory"}, {});
    derive("memory_usage", {"memory.used"}, {"memory.total"});
    derive("power_consumption", {"power.draw", "power.draw.average", "power.draw.instant"},
           {"power.limit", "enforced.power.limit"});
  }

  // Requests differ in size, and a change in their mix is no slowdown. In a log of steps, tokens are a total.
  void derive_time_per_token() {
    const auto tokens = find(
        {"output_tokens", "completion_tokens", "generated_tokens", "generatedtokens", "tokens", "num_tokens"},
        ColumnRole::series);
    if (!tokens || std::ranges::count(all_, ColumnRole::step, &Column::role) != 0) return;
    for (std::size_t i = 0; i != all_.size(); ++i) {
      const analysis::SeriesName name{all_[i].name};
      const bool is_whole_request =
          (name.has("latency") || name.has("duration")) && !name.has("token") && !name.has("queue");
      if (all_[i].role != ColumnRole::series || !is_whole_request) continue;
      columns_.quotients.push_back({all_[i].name + "_per_token", i, tokens, Preset::latency});
      all_[i].preset = Preset::none;
      return;
    }
  }

 private:
  std::optional<std::size_t> find(Names names, ColumnRole role) const {
    return find_column(columns_, names, role);
  }

  Columns& columns_;
  std::vector<Column>& all_;
  std::span<const Row> rows_;
};

}  // namespace

void recognise_exports(Columns& columns, std::span<const Row> rows) {
  Recogniser recogniser{columns, rows};
  recogniser.leave_out_bounds();
  recogniser.find_metric_names();
  recogniser.find_gpus();
  recogniser.derive_ratios();
  recogniser.derive_time_per_token();
}

}  // namespace ringtap::importing
