// Reading JSON as a stream of records: JSON Lines, a list of objects, or a document that holds one, as
// Hugging Face's trainer_state.json does in `log_history`.
#pragma once

#include <iterator>
#include <string>
#include <vector>

#include "import/input.hpp"
#include "import/json_lists.hpp"

namespace ringtap::importing {

bool looks_like_json(std::string_view start);

struct JsonRest {
  std::vector<std::string> notes{};  // on what was left out
  bool has_gaps = false;             // a line that was skipped looks like a part of a record
  JsonLists lists{};                 // of a file that is one object. Its record is what else that has.
};

// Throws InputError.
JsonRest read_json(Input& input, const std::function<void(JsonRecord&)>& visit);

// Python writes NaN and Infinity, which are no JSON, and which are just what a diverged run has. So every
// number is put in quotes, and read later as a table's cell is. A comma left after a last item is dropped.
class NumberQuoter {
 public:
  // Appends what the parser is to see for this character. Returns the length of the token that it is in.
  std::size_t add(char c, std::string& out);

 private:
  enum class State : std::uint8_t { between, number, word, string, escape };

  State state_ = State::between;
  std::size_t token_bytes_ = 0;
  bool has_comma_ = false;  // held back
};

std::string quote_numbers(std::string_view text);

// The text of a JSON file, made fit for a strict parser and kept within the limits.
// It is read either by lines, or through its iterators. It throws InputError.
class JsonText {
 public:
  // The text with its numbers quoted. A default one is at the end.
  class Iterator : public std::iterator_traits<std::istreambuf_iterator<char>> {
   public:
    explicit Iterator(JsonText* text = nullptr) noexcept : text_{text} {}

    char operator*() const noexcept { return text_->ready_[text_->taken_]; }
    Iterator& operator++() noexcept {
      ++text_->taken_;
      return *this;
    }
    bool operator==(const Iterator& other) const { return is_at_end() == other.is_at_end(); }

   private:
    bool is_at_end() const { return text_ == nullptr || !text_->refill(); }

    JsonText* text_;
  };

  explicit JsonText(Input& input) noexcept : input_{input} {}

  // Of the last character or line that was read, from 1.
  std::uint64_t line() const noexcept { return line_; }

  // As it was written. Returns false at the end.
  bool next_line(std::string& line);

  Iterator begin() noexcept { return Iterator{this}; }
  static Iterator end() noexcept { return Iterator{}; }

  // Returns whether there is more.
  bool skip_blanks();

 private:
  bool take(char& c);
  bool refill();

  Input& input_;
  std::string_view piece_;
  std::uint64_t line_ = 1;
  char last_ = 0;

  NumberQuoter quoter_;
  std::string ready_;
  std::size_t taken_ = 0;
};

}  // namespace ringtap::importing
