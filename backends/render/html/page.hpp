// Analyses as one HTML file that needs nothing else.
#pragma once

#include <ostream>
#include <span>

#include "render/html/trace.hpp"

namespace ringtap::render {

// The analysis of one path.
struct Run {
  std::string name{};
  Snapshot snapshot{};
  Traces traces{};
};

inline constexpr std::size_t most_runs = 16;

// Thins the runs' traces in place, to what a page can hold.
void write_page(std::span<Run> runs, std::ostream& out);

// page.html, with its styles and scripts in it, cut in two where the data goes. CMake writes the definitions.
extern const char* const page_before_data;
extern const char* const page_after_data;

}  // namespace ringtap::render
