// The last so many values of a series. It grows as needed, up to its length.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace ringtap::analysis {

class Window {
 public:
  explicit Window(std::size_t length) noexcept : length_{length} {}

  void append(std::span<const double> values) {
    while (!values.empty()) {
      const std::size_t count = std::min(values.size(), length_ - next_);
      if (next_ + count > values_.size()) values_.resize(next_ + count);
      std::copy_n(values.data(), count, &values_[next_]);
      next_ = next_ + count == length_ ? 0 : next_ + count;
      values = values.subspan(count);
    }
  }

  // Oldest first.
  std::vector<double> values() const {
    std::vector<double> ordered(values_.size());
    std::rotate_copy(values_.begin(), values_.begin() + static_cast<std::ptrdiff_t>(next_), values_.end(),
                     ordered.begin());
    return ordered;
  }

 private:
  std::vector<double> values_;
  std::size_t length_;
  std::size_t next_ = 0;
};

}  // namespace ringtap::analysis
