// Hashes and compares names by whole words, inline. Calls of a general hash and of memcmp() would together
// cost as much as the emit. No byte outside the name is read.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include <ringtap/detail/config.hpp>

namespace ringtap::c {

// A view of a name, with its first and its last word. These may overlap, and for a name of up to 16 bytes
// they are all of it.
class NameKey {
 public:
  constexpr NameKey() noexcept = default;

  // `name` is not empty.
  RINGTAP_INLINE explicit NameKey(std::string_view name) noexcept : name_{name} {
    if (RINGTAP_LIKELY(name.size() >= sizeof(std::uint64_t))) {
      read_ends<std::uint64_t>();
    } else if (name.size() >= sizeof(std::uint32_t)) {
      read_ends<std::uint32_t>();
    } else if (name.size() >= sizeof(std::uint16_t)) {
      read_ends<std::uint16_t>();
    } else {
      read_ends<std::uint8_t>();
    }
  }

  // Every byte counts in its high bits, as in any multiplicative hash, so take those.
  RINGTAP_INLINE std::uint64_t hash() const noexcept {
    std::uint64_t hash = first_ + name_.size();
    for (std::size_t at = word; at + word < name_.size(); at += word) hash = mix(hash) ^ read(at);
    return (mix(hash) ^ last_) * golden_ratio;
  }

  RINGTAP_INLINE bool operator==(const NameKey& other) const noexcept {
    if (first_ != other.first_ || last_ != other.last_ || name_.size() != other.name_.size()) return false;
    for (std::size_t at = word; at + word < name_.size(); at += word) {
      if (read(at) != other.read(at)) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t word = sizeof(std::uint64_t);
  static constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;  // 2^64 over it

  // The swap brings the well-mixed high bytes down, for the next product to spread.
  RINGTAP_INLINE static std::uint64_t mix(std::uint64_t hash) noexcept {
    return __builtin_bswap64(hash * golden_ratio);
  }

  template <class Word = std::uint64_t>
  RINGTAP_INLINE Word read(std::size_t at) const noexcept {
    Word bytes = 0;
    std::memcpy(&bytes, name_.data() + at, sizeof bytes);
    return bytes;
  }

  template <class Word>
  RINGTAP_INLINE void read_ends() noexcept {
    first_ = read<Word>(0);
    last_ = read<Word>(name_.size() - sizeof(Word));
  }

  std::string_view name_;
  std::uint64_t first_ = 0;
  std::uint64_t last_ = 0;
};

}  // namespace ringtap::c
