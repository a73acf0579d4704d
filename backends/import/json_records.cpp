#include "import/json_records.hpp"

#include <array>
#include <utility>

#include "import/json_sax.hpp"
#include "import/numbers.hpp"
#include "import/omissions.hpp"
#include "import/row_reader.hpp"

namespace ringtap::importing {
namespace {

constexpr std::string_view history_key = "log_history";

// Collects records from the parser's events. A record is a value at the top, or an item of the list of
// records: one at the top, or under a key of a document.
class RecordCollector final : public QuotedSax {
 public:
  // In a document, the list is under `list_key`, or with none under the first key that has objects.
  RecordCollector(const JsonText& text, bool is_document, std::string_view list_key,
                  const std::function<void(JsonRecord&)>& visit)
      : QuotedSax{text}, is_document_{is_document}, list_key_{list_key}, visit_{visit} {}

  // The key of the list that was read, if any.
  const std::string& found_key() const noexcept { return found_key_; }

  // After the first value, if it is the only one.
  JsonLists take_lists() {
    if (record_depth_ != 0) return {};
    std::erase_if(record_.fields, [&](const auto& field) { return lists_.has(field.first); });
    return std::move(lists_);
  }
  bool is_first_value() const noexcept { return is_first_value_; }

  // After a whole value, or after an error.
  void finish(bool is_sound) {
    if (is_sound && record_depth_ == 0) hand_over();
    record_.fields.clear();
    record_bytes_ = record_depth_ = 0;
    frames_.clear();
    path_.clear();
    is_past_list_ = is_first_value_ = false;
  }

  bool key(std::string& name) override {
    if (name.size() > 1 && name.starts_with('\'') && name.ends_with('\''))
      name = name.substr(1, name.size() - 2);  // Python's
    path_.resize(frames_.back().path_size);
    path_.append(path_.empty() ? "" : ".").append(name);
    if (path_.size() > max_row_bytes) throw InputError{line(), "a key is longer than the limit of 1 MiB"};
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    const bool opens_list = is_document_ && record_depth_ == 0 && frames_.size() == 2 &&
                            !frames_[0].is_list && frames_[1].is_list && frames_[1].is_empty &&
                            (list_key_.empty() ? is_first_value_ : path_ == list_key_);
    if (opens_list) {
      found_key_ = std::exchange(path_, "");
      frames_[1] = {true, false, 0};
      record_.fields.clear();
      record_bytes_ = 0;
      record_depth_ = 2;
    }
    return open(false);
  }

  bool start_array(std::size_t /*size*/) override {
    if (is_document_ && frames_.empty()) record_depth_ = 1;
    if (frames_.size() > record_depth_) add("[a list]");
    return open(true);
  }

  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

 private:
  struct Frame {
    bool is_list;
    bool is_passed_over;  // a list within a record, and all that is in one
    std::size_t path_size;
    bool is_empty = true;
  };

  bool open(bool is_list) {
    check_depth(frames_.size());
    if (!frames_.empty()) frames_.back().is_empty = false;
    const bool is_within_record = frames_.size() > record_depth_;
    frames_.push_back(
        {is_list, is_within_record && (is_list || frames_.back().is_list || frames_.back().is_passed_over),
         path_.size()});
    return true;
  }

  bool close() {
    path_.resize(frames_.back().path_size);
    frames_.pop_back();
    if (frames_.size() == record_depth_ && record_depth_ != 0) hand_over();
    is_past_list_ |= frames_.size() < record_depth_;
    return true;
  }

  bool is_in_plain_list() const noexcept {
    return is_document_ && is_first_value_ && list_key_.empty() && record_depth_ == 0 && frames_.size() > 1 &&
           frames_.back().is_list && !frames_[frames_.size() - 2].is_passed_over;
  }

  bool add(std::string_view value) override {
    if (!frames_.empty()) frames_.back().is_empty = false;
    if (is_in_plain_list()) lists_.add(path_, value, line());
    if (is_past_list_ || frames_.empty() || frames_.back().is_passed_over) return true;
    if (record_.fields.empty()) record_.line = line();
    if (record_.fields.size() == max_columns)
      throw InputError{record_.line, "there are more keys than the limit of 4,096"};
    if ((record_bytes_ += path_.size() + value.size()) > max_row_bytes)
      throw InputError{record_.line, "the record is longer than the limit of 1 MiB"};
    record_.fields.emplace_back(
        frames_.back().is_list ? "column_" + std::to_string(record_.fields.size() + 1) : path_, value);
    if (frames_.size() == record_depth_) hand_over();
    return true;
  }

  void hand_over() {
    name_tensorboard_columns();
    if (!record_.fields.empty()) visit_(record_);
    record_.fields.clear();
    record_bytes_ = 0;
  }

