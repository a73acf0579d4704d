// What is particular to the files of known tools: Weights & Biases, MLflow, nvidia-smi, logs of requests.
#include "import/layout.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/roles.hpp"
#include "core/text.hpp"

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

  // MLflow and tbparse write one row for each sample, with its name in a cell.
  void find_metric_names() {
    const auto metric = find({"tag", "key", "metric", "metric_name", "variable", "name"}, ColumnRole::unused);
    if (!metric || !find({"value"}, ColumnRole::series) || !repeats(*metric)) return;
    all_[*metric].role = ColumnRole::metric;
    columns_.notes.push_back("column " + core::quote(all_[*metric].name) +
                             " names the series of each row's value");
  }

  void find_labels() {
    const bool is_nvidia_smi =
        find({"utilization.gpu", "memory.used", "temperature.gpu", "power.draw"}, ColumnRole::series)
            .has_value();
    const auto gpu = is_nvidia_smi ? find({"index"}, ColumnRole::series) : std::nullopt;
    if (gpu && count_values(*gpu).size() > 1) make_label(*gpu);
    if (gpu && count_values(*gpu).size() <= 1)
      all_[*gpu] = {all_[*gpu].name, ColumnRole::unused, "it is the same GPU in every row"};
    if (is_nvidia_smi && !gpu)
      split_by(find({"uuid", "gpu_uuid", "pci.bus_id", "gpu_bus_id"}, ColumnRole::unused));
    split_by(find({"run", "run_name", "run_id", "run_uuid", "experiment"}, ColumnRole::unused));
    split_by(find({"split", "phase", "stage", "mode"}, ColumnRole::unused));
    find_interleaved();
  }

  // Rows that share their steps are several runs, if some column tells them apart.
  void find_interleaved() {
    const auto step =
        static_cast<std::size_t>(std::ranges::find(all_, ColumnRole::step, &Column::role) - all_.begin());
    if (step == all_.size() || !repeats(step) ||
        std::ranges::count(all_, ColumnRole::label, &Column::role) != 0)
      return;
    if (const auto numbered =
            find({"rank", "global_rank", "local_rank", "gpu", "gpu_id", "seed", "fold", "trial", "worker"},
                 ColumnRole::series))
      return split_by(numbered);
    for (std::size_t i = 0; i != all_.size(); ++i) {
      if (all_[i].role != ColumnRole::unused || !has_groups(i)) continue;
      std::set<std::pair<std::string_view, std::string_view>> seen;
      const auto is_new = [&](const Row& row) {
        return row.cells.size() <= std::max(i, step) || seen.emplace(row.cells[i], row.cells[step]).second;
      };
      if (std::ranges::all_of(rows_, is_new)) return make_label(i);
    }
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
  // The first of these names, in any case, and less a unit in brackets.
  std::optional<std::size_t> find(Names names, ColumnRole role) const {
    for (const std::string_view name : names) {
      const auto found = std::ranges::find_if(all_, [&](const Column& column) {
        return column.role == role && core::lower_case(column.name.substr(0, column.name.find(" ["))) == name;
      });
      if (found != all_.end()) return static_cast<std::size_t>(found - all_.begin());
    }
    return std::nullopt;
  }

  // How many rows have each text.
  std::map<std::string_view, std::size_t> count_values(std::size_t column) const {
    std::map<std::string_view, std::size_t> counts;
    for (const Row& row : rows_) {
      if (!row.is_comment && column < row.cells.size() && !row.cells[column].empty() &&
          row.cells[column] != all_[column].name)
        ++counts[row.cells[column]];
    }
    return counts;
  }

  bool repeats(std::size_t column) const { return 2 * count_values(column).size() <= rows_.size() + 1; }

  // One stray spelling makes no second run.
  bool has_groups(std::size_t column) const {
    const auto counts = count_values(column);
    const auto groups = std::ranges::count_if(counts, [](const auto& each) { return each.second > 1; });
    return groups > 1 && repeats(column);
  }

  void split_by(std::optional<std::size_t> column) {
    if (column && has_groups(*column)) make_label(*column);
  }

  void make_label(std::size_t column) {
    all_[column].role = ColumnRole::label;
    columns_.notes.push_back("column " + core::quote(all_[column].name) +
                             " is a label: each of its values has series of its own");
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
  recogniser.find_labels();
  recogniser.derive_ratios();
  recogniser.derive_time_per_token();
}

}  // namespace ringtap::importing
