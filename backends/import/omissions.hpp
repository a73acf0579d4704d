// Things of one kind that were left out: how many, and the first.
#pragma once

#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::importing {

struct Omissions {
  std::uint64_t count = 0;
  std::string first;

  void add(std::uint64_t line, std::string_view text) {
    if (count++ == 0) first = core::quote(text) + " on line " + std::to_string(line);
  }

  void add(const std::string& what, std::uint64_t times = 1) {
    if (count == 0) first = what;
    count += times;
  }

  void note(std::string_view one, std::string_view many, std::vector<std::string>& notes) const {
    if (count != 0) notes.push_back(core::count_of(count, one, many) + "; the first: " + first);
  }

  std::string describe(std::string_view one, std::string_view many) const {
    return core::count_of(count, one, many) + (count == 1 ? " (" : " (the first is ") + first + ')';
  }
};

}  // namespace ringtap::importing
