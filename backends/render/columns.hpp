// Rows of text as columns, for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringtap::render {

using Cells = std::vector<std::string>;

// `alignment` has '<' or '>' for each column. A cell of more than `widest` characters widens only its own
// row.
std::string in_columns(const std::vector<Cells>& rows, std::string_view alignment,
                       std::size_t widest = std::string::npos);

}  // namespace ringtap::render
