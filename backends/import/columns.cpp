// What each column of a table is, from its name and its first rows.
#include "import/layout.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/series_names.hpp"
#include "core/text.hpp"
#include "import/numbers.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {
namespace {

using Rows = std::span<const Row>;

void name_columns(Columns& found, const std::vector<std::string>& header, std::size_t count) {
  constexpr std::size_t longest = detail::max_name_bytes - 16;  // with room for " (4096)"
  std::set<std::string> taken;
  for (std::size_t i = 0; i != count; ++i) {
    const bool is_named = i < header.size() && !header[i].empty();
    const std::string wanted =
        is_named ? core::shorten(header[i], longest) : "column_" + std::to_string(i + 1);
    std::string name = wanted;
    for (std::size_t suffix = i + 1; !taken.insert(name).second; ++suffix)
      name = wanted + " (" + std::to_string(suffix) + ')';
    if (name != wanted)
      found.notes.push_back("two columns are called " + core::quote(wanted) + "; the later one is " +
                            core::quote(name) + " here");
    found.all.push_back({std::move(name)});
  }
}

// Returns whether most of the column is dates. If so, learns their order.
bool learn_dates(Rows rows, std::size_t column, DateOrder& order) {
  int balance = 0;
  DateOrder shown = DateOrder::unknown;
  for (const Row& row : rows) {
    if (row.is_comment || column >= row.cells.size() || is_missing(row.cells[column])) continue;
    const auto date = parse_date(row.cells[column], shown);
    if (date && shown == DateOrder::unknown) shown = date->shows;
    constexpr int give_up_at = -10;
    if ((balance += date ? 1 : -1) == give_up_at) break;
  }
  if (balance > 0) order = shown;
  return balance > 0;
}

// pandas writes its index as a first column with no heading.
bool has_row_numbers(const std::vector<std::string>& header, Rows rows) {
  if (header.size() < 2 || !(header[0].empty() || header[0] == "Unnamed: 0")) return false;
  const double first = parse_number(rows.front().cells[0], '.').value_or(-1);
  double expected = first;
  return (first == 0 || first == 1) && std::ranges::all_of(rows, [&](const Row& row) {
           return parse_number(row.cells[0], '.') == expected++;
         });
}

std::vector<double> numbers_in(Rows rows, std::size_t column, const Columns& found) {
  std::vector<double> numbers;
  for (const Row& row : rows) {
    if (row.is_comment || column >= row.cells.size()) continue;
    if (const auto number = parse_quantity(row.cells[column], found.decimal_mark))
      numbers.push_back(number->value);
  }
  return numbers;
}

// The share of the changes from one number to the next that are falls.
double share_of_falls(const std::vector<double>& numbers) {
  double falls = 0;
  double changes = 0;
  for (std::size_t i = 1; i < numbers.size(); ++i) {
    falls += numbers[i] < numbers[i - 1] ? 1 : 0;
    changes += numbers[i] != numbers[i - 1] ? 1 : 0;
  }
  return falls / std::max(changes, 1.0);
}

// For a column of numbers that is named like a time.
void consider_as_time(Columns& found, Column& column, const std::vector<double>& numbers) {
  constexpr double least_unix_time = 1e8;  // 1973
  constexpr double up_and_down = 0.25;     // a clock falls only at a restart, or always
  const std::string name = core::lower_case(column.name);
  if (name == "timestamp" || name.starts_with("date")) {
    found.has_serial_dates = !numbers.empty() && std::ranges::all_of(numbers, [](double days) {
      return time_from_serial_date(days).has_value();
    });
    if (found.has_serial_dates)
      found.notes.push_back("column " + core::quote(column.name) +
                            " is read as a spreadsheet's dates, in days");
  } else if (const double falls = share_of_falls(numbers);
             falls > up_and_down && falls < 1 - up_and_down && numbers[0] < least_unix_time) {
    found.notes.push_back("column " + core::quote(column.name) +
                          " goes up and down, so it is a series and not the time");
    return;
  }
  column.role = ColumnRole::time;
}

void assign_roles(Columns& found, const std::vector<std::string>& header, Rows rows,
                  const std::vector<int>& balance) {
  std::vector<Column>& columns = found.all;
  for (std::size_t i = 0; i != balance.size(); ++i) {
    if (balance[i] < 0)
      columns[i] = {columns[i].name, ColumnRole::unused, "it holds text or lists, not numbers"};
  }
  const auto first_named = [&](const auto& names) {
    for (const std::string_view name : names) {
      const auto named = std::ranges::find_if(columns, [&](const Column& column) {
        return column.role == ColumnRole::series && core::lower_case(column.name) == name;
      });
      if (named != columns.end()) return named;
    }
    return columns.end();
  };
  if (const auto step = first_named(step_names); step != columns.end()) {
    step->role = ColumnRole::step;
    if (share_of_falls(numbers_in(rows, static_cast<std::size_t>(step - columns.begin()), found)) == 1) {
      found.notes.emplace_back(
          "the steps go down, and rows are taken in the file's order: sort it, oldest first");
    }
  }
  if (has_row_numbers(header, rows))
    columns[0] = {columns[0].name, ColumnRole::unused, "it only numbers the rows"};
  for (std::size_t i = 0; i != columns.size(); ++i) {
    if (columns[i].role == ColumnRole::unused && learn_dates(rows, i, found.date_order)) {
      columns[i].role = ColumnRole::time;
      return;
    }
  }
  if (const auto time = first_named(time_names); time != columns.end()) {
    consider_as_time(found, *time, numbers_in(rows, static_cast<std::size_t>(time - columns.begin()), found));
  }
}

// "train_time" and "_runtime" are named like durations, but if they only rise they are clocks.
void leave_clocks_unwatched(Columns& found, Rows rows) {
  for (std::size_t i = 0; i != found.all.size(); ++i) {
    const analysis::SeriesName name{found.all[i].name};
    if (!name.has("time") && !name.has("runtime") && !name.has("elapsed")) continue;
    const std::vector<double> numbers = numbers_in(rows, i, found);
    if (numbers.size() > 2 && std::ranges::adjacent_find(numbers, std::greater_equal{}) == numbers.end())
      found.all[i].preset = Preset::none;
  }
}

// With no other step, whole epochs are the steps, if each has only a few rows, as for "train" and "val".
void read_epochs(Columns& found, Rows rows) {
  constexpr std::size_t most_rows_of_an_epoch = 8;
  const auto epoch = std::ranges::find_if(
      found.all, [](const Column& column) { return analysis::SeriesName{column.name}.is("epoch"); });
  if (epoch == found.all.end() || epoch->role != ColumnRole::series) return;
  const std::vector<double> epochs =
      numbers_in(rows, static_cast<std::size_t>(epoch - found.all.begin()), found);
  found.is_per_epoch =
      epochs.size() > 2 && epochs.back() - epochs.front() >= 0.9 * static_cast<double>(epochs.size() - 1);
  const auto is_whole = [](double each) { return each == std::floor(each); };
  if (std::ranges::count(found.all, ColumnRole::step, &Column::role) != 0 ||
      !std::ranges::all_of(epochs, is_whole))
    return;
  const std::set<double> different{epochs.begin(), epochs.end()};
  if (different.size() < 2 || different.size() * most_rows_of_an_epoch < epochs.size()) return;
  epoch->role = ColumnRole::step;
  found.is_per_epoch = true;
}

// As `nvidia-smi dmon` and spreadsheets have it, beside a column of days.
void find_time_of_day(Columns& found, Rows rows) {
  const auto date = find_column(found, {"date", "day"}, ColumnRole::time);
  const auto time = find_column(found, {"time"}, ColumnRole::unused);
  if (!date || !time || found.has_serial_dates) return;
  const auto fits = [&](const Row& row) {
    return row.cells.size() > std::max(*date, *time) &&
           parse_date(row.cells[*date] + ' ' + row.cells[*time], found.date_order);
  };
  if (std::ranges::none_of(rows, fits)) return;
  found.time_of_day = time;
  found.all[*time].reason.clear();
}

}  // namespace

