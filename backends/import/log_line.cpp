// Finding each number's words. log_meaning.hpp says what the pair is.
#include "import/log_line.hpp"

#include <algorithm>

#include <ringtap/schema.hpp>

#include "core/text.hpp"
#include "import/log_meaning.hpp"
#include "import/numbers.hpp"
#include "import/row_reader.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {
namespace {

constexpr std::size_t most_name_words = 6;
constexpr std::size_t longest_aside = 32;  // bytes of "(ms)" in a name, or of the words after a number

class LineScanner {
 public:
  LineScanner(std::string_view text, char decimal_mark, LogLine& line)
      : rest_{text},
        decimal_mark_{decimal_mark},
        line_{line},
        meaning_{line},
        is_boxed_{text.starts_with('|') && std::ranges::count(text, '|') == 3} {}

  void scan() {
    read_prefix();
    while (!rest_.empty()) {
      if (rest_.front() == ' ' || rest_.front() == '\t') {
        name_.is_closed = take(rest_.find_first_not_of(" \t")) != " " || name_.is_closed;
      } else if (starts_with_digits(rest_) || starts_with_nonfinite_value()) {
        read_number();
      } else if (is_word_start(rest_.front())) {
        read_word();
      } else {
        read_punctuation();
      }
    }
    if (has_bare_pace_) meaning_.end_bar();
    meaning_.finish();
  }

 private:
  // The words since the last number or separator.
  struct Name {
    std::string text{};
    std::size_t words = 0;
    char mark = 0;           // ':' or '=', if one has followed them
    bool is_closed = false;  // a wide gap has, so another word begins another name
    bool is_chained = false;
  };

  std::string_view take(std::size_t bytes) noexcept {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    if (!taken.empty()) last_ = taken.back();
    return taken;
  }

  // The first character from `at` on that is no blank, or 0.
  char next_after(std::size_t at) const noexcept {
    at = rest_.find_first_not_of(" \t", at);
    return at != std::string_view::npos ? rest_[at] : '\0';
  }

  bool is_mark_after(std::size_t at) const noexcept { return next_after(at) == ':' || next_after(at) == '='; }
  bool is_name_open() const noexcept { return !name_.text.empty() && name_.mark == 0; }

  void end_name(bool opens_field = false) noexcept {
    name_.text.clear();
    name_ = {std::move(name_.text)};
    opens_field_ = opens_field;
  }

  // "3: " and "[3] " may be a rank. "3 | loss" and "3 loss" only count the lines.
  void read_prefix() {
    const std::size_t first = rest_.starts_with('[') ? 1 : 0;
    const std::size_t end = std::min(rest_.find_first_not_of("0123456789", first), rest_.size());
    const std::string_view after = rest_.substr(end);
    const std::optional<double> number = parse_number(rest_.substr(first, end - first), '.');
    const bool may_be_rank = after.starts_with(first != 0 ? "]" : ": ");
    const bool counts =
        first == 0 && after.size() > 1 && after[0] == ' ' && (after[1] == '|' || is_word_start(after[1]));
    if (!number || !(may_be_rank || counts)) return;
    meaning_.add_prefix(*number, may_be_rank);
    take(end + 1);
  }

  // The "nan" of "number of nan iterations" is a word.
  bool starts_with_nonfinite_value() const {
    const std::size_t length = name_.text.empty() ? 0 : nonfinite_length(rest_);
    if (length == 0 || name_.mark != 0 || !is_word_start(next_after(length))) return length != 0;
    return (name_.words == 1 || meaning_.has_numbers()) && !is_preposition(last_word(name_.text));
  }

  void read_word() {
    const bool follows_colon = last_ == ':';
    const std::string_view word = take(word_length(rest_));
    if (!name_.text.empty() && rest_.starts_with('(') && (name_.mark != 0 || is_wrapper(word)))
      return read_call();
    if (word == "is" && is_name_open() && name_.words <= 2) {  // "loss is nan", but no longer sentence
      name_.mark = ':';
      return;
    }
    meaning_.note_word(word);
    if (name_.mark == '=' || is_log_level(word)) return end_name();
    if (name_.mark != 0 || name_.is_closed) end_name();
    name_.is_chained = follows_colon;
    opens_field_ = false;
    if (rest_.starts_with(']') && meaning_.add_numbered(word)) return;
    if (name_.words++ >= most_name_words) name_.text.erase(0, name_.text.find(' ') + 1);
    name_.text.append(name_.text.empty() ? "" : " ").append(core::utf8_prefix(word, detail::max_name_bytes));
  }

  // At its bracket. "tensor(2.5, device='cuda:0')" is a number, and other arguments are settings.
  void read_call() {
    if (const std::optional<double> value = parse_wrapped(take_brackets())) return add_named({0, value, "."});
    end_name();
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
    const bool is_arrow = rest_.starts_with("->") || rest_.starts_with("=>");
    take(is_arrow ? 2 : 1);
    if (c == '\'' || c == '"') return read_quoted(c);
    if (c == ':' || c == '=' || is_arrow || (c == '|' && is_boxed_)) {
      name_.mark = c == '=' && !is_arrow ? '=' : ':';
      return;
    }
    if (c == '{' && keys_.size() != max_nesting)
      keys_.push_back(name_.mark != 0 && !keys_.empty() ? key() + '.' : "");
    if (c == '}' && !keys_.empty()) keys_.pop_back();
    if ((c == ')' || c == ']') && depth_ != 0 && --depth_ == 0 && c == ']' &&
        std::exchange(is_in_bar_, false))
      meaning_.end_bar();
    end_name(c == '|' || c == ',');
  }

