// A pointer whose object is copied with it, so that a rare or a polymorphic part can be in a plain value.
#pragma once

#include <memory>

namespace ringtap::analysis {

template <class T>
class Owned : public std::unique_ptr<T> {
 public:
  explicit Owned(std::unique_ptr<T> object) noexcept : std::unique_ptr<T>{std::move(object)} {}
  Owned(const Owned& other) : std::unique_ptr<T>{other ? other->clone() : nullptr} {}
  Owned(Owned&&) noexcept = default;
  Owned& operator=(Owned&&) noexcept = default;
};

}  // namespace ringtap::analysis
