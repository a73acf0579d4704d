#include "import/log_line.hpp"

#include <algorithm>
#include <cmath>

#include <ringtap/schema.hpp>

#include "core/text.hpp"
#include "import/log_numbers.hpp"
#include "import/numbers.hpp"
#include "import/row_reader.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {
namespace {

constexpr std::size_t most_name_words = 6;
constexpr std::size_t longest_aside = 32;  // bytes of "(ms)" in a name

class LineScanner {
 public:
  LineScanner(std::string_view text, char decimal_mark, LogLine& line)
      : start_{text.data()},
        rest_{text},
        decimal_mark_{decimal_mark},
        line_{line},
        is_boxed_{text.starts_with('|') && std::ranges::count(text, '|') == 3} {}

  void scan() {
    while (!rest_.empty()) {
      if (rest_.front() == ' ' || rest_.front() == '\t') {
        read_blanks();
      } else if (starts_with_digits(rest_)) {
        read_number();
      } else if (is_word_start(rest_.front())) {
        read_word();
      } else {
        read_punctuation();
      }
    }
  }

 private:
  // The words before a number.
  struct Name {
    std::string text{};
    std::size_t words = 0;
    char mark = 0;            // ':' or '=', if one has followed them
    bool is_closed = false;   // a wide gap has, so another word begins another name
    bool is_chained = false;  // as the "main" of "train.py:main:45" is

    // In lower case.
    std::string last_word() const {
      return core::lower_case(std::string_view{text}.substr(text.rfind(' ') + 1));
    }
  };

