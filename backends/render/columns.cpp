#include "render/columns.hpp"

#include <algorithm>

namespace ringtap::render {

std::string in_columns(const std::vector<Cells>& rows, std::string_view alignment, std::size_t widest) {
  const auto width_of = [&](const std::string& cell) {  // in UTF-8 characters
    const auto characters = std::ranges::count_if(cell, [](char c) { return (c & 0xc0) != 0x80; });
    return std::min(static_cast<std::size_t>(characters), widest);
  };
  std::vector<std::size_t> widths(alignment.size());
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i != row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string out;
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i != row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      out.append("  ").append(alignment[i] == '<' ? row[i] + padding : padding + row[i]);
    }
    out.erase(out.find_last_not_of(' ') + 1) += '\n';
  }
  return out;
}

}  // namespace ringtap::render
