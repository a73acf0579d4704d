// From a table's rows to samples, with an account of all that is left out.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "import/layout.hpp"
#include "import/omissions.hpp"
#include "import/receiver.hpp"

namespace ringtap::importing {

// The names of the columns that only later rows show to be labels. It reads the whole file to find them.
using LateLabels = std::function<std::set<std::string>()>;

class Converter {
 public:
  // Without `late_labels`, a column is a label from the row that shows it to be one.
  Converter(Columns columns, SampleReceiver& receiver, const LateLabels& late_labels);

  std::size_t width() const noexcept { return columns_.all.size(); }

  // One that the first rows did not have, if there is none of that name. Returns its place. Throws
  // InputError.
  std::size_t add_column(std::string_view name, std::uint64_t line);

  // It has at most width() cells. Throws InputError past max_series.
  void add(const Row& row);

  std::vector<std::string> notes() &&;

 private:
  // Of a column, or of a quotient.
  struct State {
    std::string unit{};
    bool has_samples = false;
    std::optional<double> value{};                // in this row
    std::map<std::string, std::size_t> series{};  // the receiver's, by what splits them
    Omissions unread{};
    Omissions unset{};
    std::optional<bool> must_be_finite{};
  };

  struct Place {
    std::optional<std::int64_t> step;
    std::optional<std::int64_t> time;
    std::string split;  // the cells of the labels and of the metric's name
  };

  void find_late_labels(const Row& row, const Place& place);
  std::string split_of(const Row& row) const;
  bool is_unset(double value, std::size_t column);
  void follow_epochs(const Row& row, std::optional<std::int64_t> step);
  bool lacks_its_loss() const;
  std::optional<Place> place_of(const Row& row);
  std::optional<std::int64_t> step_of(std::string_view cell) const;
  std::optional<std::int64_t> time_of(const Row& row, const std::string& cell);
  std::optional<double> value_of(const Row& row, std::size_t column);
  void add_quotient(const Row& row, const Place& place, std::size_t index);
  std::size_t series_of(const Row& row, const Place& place, State& state, const Column& column);

  Columns columns_;
  SampleReceiver& receiver_;
  std::unordered_map<std::string, std::size_t> places_;  // of the columns, by their names
  std::vector<State> states_;
  std::vector<State> quotient_states_;
  std::size_t series_ = 0;
  std::size_t epoch_column_ = max_columns;  // none
  double last_epoch_ = 0;
  std::int64_t last_step_ = 0;
  std::optional<std::int64_t> last_row_step_;
  Omissions worded_rows_;
};

}  // namespace ringtap::importing