  std::string_view take(std::size_t bytes) noexcept {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // The first character from `at` on that is no blank, or 0.
  char next_after(std::size_t at) const noexcept {
    at = rest_.find_first_not_of(" \t", at);
    return at != std::string_view::npos ? rest_[at] : '\0';
  }

  void end_name(bool opens_field = false) noexcept {
    name_.text.clear();
    name_ = {std::move(name_.text)};
    opens_field_ = opens_field;
  }

  void read_blanks() {
    if (take(rest_.find_first_not_of(" \t")) != " ") name_.is_closed = true;
  }

  void read_word() {
    const std::string_view word = take(word_length(rest_));
    const bool is_value = name_.mark != 0 && !name_.text.empty();
    if (is_nonfinite_word(word) && !name_.text.empty() &&
        (is_value || !is_word_start(next_after(0)) || names_a_measure(name_.text))) {
      return add_number({0, parse_number(word, '.'), word});
    }
    if (word == "is" && name_.words != 0 && name_.mark == 0) {
      name_.mark = ':';
      return;
    }
    if (is_value && rest_.starts_with('(')) return read_call();
    note_phase(word);
    if (name_.mark == '=' || is_log_level(word)) return end_name();
    const bool is_chained = name_.mark == ':' && !name_.is_closed && *(word.data() - 1) == ':';
    if (name_.mark != 0 || name_.is_closed) end_name();
    name_.is_chained = is_chained;
    opens_field_ = false;
    if (!read_numbered(word)) add_word(word);
  }

  void add_word(std::string_view word) {
    if (name_.words++ >= most_name_words) name_.text.erase(0, name_.text.find(' ') + 1);
    name_.text.append(name_.text.empty() ? "" : " ").append(core::shorten(word, detail::max_name_bytes));
  }

  // "[rank3]", or torchrun's "[default3]".
  bool read_numbered(std::string_view word) {
    if (!rest_.starts_with(']')) return false;
    const std::size_t digits = word.find_last_not_of("0123456789") + 1;
    const std::string stem = core::lower_case(word.substr(0, digits));
    const std::optional<double> number = parse_number(word.substr(digits), '.');
    return number && add_label(stem == "default" ? "rank" : stem, *number);
  }

  // What follows "val" or "test" is of an evaluation, until "train" comes. If a measurement came before,
  // that holds only for curves: in "loss 2.1, val loss 2.3, acc 0.8, time 3s" the time is of both.
  void note_phase(std::string_view word) {
    const std::optional<std::string_view> phase = phase_of(word);
    if (!phase) return;
    phase_ = *phase;
    is_phase_of_line_ = !has_measured_;
  }

  // At its bracket. "tensor(2.5, device='cuda:0')" is a number. Other arguments are settings, and passed
  // over.
  void read_call() {
    const std::string_view inside = take_brackets();
    const std::optional<double> value = parse_wrapped(inside);
    value&& name_.mark != 0 ? add_number({0, value, "."}) : note_phase(inside);
    if (name_.mark != 0) end_name();
  }

  std::string_view take_brackets() noexcept {
    std::size_t end = 1;
    for (int depth = 1; end != rest_.size(); ++end) {
      if ((depth += int{rest_[end] == '('} - int{rest_[end] == ')'}) == 0) break;
    }
    return take(end + 1).substr(1, end - 1);
  }

  void read_punctuation() {
    const char c = rest_.front();
    if (c == '(' || c == '[') return read_opening();
    take(1);
    if (c == '\'' || c == '"') return read_quoted(c);
    if (c == ':' || c == '=' || (c == '|' && is_boxed_)) {
      name_.mark = c == '=' ? '=' : ':';
      return;
    }
    if (c == '-' && rest_.size() >= 3 && is_nonfinite_word(rest_.substr(0, word_length(rest_))) &&
        !name_.text.empty()) {
      const std::string_view word = take(word_length(rest_));
      return add_number({0, -parse_number(word, '.').value_or(0), word});
    }
    if (c == '{' && keys_.size() != max_nesting)
      keys_.push_back(name_.mark != 0 && !keys_.empty() ? key_of(name_.text) + '.' : "");
    if (c == '}' && !keys_.empty()) keys_.pop_back();
    if ((c == ')' || c == ']') && depth_ != 0 && --depth_ == 0 && c == ']') close_bar();
    end_name(c == '|' || c == ',');
  }

  void read_opening() {
    const std::size_t close = rest_.substr(0, longest_aside).find_first_of(")]");
    const bool is_attached = !name_.text.empty() && name_.mark == 0 && rest_.data()[-1] != ' ';
    if (close != std::string_view::npos && !name_.text.empty() && name_.mark == 0 &&
        !starts_with_digits(core::trim(rest_.substr(1))) &&
        (next_after(close + 1) == ':' || next_after(close + 1) == '=')) {
      note_phase(rest_.substr(1, close - 1));
      name_.text.append(is_attached ? "" : " ").append(take(close + 1));  // "time (ms): 3"
      return;
    }
    if (is_attached && rest_.front() == '(') return read_call();
    // "Epoch [3/10]" and "lr=[0.1]" have a number. "ids: [1, 2]" has none.
    const std::string_view inside =
        close != std::string_view::npos ? core::trim(rest_.substr(1, close - 1)) : "";
    const bool holds_number = rest_.front() == '[' && starts_with_digits(inside) &&
                              read_log_number(inside, decimal_mark_).length == inside.size();
    take(1);
    ++depth_;
    if (!holds_number) end_name();
  }

  void read_quoted(char quote) {
    const std::size_t close = rest_.find(quote);
    if (close == std::string_view::npos) return end_name();
    const std::string_view inside = rest_.substr(0, close);
    if (name_.mark == 0 && next_after(close + 1) != ':') return end_name();  // a whole line may be in quotes
    take(close + 1);
    if (name_.mark == 0 || next_after(0) == ':') {
      end_name();
      name_.text = core::shorten(inside, detail::max_name_bytes);
      name_.words = 1;
    } else if (const std::optional<Quantity> quantity = parse_quantity(inside, decimal_mark_);
               quantity && !name_.text.empty()) {
      add_number({0, quantity->value, inside, quantity->unit});
    } else {
      note_phase(inside);
      end_name();
    }
  }

  void read_number() {
    const LogNumber number = read_log_number(rest_, decimal_mark_);
    take(number.length);
    if (!name_.text.empty() && !number.digits.empty() && number.digits.find(',') != std::string_view::npos)
      line_.for_comma += weigh_marks(number.digits).for_comma;
    else if (!name_.text.empty() && !number.is_integer())
      --line_.for_comma;

    if (number.unit == "%" && rest_.starts_with('|')) {
      is_in_bar_ = true;
    } else if (number.unit == "it/s" || number.unit == "s/it") {
      is_in_bar_ = is_in_bar_ || depth_ != 0;
      if (depth_ == 0 && !name_.text.empty()) add_number(number);
    } else if (number.value && !name_.text.empty()) {
      add_number(number);
    } else if (number.value && (number.has_total || numbers_the_line(number))) {
      line_.counters.batch = number.value;
    } else if (depth_ == 0 && !number.digits.empty()) {
      if (!line_.counters.any()) line_.unnamed_numbers += number.value ? 1 : 2;  // "1,2.5,3" is a row
      if (number.value && opens_field_ && !number.unit.empty()) add_unnamed(number);
    }
    end_name();
  }

  // As in "[12] rmse: 0.5".
  bool numbers_the_line(const LogNumber& number) const noexcept {
    return number.digits.data() == start_ + 1 && *start_ == '[' && rest_.starts_with(']') &&
           number.is_integer();
  }

  // All before the end of a bar is a part of it.
  void close_bar() {
    if (!std::exchange(is_in_bar_, false)) return;
    for (; barred_ != line_.measurements.size(); ++barred_) line_.measurements[barred_].is_in_bar = true;
  }

  // A field such as "42.3% bf16 MFU" is named by its words, and "96.7 ms" or "1693 tok/s" by its unit.
  void add_unnamed(const LogNumber& number) {
    const std::string_view field = rest_.substr(0, longest_aside);
    const std::string_view words = core::trim(field.substr(0, field.find_first_of("|,")));
    if (words.find_first_of(":=([") != std::string_view::npos ||
        (!words.empty() && !is_word_start(words.front())))
      return;
    const bool is_rate = number.unit.find('/') != std::string_view::npos;
    const bool is_time = convert({1, number.unit}, "s").has_value();
    const std::string_view name = is_rate ? number.unit : !words.empty() ? words : is_time ? "time" : "";
    if (!name.empty()) add_measurement(name, number, Standing::beside_step);
  }

  void add_number(const LogNumber& number) {
    const double value = number.value.value_or(0);
    line_.named_numbers += name_.mark != 0 ? 2 : 1;
    if (!number.unit.empty() || !add_place(number, value)) {
      const bool is_hidden = depth_ != 0 || name_.is_chained;
      add_measurement(name_.text, number,
                      !number.is_integer() ? Standing::sure
                      : is_hidden          ? Standing::doubtful
                      : name_.mark == 0    ? Standing::beside_step
                                           : Standing::sure);
    }
    end_name();
  }

  // Returns whether the number says where or when the line was written.
  bool add_place(const LogNumber& number, double value) {
    constexpr double least_unix_time = 1e9;
    if (!(value >= 0) || std::isinf(value)) return false;
    const std::string word = name_.last_word();
    const bool is_whole = value == std::floor(value);
    const CounterWord counter = counter_of(word, name_.text);
    if (counter.kind == CounterKind::epoch) {
      line_.counters.epoch = value;
    } else if (counter.kind == CounterKind::step && is_whole) {
      if (counter.rank < step_rank_) line_.counters.step = value;
      step_rank_ = std::min(step_rank_, counter.rank);
    } else if ((counter.kind == CounterKind::batch && is_whole) ||
               (number.has_total && (name_.mark == 0 || depth_ != 0))) {
      line_.counters.batch = value;
    } else if (value >= least_unix_time && is_time_word(word)) {
      line_.unix_time = value;
    } else {
      return number.is_integer() && add_label(word, value);
    }
    return true;
  }

  // After the first measurement or counter, "GPU 95" is more likely a reading.
  bool add_label(std::string_view word, double value) {
    constexpr double most = 1e6;
    const std::string_view label = label_of(word);
    const bool is_prefix = !line_.counters.any() && !has_measured_;
    if (label.empty() || value >= most || (label != "rank" && !is_prefix)) return false;
    const auto is_same = [&](const auto& each) { return each.first == label; };
    if (std::ranges::none_of(line_.labels, is_same)) line_.labels.emplace_back(label, value);
    return true;
  }

  std::string key_of(std::string_view name) const {
    return core::shorten(keys_.empty() ? name : std::string{keys_.back()}.append(name),
                         detail::max_name_bytes);
  }

  void add_measurement(std::string_view name, const LogNumber& number, Standing standing) {
    if (line_.measurements.size() == max_columns) return;
    has_measured_ = has_measured_ || standing == Standing::sure;
    std::string key = key_of(name);
    if (!phase_.empty() && !names_a_phase(key) && (is_phase_of_line_ || names_a_curve(key)))
      key.insert(0, std::string{phase_} + '/');
    line_.measurements.push_back({std::move(key), number.value.value_or(0), number.unit, standing});
  }

  const char* const start_;
  std::string_view rest_;
  const char decimal_mark_;
  LogLine& line_;
  const bool is_boxed_;  // "| name | 2.5 |"

  Name name_;
  bool opens_field_ = false;       // nothing has come since a '|' or a ','
  std::size_t depth_ = 0;          // in round and square brackets
  std::vector<std::string> keys_;  // for each open dictionary, what its keys begin with
  std::string_view phase_;
  bool is_phase_of_line_ = false;
  std::size_t step_rank_ = ~std::size_t{0};
  bool has_measured_ = false;
  bool is_in_bar_ = false;
  std::size_t barred_ = 0;  // measurements that are marked as in a bar
};

}  // namespace

void scan_log_line(std::string_view text, char decimal_mark, LogLine& line) {
  line.measurements.clear();
  line.labels.clear();
  line = {std::move(line.measurements), {}, std::move(line.labels), {}, {}};
  LineScanner{core::trim(text), decimal_mark, line}.scan();
  if (!line.measurements.empty()) line.date = find_date(text);
}

}  // namespace ringtap::importing
