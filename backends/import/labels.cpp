// Which columns of a table tell runs apart, so that each of their values has series of its own.
#include "import/layout.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "import/numbers.hpp"

namespace ringtap::importing {
namespace {

using ColumnNames = std::initializer_list<std::string_view>;

const ColumnNames run_headings{"run", "run_name", "run_id", "run_uuid", "experiment"};
const ColumnNames phase_headings{"split", "phase", "stage", "mode"};
const ColumnNames numbered_headings{"rank", "global_rank", "local_rank", "gpu",   "gpu_id",
                                    "seed", "fold",        "trial",      "worker"};

bool is_headed(const Column& column, ColumnNames names) {
  return std::ranges::count(names, core::lower_case(column.name)) != 0;
}

std::string_view cell_of(const Row& row, std::size_t column) noexcept {
  return column < row.cells.size() ? std::string_view{row.cells[column]} : std::string_view{};
}

class LabelFinder {
 public:
  LabelFinder(Columns& columns, std::span<const Row> rows) : columns_{columns}, all_{columns.all} {
    for (const Row& row : rows) {
      const auto is_heading = [&](std::size_t i) { return cell_of(row, i) == all_[i].name; };
      if (!row.is_comment && !is_heading(all_.size() - 1) && std::ranges::any_of(row.cells, is_number))
        rows_.push_back(&row);
    }
  }

  void find_named() {
    split_by(find_column(columns_, run_headings, ColumnRole::unused));
    split_by(find_column(columns_, phase_headings, ColumnRole::unused));
  }

  // Rows that share their steps, or else their times, are several runs, if some column tells them apart.
  void find_by_place() {
    const std::optional<std::size_t> step = with_role(ColumnRole::step);
    const std::optional<std::size_t> place = step ? step : with_role(ColumnRole::time);
    if (!place || with_role(ColumnRole::label) || (!step && with_role(ColumnRole::metric))) return;
    const bool are_places_shared = 2 * count_values(*place).size() <= rows_.size() + 1;
    const auto numbered = find_column(columns_, numbered_headings, ColumnRole::series);
    if (numbered && step && are_places_shared && has_groups(*numbered))
      return make_label(columns_, *numbered);
    for (std::size_t i = 0; i != all_.size(); ++i) {
      if ((all_[i].role == ColumnRole::unused || i == numbered) && i != columns_.time_of_day &&
          has_groups(i) && (are_places_shared || (step && changes_only_at_restarts(i, *step))) &&
          tells_apart(i, *place))
        return make_label(columns_, i);
    }
  }

  // A second run may begin after the first rows.
  void leave_open() {
    for (std::size_t i = 0; i != all_.size(); ++i) {
      Column& column = all_[i];
      if (column.role != ColumnRole::unused && column.role != ColumnRole::series) continue;
      if (!with_role(ColumnRole::step) && !is_headed(column, run_headings) &&
          !is_headed(column, phase_headings))
        continue;
      auto counts = count_values(i);
      counts.erase("");
      const bool is_text = column.role == ColumnRole::unused || is_headed(column, numbered_headings);
      if (counts.empty() || (counts.size() == 1 && is_text))
        column.sole_text = counts.empty() ? "" : counts.begin()->first;
    }
  }

 private:
  std::optional<std::size_t> with_role(ColumnRole role) const {
    const auto found = std::ranges::find(all_, role, &Column::role);
    return found != all_.end() ? std::optional{static_cast<std::size_t>(found - all_.begin())} : std::nullopt;
  }

  // How many rows have each text, or none.
  std::map<std::string_view, std::size_t> count_values(std::size_t column) const {
    std::map<std::string_view, std::size_t> counts;
    for (const Row* row : rows_) ++counts[cell_of(*row, column)];
    return counts;
  }

  // One stray spelling makes no second run.
  bool has_groups(std::size_t column) const {
    const auto counts = count_values(column);
    const auto groups = std::ranges::count_if(counts, [](const auto& each) { return each.second > 1; });
    return groups > 1 && 2 * counts.size() <= rows_.size() + 1;
  }

  bool tells_apart(std::size_t column, std::size_t place) const {
    std::set<std::pair<std::string_view, std::string_view>> seen;
    return std::ranges::all_of(rows_, [&](const Row* row) {
      return cell_of(*row, place).empty() || seen.emplace(cell_of(*row, column), cell_of(*row, place)).second;
    });
  }

  // As where one run is appended to another.
  bool changes_only_at_restarts(std::size_t column, std::size_t step) const {
    const auto step_of = [&](const Row* row) {
      return parse_number(cell_of(*row, step), columns_.decimal_mark);
    };
    const auto changes_midway = [&](const Row* row, const Row* next) {
      return cell_of(*row, column) != cell_of(*next, column) && step_of(next) >= step_of(row);
    };
    return std::ranges::adjacent_find(rows_, changes_midway) == rows_.end();
  }

  void split_by(std::optional<std::size_t> column) {
    if (column && has_groups(*column)) make_label(columns_, *column);
  }

  Columns& columns_;
  std::vector<Column>& all_;
  std::vector<const Row*> rows_;  // of data
};

}  // namespace

bool repeats(std::span<const Row> rows, std::size_t column) {
  std::set<std::string_view> values;
  for (const Row& row : rows) values.insert(cell_of(row, column));
  return 2 * values.size() <= rows.size() + 1;
}

void make_label(Columns& columns, std::size_t column) {
  columns.all[column] = {columns.all[column].name, ColumnRole::label};
  columns.notes.push_back("column " + core::quote(columns.all[column].name) +
                          " is a label: each of its values has series of its own");
}

bool shows_label(const Column& column, std::string_view cell, bool has_step_advanced) {
  if (cell.empty() || cell == column.sole_text) return false;
  const bool is_named = is_headed(column, run_headings) || is_headed(column, phase_headings);
  if (has_step_advanced && !is_named) return false;
  return !is_missing(cell) && (is_named || is_headed(column, numbered_headings) || !is_number(cell));
}

void find_labels(Columns& columns, std::span<const Row> rows) {
  LabelFinder finder{columns, rows};
  finder.find_named();
  finder.find_by_place();
  finder.leave_open();
}

}  // namespace ringtap::importing
