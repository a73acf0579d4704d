#include "core/tag_table.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>

#include <boost/container/static_vector.hpp>
#include <boost/container_hash/hash.hpp>

#include "core/text.hpp"

namespace ringtap::core {
namespace {

using detail::LabelText;
using detail::max_tags;

using TagPairs = boost::container::static_vector<LabelText, max_tags>;
using CutTexts = boost::container::static_vector<std::string, 2 * max_tags>;

// What had to be cut is kept in `cut`.
TagPairs checked_tags(std::span<const LabelText> given, CutTexts& cut) {
  if (given.size() > max_tags) throw std::invalid_argument{"ringtap: a set of tags has 8 keys at most"};
  const auto fitted = [&](std::string_view text) -> std::string_view {
    return text.size() <= max_tag_bytes ? text : cut.emplace_back(shorten(text, max_tag_bytes));
  };
  TagPairs pairs;
  for (const LabelText& pair : given) {
    if (pair.key.empty()) throw std::invalid_argument{"ringtap: a tag needs a key"};
    const std::string_view key = fitted(pair.key);
    if (std::ranges::count(pairs, key, &LabelText::key) != 0)
      throw std::invalid_argument{"ringtap: a set of tags has the key " + quote(key) + " twice"};
    pairs.push_back({key, fitted(pair.value)});
  }
  return pairs;
}

// Keys that can combine in very many ways get only half of the table. The rest is for the sets that they
// give way to, and for those with few values that come later.
std::size_t room_for_sets(std::span<const std::size_t> values_of_keys, const TagLimits& limits) noexcept {
  const double combinations = std::accumulate(
      values_of_keys.begin(), values_of_keys.end(), 1.0, [](double product, std::size_t values) {
        return product * static_cast<double>(std::max<std::size_t>(values, 1));
      });
  return 4 * combinations <= static_cast<double>(limits.sets) ? limits.sets : limits.sets / 2;
}

}  // namespace

bool TagSet::equals(std::span<const LabelText> others) const noexcept {
  return others.size() == pairs.size() && std::ranges::all_of(pairs, [&](const auto& own) {
           return std::ranges::any_of(others, [&](const LabelText& other) {
             return other.key == own.first && other.value == own.second;
           });
         });
}

std::size_t hash_of_tags(std::span<const LabelText> pairs) noexcept {
  constexpr std::hash<std::string_view> hash_text;
  std::size_t sum = 0;
  for (const LabelText& pair : pairs) {
    std::size_t hash = hash_text(pair.key);
    boost::hash_combine(hash, hash_text(pair.value));
    sum += hash;
  }
  return sum;
}

TagTable::TagTable() {
  insert({});
  insert(std::array{LabelText{other_name, other_name}});
}

TagTable::Added TagTable::add(std::span<const LabelText> given, const TagLimits& limits) {
  CutTexts cut;
  const TagPairs wanted = checked_tags(given, cut);
  if (const auto id = find({wanted.data(), wanted.size()})) return {*id, {}};

  Added added;
  TagPairs pairs;
  std::array<std::size_t, max_tags> values{};  // how many each pair's key has; 0 once it has lost its own
  std::array<std::string_view, max_tags> given_keys;
  for (std::size_t i = 0; i != wanted.size(); ++i) {
    LabelText pair = wanted[i];
    const std::size_t count = admit_value(pair, limits);
    if (pair.key != wanted[i].key || pair.value != wanted[i].value) added.crowded_key = given[i].key;
    if (std::ranges::count(pairs, pair.key, &LabelText::key) != 0) continue;  // a second key past the cap
    values[pairs.size()] = count;
    given_keys[pairs.size()] = given[i].key;
    pairs.push_back(pair);
  }

  for (const std::span<const LabelText> set{pairs.data(), pairs.size()};;) {
    if (const auto id = find(set)) return {*id, added.crowded_key};
    if (size() - reserved_ids < room_for_sets(values, limits)) return {insert(set), added.crowded_key};
    const auto widest = static_cast<std::size_t>(std::ranges::max_element(values) - values.begin());
    if (added.crowded_key.empty()) added.crowded_key = given_keys[widest];
    if (std::exchange(values[widest], 0) == 0) return {other_id, added.crowded_key};
    pairs[widest].value = other_name;
  }
}

// Returns how many values the pair's key has. Past a cap it changes the pair, and returns 0.
std::size_t TagTable::admit_value(LabelText& pair, const TagLimits& limits) {
  auto key = values_.find(pair.key);
  if (key == values_.end() && pair.key != other_name && values_.size() < limits.keys)
    key = values_.try_emplace(std::string{pair.key}).first;
  if (key == values_.end()) {
    pair = {other_name, other_name};
    return 0;
  }
  if (pair.value == other_name) return 0;
  auto& values = key->second;
  const std::size_t hash = std::hash<std::string_view>{}(pair.value);
  if (values.size() < limits.values_per_key) values.insert(hash);
  if (values.contains(hash)) return values.size();
  pair.value = other_name;
  return 0;
}

std::optional<detail::NameId> TagTable::find(std::span<const LabelText> pairs) const noexcept {
  for (auto [entry, end] = ids_.equal_range(hash_of_tags(pairs)); entry != end; ++entry) {
    if (sets_[entry->second].equals(pairs)) return entry->second;
  }
  return std::nullopt;
}

detail::NameId TagTable::insert(std::span<const LabelText> pairs) {
  TagSet set;
  for (const LabelText& pair : pairs) set.pairs.emplace(pair.key, pair.value);
  for (const auto& [key, value] : set.pairs)
    set.text.append(set.text.empty() ? "" : ", ").append(key).append("=").append(value);
  const auto id = static_cast<detail::NameId>(sets_.size());
  sets_.push_back(std::move(set));  // first, so that the map never holds an id without a set
  ids_.emplace(hash_of_tags(pairs), id);
  return id;
}

}  // namespace ringtap::core
