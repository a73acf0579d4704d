#include "import/json_lists.hpp"

#include <algorithm>
#include <set>

#include <ringtap/schema.hpp>

#include "core/text.hpp"
#include "import/input.hpp"
#include "import/row_reader.hpp"
#include "import/vocabulary.hpp"

namespace ringtap::importing {

void JsonLists::add(const std::string& name, std::string_view item, std::uint64_t line) {
  constexpr std::size_t most_bytes = std::size_t{64} << 20U;
  const auto [place, is_new] = places_.try_emplace(name, lists_.size());
  if (is_new) lists_.push_back({name, line});
  const std::string kept = core::shorten(item.substr(0, item.find('\0')), detail::max_name_bytes);
  bytes_ += kept.size() + 1 + (is_new ? 2 * name.size() : 0);
  if (lists_.size() > max_columns) throw InputError{line, "there are more keys than the limit of 4,096"};
  if (bytes_ > most_bytes)
    throw InputError{
        line, "the lists are longer than the limit of 64 MiB; write JSON Lines, with an object for each row"};
  List& list = lists_[place->second];
  list.items.append(kept) += '\0';
  ++list.length;
}

bool JsonLists::show_a_course() const {
  return std::ranges::any_of(lists_, [](const List& list) {
    const std::string word = core::lower_case(list.name);
    return counter_of(word, word).kind != CounterKind::none || is_time_word(word) || names_a_curve(list.name);
  });
}

std::vector<std::size_t> JsonLists::lengths() const {
  std::set<std::size_t, std::greater<>> lengths;
  for (const List& list : lists_) lengths.insert(list.length);
  return {lengths.begin(), lengths.end()};
}

void JsonLists::visit_rows(std::size_t length, const std::function<void(JsonRecord&)>& visit) const {
  std::vector<std::pair<const List*, std::string_view>> columns;  // with what is left of each
  for (const List& list : lists_) {
    if (list.length == length) columns.emplace_back(&list, list.items);
  }
  JsonRecord record;
  for (std::size_t row = 0; row != length; ++row) {
    record.fields.clear();
    for (auto& [list, rest] : columns) {
      const std::string_view item = rest.substr(0, rest.find('\0'));
      rest.remove_prefix(item.size() + 1);
      record.line = list->line;
      record.fields.emplace_back(list->name, item);
    }
    visit(record);
  }
}

}  // namespace ringtap::importing