  // TensorBoard's JSON export has the columns of its CSV export, without their names.
  void name_tensorboard_columns() {
    constexpr std::array names{"Wall time", "Step", "Value"};
    constexpr double year_2001 = 1e9;
    auto& fields = record_.fields;
    if (fields.size() != names.size() || fields[0].first != "column_1" ||
        !(parse_number(fields[0].second, '.').value_or(0) > year_2001))
      return;
    for (std::size_t i = 0; i != names.size(); ++i) fields[i].first = names[i];
  }

  const bool is_document_;
  const std::string_view list_key_;
  const std::function<void(JsonRecord&)>& visit_;

  std::vector<Frame> frames_;
  std::string path_;
  std::size_t record_depth_ = 0;  // the frames around a record
  bool is_past_list_ = false;
  bool is_first_value_ = true;
  std::string found_key_;
  JsonLists lists_;
  JsonRecord record_;
  std::size_t record_bytes_ = 0;
};

// The first few that are neither empty nor comments, with their indentation.
std::vector<std::string_view> first_lines(std::string_view text) {
  constexpr std::size_t enough = 8;
  std::vector<std::string_view> lines;
  while (!text.empty() && lines.size() != enough) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (!core::trim(line).empty() && !line.starts_with('#') && !line.starts_with("//")) lines.push_back(line);
  }
  return lines;
}

bool is_whole_value(std::string_view line) {
  line = core::trim(line);
  if (line.ends_with(',')) line.remove_suffix(1);
  return (line.starts_with('{') && line.ends_with('}')) || (line.starts_with('[') && line.ends_with(']'));
}

// In a document, the first line opens what a later one closes.
bool is_json_lines(std::string_view start) {
  const std::vector<std::string_view> lines = first_lines(start);
  const std::string_view first = lines.empty() ? "" : core::trim(lines[0]);
  const bool opens_document = first.starts_with('[') && !first.ends_with(']') && looks_like_json(first);
  return lines.size() > 1 && !opens_document && !first.ends_with('{') && !first.ends_with('[') &&
         start.find(history_key) == std::string_view::npos && std::ranges::any_of(lines, is_whole_value);
}

// Programs print other things between their records, and a last line may be half written.
JsonRest read_lines(JsonText& text, const std::function<void(JsonRecord&)>& visit) {
  JsonRest rest;
  RecordCollector collector{text, false, {}, visit};
  Omissions skipped;
  for (std::string written; text.next_line(written);) {
    std::string_view line = core::trim(written);
    if (line.empty() || line.starts_with('#') || line.starts_with("//")) continue;
    if (line.ends_with(',')) line.remove_suffix(1);
    const bool is_sound = is_whole_value(line) && nlohmann::json::sax_parse(quote_numbers(line), &collector);
    collector.finish(is_sound);
    if (!is_sound && line.starts_with('{')) require_utf8(line, text.line());
    if (!is_sound) skipped.add(text.line(), line);
    rest.has_gaps =
        rest.has_gaps || (!is_sound && (line.find("{\"") != std::string_view::npos || line.ends_with('}')));
  }
  if (skipped.count != 0)
    rest.notes.push_back("skipped " + skipped.describe("line", "lines") + " of text that is no JSON object");
  return rest;
}

JsonRest read_documents(JsonText& text, std::string_view list_key,
                        const std::function<void(JsonRecord&)>& visit) {
  JsonRest rest;
  RecordCollector collector{text, true, list_key, visit};
  while (text.skip_blanks()) {
    collector.parse_next(text);
    if (collector.is_first_value() && !text.skip_blanks()) rest.lists = collector.take_lists();
    collector.finish(true);
  }
  if (!collector.found_key().empty() && list_key.empty())
    rest.notes.push_back("the records are those of the list " + core::quote(collector.found_key()) +
                         ", and the rest is left out");
  return rest;
}

}  // namespace

// A title may come first, and a CSV file's may start with a bracket.
bool looks_like_json(std::string_view start) {
  const auto starts_with_pair = [](std::string_view text, char first, std::string_view seconds) {
    text = core::trim(text);
    const std::size_t second = text.find_first_not_of(" \t\r\n", 1);
    return text.starts_with(first) && second != std::string_view::npos &&
           seconds.find(text[second]) != std::string_view::npos;
  };
  const std::string_view top = core::trim(start);
  const bool is_list_of_numbers =
      starts_with_pair(top, '[', "-0123456789") &&
      top.substr(0, top.find_first_of("\r\n")).find(':') == std::string_view::npos;
  return top.starts_with('{') || starts_with_pair(top, '[', "[{]") || is_list_of_numbers ||
         std::ranges::any_of(first_lines(start),
                             [&](std::string_view line) { return starts_with_pair(line, '{', "\""); });
}

JsonRest read_json(Input& input, const std::function<void(JsonRecord&)>& visit) {
  const bool has_lines = is_json_lines(input.start());
  const bool has_history = input.start().find(history_key) != std::string_view::npos;
  JsonText text{input};
  return has_lines ? read_lines(text, visit) : read_documents(text, has_history ? history_key : "", visit);
}

}  // namespace ringtap::importing