  void read_opening() {
    const std::size_t close = rest_.substr(0, longest_aside).find_first_of(")]");
    const std::string_view inside =
        close != std::string_view::npos ? core::trim(rest_.substr(1, close - 1)) : "";
    const bool is_attached = last_ != ' ';
    const bool holds_words = !inside.empty() && is_word_start(inside.front());
    if (is_name_open() && !inside.empty() && !starts_with_digits(inside) && is_mark_after(close + 1)) {
      meaning_.note_word(inside);
      name_.text.append(is_attached ? "" : " ").append(take(close + 1));  // "time (ms): 3"
    } else if (is_name_open() && rest_.front() == '(' &&
               (is_attached || (holds_words && std::ranges::none_of(inside, is_digit)))) {
      meaning_.note_word(take_brackets());  // "Epoch(val) [3]", "loss (of one batch) 2.5", or settings
    } else {
      // "Epoch [3/10]" and "lr=[0.1]" have a number. "ids: [1, 2]" has none.
      const bool holds_number = rest_.front() == '[' &&
                                (starts_with_digits(inside) || nonfinite_length(inside) != 0) &&
                                read_log_number(inside, decimal_mark_).length == inside.size();
      take(1);
      ++depth_;
      if (!holds_number) end_name();
    }
  }

  void read_quoted(char quote) {
    std::size_t close = rest_.find(quote);
    while (name_.mark != 0 && close != std::string_view::npos && close != 0 && rest_[close - 1] == '\\') {
      const std::size_t next = rest_.find(quote, close + 1);
      if (next == std::string_view::npos) break;
      close = next;
    }
    if (close == std::string_view::npos) return end_name();
    const std::string_view inside = rest_.substr(0, close);
    const bool is_key = next_after(close + 1) == ':';
    if (name_.mark == 0 && !is_key) return end_name();  // a whole line may be in quotes
    take(close + 1);
    const auto quantity = is_key || name_.text.empty() ? std::nullopt : parse_quantity(inside, decimal_mark_);
    if (quantity) return add_named({0, quantity->value, inside, quantity->unit});
    end_name();
    if (!is_key) return meaning_.note_word(inside);
    name_.text = core::utf8_prefix(inside, detail::max_name_bytes);
    name_.words = 1;
  }

  void read_number() {
    const LogNumber number = read_log_number(rest_, decimal_mark_);
    take(number.length);
    const bool is_named = !name_.text.empty();
    if (is_named && number.digits.find(',') != std::string_view::npos) {
      line_.for_comma += weigh_marks(number.digits).for_comma;
    } else if (is_named && number.digits.find('.') != std::string_view::npos) {
      --line_.for_comma;
    }

    const bool is_pace = (number.unit == "it/s" || number.unit == "s/it") && (depth_ != 0 || !is_named);
    if (is_pace && depth_ == 0) {  // rich's bar has no brackets, and its numbers come after its pace
      has_bare_pace_ = line_.counters.batch.has_value();
    } else if (is_pace || (number.unit == "%" && rest_.starts_with('|'))) {
      is_in_bar_ = true;
    } else if (number.value && is_named) {
      return add_named(number);
    } else if (number.value && number.has_total) {
      meaning_.add_fraction(*number.value);
    } else if (depth_ == 0 && !number.digits.empty()) {
      add_unnamed(number);
    }
    end_name();
  }

  void add_unnamed(const LogNumber& number) {
    if (!line_.counters.any()) line_.unnamed_numbers += number.value ? 1 : 2;  // "1,2.5,3" is a row
    if (!number.value || !opens_field_ || number.unit.empty()) return;
    const std::string_view field = rest_.substr(0, longest_aside);
    const std::string_view words = core::trim(field.substr(0, field.find_first_of("|,")));
    if (words.find_first_of(":=([") == std::string_view::npos &&
        (words.empty() || is_word_start(words.front())))
      meaning_.add_field(number, words);
  }

  void add_named(const LogNumber& number) {
    const bool is_counter =
        meaning_.add_named({key(), name_.mark != 0, depth_ != 0 || name_.is_chained}, number);
    // In "loss at step 10: 2.5", the first words wait for a number of their own.
    const std::string_view before = without_last_word(name_.text);
    const bool is_awaited =
        is_counter && name_.words > 2 && is_preposition(last_word(before)) && is_mark_after(0);
    if (!is_awaited) return end_name();
    name_.text.resize(without_last_word(before).size());
    name_.words -= 2;
  }

  // The name, after those of the dictionaries that it is in.
  std::string key() const {
    return keys_.empty() ? name_.text : core::shorten(keys_.back() + name_.text, detail::max_name_bytes);
  }

  std::string_view rest_;
  char last_ = ' ';  // before it
  const char decimal_mark_;
  LogLine& line_;
  LineMeaning meaning_;
  const bool is_boxed_;  // "| name | 2.5 |"

  Name name_;
  bool opens_field_ = false;       // nothing has come since a '|' or a ','
  std::size_t depth_ = 0;          // in round and square brackets
  std::vector<std::string> keys_;  // for each open dictionary, what its keys begin with
  bool is_in_bar_ = false;
  bool has_bare_pace_ = false;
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
