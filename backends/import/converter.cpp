#include "import/converter.hpp"

#include <cmath>

#include "analysis/roles.hpp"
#include "import/input.hpp"
#include "import/numbers.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {

Converter::Converter(Columns columns, SampleReceiver& receiver, const LateLabels& late_labels)
    : columns_{std::move(columns)}, receiver_{receiver}, quotient_states_(columns_.quotients.size()) {
  for (const Column& column : columns_.all) {
    if (analysis::SeriesName{column.name}.is("epoch")) epoch_column_ = states_.size();
    places_.emplace(column.name, states_.size());
    states_.push_back({std::string{column.unit.empty() ? unit_in_heading(column.name) : column.unit}});
  }
  // The first rows of an empty column need no label, whatever the later ones have.
  const auto may_need_label = [](const Column& column) {
    return column.sole_text && !column.sole_text->empty();
  };
  if (!late_labels || std::ranges::none_of(columns_.all, may_need_label)) return;
  for (const std::string& name : late_labels()) {
    const auto found = places_.find(name);
    if (found != places_.end() && columns_.all[found->second].sole_text) make_label(columns_, found->second);
  }
}

std::size_t Converter::add_column(std::string_view name, std::uint64_t line) {
  const auto [place, is_new] = places_.try_emplace(core::shorten(name, detail::max_name_bytes), width());
  if (!is_new) return place->second;
  if (width() == max_columns)
    throw InputError{line, "there are more columns or keys than the limit of 4,096"};
  states_.push_back({std::string{unit_in_heading(name)}});
  columns_.all.push_back({.name = place->first, .sole_text = ""});
  return place->second;
}

void Converter::add(const Row& row) {
  std::optional<Place> place = place_of(row);
  if (!place) return;
  find_late_labels(row, *place);
  place->split = split_of(row);
  follow_epochs(row, place->step);
  for (std::size_t i = 0; i != states_.size(); ++i) {
    const Column& column = columns_.all[i];
    const bool has_cell = column.role == ColumnRole::series && i < row.cells.size() && !row.cells[i].empty();
    const std::optional<double> value = has_cell ? value_of(row, i) : std::nullopt;
    states_[i].value = value;
    if (value)
      receiver_.add_sample(series_of(row, *place, states_[i], column), *value, place->step, place->time,
                           false);
  }
  for (std::size_t i = 0; i != quotient_states_.size(); ++i) add_quotient(row, *place, i);
}

void Converter::find_late_labels(const Row& row, const Place& place) {
  const bool has_step_advanced = !place.step || place.step > last_row_step_;
  last_row_step_ = place.step;
  for (std::size_t i = 0; i != row.cells.size(); ++i) {
    const Column& column = columns_.all[i];
    if (!column.sole_text || !shows_label(column, row.cells[i], has_step_advanced)) continue;
    if (!column.sole_text->empty()) {
      columns_.notes.push_back("the rows before line " + std::to_string(row.line) + ", whose " +
                               core::quote(column.name) + " is " + core::quote(*column.sole_text) +
                               ", have no label, as a pipe cannot be read twice");
    }
    make_label(columns_, i);
  }
}

std::string Converter::split_of(const Row& row) const {
  std::string split;
  for (std::size_t i = 0; i != row.cells.size(); ++i) {
    const ColumnRole role = columns_.all[i].role;
    if ((role != ColumnRole::label && role != ColumnRole::metric) || row.cells[i].empty()) continue;
    split.append(std::to_string(i)) += '\0';
    split.append(core::shorten(row.cells[i], detail::max_name_bytes)) += '\0';
  }
  return split;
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
    if ((role != ColumnRole::step && role != ColumnRole::time) || is_missing(cell)) continue;
    std::optional<std::int64_t>& number = role == ColumnRole::step ? place.step : place.time;
    number = role == ColumnRole::step ? step_of(cell) : time_of(row, cell);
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
  return as_whole(parse_number(cell, columns_.decimal_mark));
}

std::optional<std::int64_t> Converter::time_of(const Row& row, const std::string& cell) {
  const std::size_t beside = columns_.time_of_day.value_or(max_columns);
  const bool has_two_cells = beside < row.cells.size();
  if (const auto number = parse_number(cell, columns_.decimal_mark); number && !has_two_cells)
    return columns_.has_serial_dates ? time_from_serial_date(*number) : time_from_number(*number);
  DateOrder& order = columns_.date_order;
  const auto date =
      has_two_cells ? parse_date(cell + ' ' + row.cells[beside], order) : parse_date(cell, order);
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
  if (value && is_unset(*value, column)) {
    state.unset.add(row.line, row.cells[column]);
    return std::nullopt;
  }
  state.has_samples |= value.has_value();
  if (!value && !is_missing(row.cells[column])) state.unread.add(row.line, row.cells[column]);
  return value;
}

// A setting of "no limit", or a figure that had nothing to be computed from.
bool Converter::is_unset(double value, std::size_t column) const {
  if (std::isfinite(value) || (!columns_.is_summary && (std::isnan(value) || columns_.all[column].is_value)))
    return false;
  const std::string& name = columns_.all[column].name;
  if (!states_[column].has_samples || columns_.is_summary) return !must_be_finite(name);
  return analysis::SeriesName{name}.has("request_rate");  // of a load generator that sends all at once
}

void Converter::add_quotient(const Row& row, const Place& place, std::size_t index) {
  constexpr double percent = 100;
  const Quotient& quotient = columns_.quotients[index];
  const State& top = states_[quotient.dividend];
  const double divisor = quotient.divisor ? states_[*quotient.divisor].value.value_or(0) : percent;
  if (!top.value || !std::isfinite(*top.value) || !(divisor > 0)) return;
  State& state = quotient_states_[index];
  if (state.unit.empty()) state.unit = quotient.preset == Preset::latency ? top.unit : "ratio";
  receiver_.add_sample(series_of(row, place, state, {.name = quotient.name, .preset = quotient.preset}),
                       *top.value / divisor, place.step, place.time, true);
}

std::size_t Converter::series_of(const Row& row, const Place& place, State& state, const Column& column) {
  if (const auto found = state.series.find(place.split); found != state.series.end()) return found->second;
  core::SeriesKey key{column.name, {}};
  for (std::size_t i = 0; i != row.cells.size(); ++i) {
    const Column& other = columns_.all[i];
    if (row.cells[i].empty()) continue;
    const std::string text = core::shorten(row.cells[i], detail::max_name_bytes);
    if (other.role == ColumnRole::label) key.labels.emplace(other.name, text);
    if (other.role == ColumnRole::metric && column.is_value) key.name = text;
  }
  check_new_series(key, ++series_, row.line);
  return state.series[place.split] = receiver_.add_series(
             std::move(key), {.unit = state.unit,
                              .preset = columns_.is_summary ? Preset::none : column.preset,
                              .is_per_epoch = columns_.is_per_epoch});
}

// As when each cell of the loss is "#VALUE!".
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
    if (state.unset.count != 0)
      notes.push_back(name + ": left out " + state.unset.describe("cell", "cells") +
                      ", as it is no measurement");
    if (column.role == ColumnRole::series && !state.has_samples &&
        state.unread.count + state.unset.count == 0)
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
