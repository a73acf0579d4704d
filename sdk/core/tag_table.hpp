// The sets of tags that a catalogue knows, and how a set gives way when there are too many: the key with the
// most values loses its value first, so a user's id never costs the name of the worker beside it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include <ringtap/event.hpp>

#include "core/stable_vector.hpp"

namespace ringtap::core {

// What stands for every name that came after a cap was reached.
inline constexpr std::string_view other_name = "(other)";
inline constexpr std::uint16_t other_id = 1;  // as a label, a series, an experiment and a set of tags

inline constexpr std::size_t max_tag_bytes = 256;  // of a key or a value: enough for a route or a host

// A full table of sets with three short tags takes some 8 MB.
struct TagLimits {
  std::size_t keys = 128;
  std::size_t values_per_key = 1024;
  std::size_t sets = 16'384;
};

// For a reader, whose one catalogue has the tags of many processes.
inline constexpr TagLimits most_tags{4096, 65'536, std::size_t{1} << 18U};

struct TagSet {
  Labels pairs;
  std::string text;  // "key=value, key=value"

  // Whether it has exactly these, in any order.
  bool equals(std::span<const detail::LabelText> others) const noexcept;
};

// The same for any order.
std::size_t hash_of_tags(std::span<const detail::LabelText> pairs) noexcept;

// Calls of add() must take turns. Looking up an id that it returned needs no lock.
class TagTable {
 public:
  TagTable();

  struct Added {
    detail::NameId id = 0;
    std::string_view crowded_key;  // one of the caller's that lost its value, if any did
  };

  // It allocates only for what is new or too long. Throws std::invalid_argument as the constructor of Tags.
  Added add(std::span<const detail::LabelText> given, const TagLimits& limits);

  // One past the highest id. Id 0 is the empty set, and other_id has only other_name, as key and value.
  std::size_t size() const noexcept { return sets_.size(); }
  const TagSet& operator[](detail::NameId id) const noexcept { return sets_[id]; }

 private:
  static constexpr std::size_t reserved_ids = 2;

  std::size_t admit_value(detail::LabelText& pair, const TagLimits& limits);
  std::optional<detail::NameId> find(std::span<const detail::LabelText> pairs) const noexcept;
  detail::NameId insert(std::span<const detail::LabelText> pairs);

  StableVector<TagSet, most_tags.sets + reserved_ids> sets_;
  std::unordered_multimap<std::size_t, detail::NameId> ids_;  // by hash
  // By key, the hashes of its values. They are only counted, so a collision does no harm.
  std::map<std::string, std::unordered_set<std::size_t>, std::less<>> values_;
};

}  // namespace ringtap::core
