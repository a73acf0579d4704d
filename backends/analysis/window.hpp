// The last so many values of a series. It grows as needed, up to its length.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "analysis/prefetch.hpp"

namespace ringtap::analysis {

template <class T>
class Window {
 public:
  explicit Window(std::size_t length) noexcept : length_{length} {}

  std::size_t length() const noexcept { return length_; }

  void append(std::span<const T> values) {
    while (!values.empty()) {
      const std::size_t count = std::min(values.size(), length_ - next_);
      if (next_ + count > values_.size()) values_.resize(next_ + count);
      std::copy_n(values.data(), count, &values_[next_]);
      next_ = next_ + count == length_ ? 0 : next_ + count;
      values = values.subspan(count);
    }
  }

  // Prefetches where the next `count` values will go.
  void prefetch(std::size_t count) const noexcept {
    analysis::prefetch(values_.data() + next_, std::min(count, values_.size() - next_) * sizeof(T));
  }

  // Both give the oldest first.
  std::vector<T> values() const { return latest(length_); }
  std::vector<T> latest(std::size_t most) const {
    const std::size_t count = std::min(most, values_.size());
    const std::size_t newer = std::min(count, next_);
    std::vector<T> ordered(values_.data() + values_.size() - (count - newer),
                           values_.data() + values_.size());
    ordered.insert(ordered.end(), values_.data() + next_ - newer, values_.data() + next_);
    return ordered;
  }

 private:
  std::vector<T> values_;
  std::size_t length_;
  std::size_t next_ = 0;
};

}  // namespace ringtap::analysis
