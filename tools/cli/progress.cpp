#include "cli/progress.hpp"

#include <unistd.h>

#include <iostream>

#include "core/format.hpp"

namespace ringtap::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds first_delay{500};
constexpr std::chrono::milliseconds interval{200};
constexpr std::string_view clear_line = "\r\x1b[K";

}  // namespace

Progress::Progress(std::string_view what) noexcept
    : what_{what},
      next_{isatty(STDERR_FILENO) != 0 ? Clock::now() + first_delay : Clock::time_point::max()} {}

Progress::~Progress() {
  if (is_shown_) std::cerr << clear_line;
}

void Progress::report(std::uint64_t done, std::uint64_t total) {
  if (Clock::now() < next_) return;
  next_ = Clock::now() + interval;
  is_shown_ = true;
  std::cerr << (std::string{clear_line} + "ringtap: read " + core::format_count(done / 1'000'000) +
                " million ")
                       .append(what_) +
                   (total != 0 ? ", " + std::to_string(100 * done / total) + '%' : "");
}

}  // namespace ringtap::cli
