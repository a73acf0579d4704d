// Tags say whom a request was for and where it ran. They make no series: they are for blame.
#pragma once

#include <initializer_list>
#include <string_view>

#include <ringtap/names.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

inline constexpr std::size_t max_tags = 8;

RINGTAP_API NameId intern_tags(const LabelText* pairs, std::size_t count);
RINGTAP_API std::string_view tag_value(NameId tags, std::string_view key) noexcept;

}  // namespace detail

/// An interned set of up to eight keys, each with a value. As an event's field it takes four bytes.
///
///     const ringtap::Tags tags{{"tenant", tenant}, {"worker", worker}};
///     ringtap::inference::Span request{{.model = model, .tags = tags}};
///
/// Any thread may make, copy and use one, and it is valid for the life of the process. Making one for each
/// request is fine: a known set is found without allocating, and as a rule without a lock.
///
/// Memory is bounded. Keys and values are cut to 256 bytes. After 1,024 values of one key, its new values
/// become "(other)", and the other keys of the set keep theirs. docs/events.md has all the limits.
/// The constructors throw std::invalid_argument for more than eight keys, or an empty or a repeated one.
class Tags {
 public:
  constexpr Tags() noexcept = default;

  /// The order of the pairs does not matter.
  RINGTAP_INLINE explicit Tags(std::initializer_list<detail::LabelText> pairs)
      : id_{RINGTAP_ENABLED ? detail::intern_tags(pairs.begin(), pairs.size()) : 0} {}

  /// `pairs` is any container of string pairs, such as a std::map.
  template <class Pairs, class = typename Pairs::value_type::first_type>
  RINGTAP_INLINE explicit Tags(const Pairs& pairs) {
    detail::LabelText texts[detail::max_tags + 1];  // one more, so that too many are noticed
    std::size_t count = 0;
    for (const auto& pair : pairs) {
      if (count <= detail::max_tags) texts[count++] = {pair.first, pair.second};
    }
    id_ = RINGTAP_ENABLED ? detail::intern_tags(texts, count) : 0;
  }

  /// False for an empty set, and always under RINGTAP_DISABLE.
  constexpr bool has_value() const noexcept { return id_ != 0; }
  /// Lasts for the life of the process. Empty if the set has no such key.
  RINGTAP_INLINE std::string_view value_of(std::string_view key) const noexcept {
    return RINGTAP_ENABLED ? detail::tag_value(id_, key) : std::string_view{};
  }

  friend constexpr bool operator==(Tags a, Tags b) noexcept { return a.id_ == b.id_; }
  friend constexpr bool operator!=(Tags a, Tags b) noexcept { return a.id_ != b.id_; }

 private:
  friend struct detail::Codec<Tags>;
  detail::NameId id_ = 0;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
