#include "import/log_meaning.hpp"

#include <algorithm>
#include <cmath>

#include <ringtap/schema.hpp>

#include "core/text.hpp"
#include "import/numbers.hpp"
#include "import/row_reader.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {

bool LineMeaning::add_named(const LogName& name, const LogNumber& number) {
  constexpr double least_unix_time = 1e9;
  const double value = number.value.value_or(0);
  line_.named_numbers += name.is_marked ? 3 : 1;
  if (number.unit.empty() && value >= 0 && std::isfinite(value)) {
    const std::string word = core::lower_case(last_word(name.text));
    if (add_counter(name, word, number)) return true;
    const bool is_time = value >= least_unix_time && is_time_word(word);
    if (is_time) line_.unix_time = value;
    if (is_time || (number.is_integer() && add_label(word, value))) return false;
  }
  const Standing standing = !number.is_integer() ? Standing::sure
                            : name.is_hidden     ? Standing::doubtful
                            : name.is_marked     ? Standing::sure
                                                 : Standing::beside_step;
  if (standing != Standing::sure && line_.counters.any() && names_a_phase(name.text))
    phase_ = {};  // "next eval in 45"
  add_measurement(name.text, number, standing);
  return false;
}

bool LineMeaning::add_counter(const LogName& name, std::string_view word, const LogNumber& number) {
  const bool is_whole = number.value == std::floor(number.value.value_or(0));
  const CounterWord counter = counter_of(word, name.text);
  if (counter.kind == CounterKind::epoch) {
    line_.counters.epoch = number.value;
  } else if (counter.kind == CounterKind::step && is_whole) {
    if (counter.rank < step_rank_) line_.counters.step = number.value;
    step_rank_ = std::min(step_rank_, counter.rank);
  } else if ((counter.kind == CounterKind::batch && is_whole) ||
             (number.has_total && (!name.is_marked || name.is_hidden))) {
    line_.counters.batch = number.value;
  } else {
    return false;
  }
  return true;
}

// After the first measurement or counter, "GPU 95" is more likely a reading.
bool LineMeaning::add_label(std::string_view word, double value) {
  constexpr double most = 1e6;
  const std::string_view label = label_of(word);
  if (label.empty() || !(value < most) || (label != "rank" && has_numbers())) return false;
  const auto is_same = [&](const auto& each) { return each.first == label; };
  if (std::ranges::none_of(line_.labels, is_same))
    line_.labels.emplace_back(label, static_cast<std::int64_t>(value));
  return true;
}

void LineMeaning::add_field(const LogNumber& number, std::string_view words) {
  const bool is_rate = number.unit.find('/') != std::string_view::npos;
  const bool is_time = convert({1, number.unit}, "s").has_value();
  const std::string_view name = is_rate ? number.unit : !words.empty() ? words : is_time ? "time" : "";
  if (!name.empty()) add_measurement(name, number, Standing::beside_step);
}

bool LineMeaning::add_numbered(std::string_view word) {
  const std::size_t digits = word.find_last_not_of("0123456789") + 1;
  const std::string stem = core::lower_case(word.substr(0, digits));
  const std::optional<double> number = parse_number(word.substr(digits), '.');
  return number && add_label(stem == "default" ? "rank" : stem, *number);
}

// After a measurement, it holds only for curves: in "loss 2.1, val loss 2.3, acc 0.8, time 3s" the time is of
// both.
void LineMeaning::note_word(std::string_view word) {
  const std::optional<std::string_view> phase = phase_of(word);
  if (!phase) return;
  phase_ = *phase;
  is_phase_of_line_ = !has_measured_;
}

void LineMeaning::end_bar() noexcept {
  for (; in_bar_ != line_.measurements.size(); ++in_bar_) line_.measurements[in_bar_].is_in_bar = true;
}

void LineMeaning::add_measurement(std::string_view name, const LogNumber& number, Standing standing) {
  if (line_.measurements.size() == max_columns) return;
  has_measured_ = has_measured_ || standing == Standing::sure;
  std::string key = core::shorten(name, detail::max_name_bytes);
  if (!phase_.empty() && !names_a_phase(key) && (is_phase_of_line_ || names_a_curve(key)))
    key.insert(0, std::string{phase_} + '/');
  line_.measurements.push_back({std::move(key), number.value.value_or(0), number.unit, standing});
}

// Before a step it is the rank, as srun and mpirun print that. Otherwise it counts the lines.
void LineMeaning::finish() {
  if (!prefix_) return;
  if (!line_.counters.any()) {
    line_.counters.batch = prefix_;
  } else if (line_.counters.step && may_be_rank_) {
    add_label("rank", *prefix_);
  }
}

}  // namespace ringtap::importing
