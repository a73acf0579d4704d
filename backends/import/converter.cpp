#include "import/converter.hpp"

#include <cmath>

#include "analysis/roles.hpp"
#include "import/input.hpp"
#include "import/numbers.hpp"

namespace ringtap::importing {

Converter::Converter(Columns columns, SampleReceiver& receiver)
    : columns_{std::move(columns)}, receiver_{receiver}, quotient_states_(columns_.quotients.size()) {
  for (const Column& column : columns_.all) {
    if (analysis::SeriesName{column.name}.is("epoch")) epoch_column_ = states_.size();
    states_.push_back({std::string{unit_in_heading(column.name)}});
  }
}

void Converter::add_column(std::string_view name) {
  states_.push_back({std::string{unit_in_heading(name)}});
  columns_.all.push_back({core::shorten(name, detail::max_name_bytes)});
}

void Converter::add(const Row& row) {
  const std::optional<Place> place = place_of(row);
  if (!place) return;
  follow_epochs(row, place->step);
  for (std::size_t i = 0; i != states_.size(); ++i) {
    const Column& column = columns_.all[i];
    const bool has_cell = column.role == ColumnRole::series && i < row.cells.size() && !row.cells[i].empty();
    const std::optional<double> value = has_cell ? value_of(row, i) : std::nullopt;
    states_[i].value = value;
    if (value)
      receiver_.add_sample(series_of(row, *place, states_[i], column.name, column.preset), *value,
                           place->step, place->time, false);
  }
  for (std::size_t i = 0; i != quotient_states_.size(); ++i) add_quotient(row, *place, i);
}

void Converter::follow_epochs(const Row& row, std::optional<std::int64_t> step) {
  if (!step || epoch_column_ >= row.cells.size()) return;
  const std::optional<double> epoch = parse_number(row.cells[epoch_column_], columns_.decimal_mark);
  if (!epoch) return;
  if (*epoch > last_epoch_ && *step < last_step_) receiver_.restart_steps();
  last_epoch_ = *epoch;
  last_step_ = *step;
}

// Nothing for a row such as "Total" or "mean", whose numbers are no samples.
std::optional<Converter::Place> Converter::place_of(const Row& row) {
  Place place;
  for (std::size_t i = 0; i != row.cells.size(); ++i) {
    const ColumnRole role = columns_.all[i].role;
    const std::string& cell = row.cells[i];
    if ((role == ColumnRole::label || role == ColumnRole::metric) && !cell.empty())
      place.split.append(std::to_string(i))
          .append(1, '\0')
          .append(core::shorten(cell, detail::max_name_bytes))
          .append(1, '\0');
    if ((role != ColumnRole::step && role != ColumnRole::time) || is_missing(cell)) continue;
    std::optional<std::int64_t>& number = role == ColumnRole::step ? place.step : place.time;
    number = role == ColumnRole::step ? step_of(cell) : time_of(cell);
    if (number) continue;
    if (cell.find_first_of("0123456789") == std::string::npos && !is_number(cell)) {
      worded_rows_.add(row.line, cell);
      return std::nullopt;
    }
    states_[i].unread.add(row.line, cell);
  }
  return place;
}

std::optional<std::int64_t> Converter::step_of(std::string_view cell) const {
  constexpr double largest = 9e18;  // just inside an int64_t
  const auto number = parse_number(cell, columns_.decimal_mark);
  if (!number || !(std::abs(*number) < largest) || *number != std::floor(*number)) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<std::int64_t> Converter::time_of(std::string_view cell) {
  if (const auto number = parse_number(cell, columns_.decimal_mark))
    return columns_.has_serial_dates ? time_from_serial_date(*number) : time_from_number(*number);
  DateOrder& order = columns_.date_order;
  const auto date = parse_date(cell, order);
  if (date && order == DateOrder::unknown) order = date->shows;
  if (!date || (date->is_ambiguous && order == DateOrder::unknown)) return std::nullopt;
  return date->time;
}

// A column's unit is its heading's, or else its first sample's.
std::optional<double> Converter::value_of(const Row& row, std::size_t column) {
  State& state = states_[column];
  const std::optional<Quantity> quantity = parse_quantity(row.cells[column], columns_.decimal_mark);
  if (quantity && !state.has_samples && state.unit.empty()) state.unit = quantity->unit;
  const std::optional<double> value = quantity ? convert(*quantity, state.unit) : std::nullopt;
  state.has_samples |= value.has_value();
  if (!value && !is_missing(row.cells[column])) state.unread.add(row.line, row.cells[column]);
  return value;
}

void Converter::add_quotient(const Row& row, const Place& place, std::size_t index) {
  constexpr double percent = 100;
  const Quotient& quotient = columns_.quotients[index];
  const State& top = states_[quotient.dividend];
  const double divisor = quotient.divisor ? states_[*quotient.divisor].value.value_or(0) : percent;
  if (!top.value || !std::isfinite(*top.value) || !(divisor > 0)) return;
  State& state = quotient_states_[index];
  if (state.unit.empty()) state.unit = quotient.preset == Preset::latency ? top.unit : "ratio";
  receiver_.add_sample(series_of(row, place, state, quotient.name, quotient.preset), *top.value / divisor,
                       place.step, place.time, true);
}

std::size_t Converter::series_of(const Row& row, const Place& place, State& state, const std::string& name,
                                 Preset preset) {
  if (const auto found = state.series.find(place.split); found != state.series.end()) return found->second;
  core::SeriesKey key{name, {}};
  for (std::size_t i = 0; i != row.cells.size(); ++i) {
    const Column& column = columns_.all[i];
    if (row.cells[i].empty()) continue;
    const std::string text = core::shorten(row.cells[i], detail::max_name_bytes);
    if (column.role == ColumnRole::label) key.labels.emplace(column.name, text);
    if (column.role == ColumnRole::metric && core::lower_case(name) == "value") key.name = text;
  }
  if (++series_ > max_series) throw InputError{row.line, "there are more series than the limit of 16,384"};
  return state.series[place.split] = receiver_.add_series(
             std::move(key), {.unit = state.unit, .preset = preset, .is_per_epoch = columns_.is_per_epoch});
}

// As when each cell of the loss is "tensor(2.5)".
bool Converter::lacks_its_loss() const {
  bool is_named = false;
  for (std::size_t i = 0; i != states_.size(); ++i) {
    const analysis::SeriesName name{columns_.all[i].name};
    if (analysis::guess_role(name).role != SeriesRole::loss) continue;
    if (states_[i].has_samples) return false;
    is_named = is_named || (name.ends_with("loss") && columns_.all[i].role != ColumnRole::label);
  }
  return is_named;
}

std::vector<std::string> Converter::notes() && {
  if (lacks_its_loss()) receiver_.note_gap();
  std::vector<std::string> notes = std::move(columns_.notes);
  if (worded_rows_.count != 0)
    notes.push_back("skipped " + worded_rows_.describe("row", "rows") + " with a word for a step or a time");
  for (std::size_t i = 0; i != states_.size(); ++i) {
    const Column& column = columns_.all[i];
    const State& state = states_[i];
    const std::string name = "column " + core::quote(column.name);
    if (column.role == ColumnRole::unused && !column.reason.empty())
      notes.push_back(name + " is left out: " + column.reason);
    if (column.role == ColumnRole::series && !state.has_samples && state.unread.count == 0)
      notes.push_back(name + " is left out: it is empty");
    if (state.unread.count == 0) continue;
    if (column.role == ColumnRole::series) receiver_.note_gap();
    const std::string expected = column.role == ColumnRole::step ? "a whole number"
                                 : column.role == ColumnRole::time
                                     ? "a time, or does not show whether the day or the month comes first"
                                 : state.unit.empty() ? "a number"
                                                      : "a number in " + state.unit;
    notes.push_back(
        (name + ": left out " + state.unread.describe("cell", "cells") + ", as it is not ").append(expected));
  }
  return notes;
}

}  // namespace ringtap::importing