std::vector<int> numeric_balance(Rows rows) {
  std::vector<int> balance;
  for (const Row& row : rows) {
    if (row.is_comment) continue;
    balance.resize(std::max(balance.size(), row.cells.size()));
    for (std::size_t i = 0; i != row.cells.size(); ++i)
      balance[i] += is_number(row.cells[i]) ? 1 : is_missing(row.cells[i]) ? 0 : -1;
  }
  return balance;
}

std::optional<std::size_t> find_column(const Columns& columns, std::initializer_list<std::string_view> names,
                                       ColumnRole role) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find_if(columns.all, [&](const Column& column) {
      return column.role == role && core::lower_case(column.name.substr(0, column.name.find(" ["))) == name;
    });
    if (found != columns.all.end()) return static_cast<std::size_t>(found - columns.all.begin());
  }
  return std::nullopt;
}

Columns find_columns(const std::vector<std::string>& header, Rows rows, char decimal_mark) {
  Columns found;
  found.decimal_mark = decimal_mark;
  const std::vector<int> balance = numeric_balance(rows);
  name_columns(found, header, std::max(balance.size(), header.size()));
  assign_roles(found, header, rows, balance);
  leave_clocks_unwatched(found, rows);
  read_epochs(found, rows);
  find_time_of_day(found, rows);
  recognise_exports(found, rows);
  find_labels(found, rows);
  return found;
}

}  // namespace ringtap::importing
