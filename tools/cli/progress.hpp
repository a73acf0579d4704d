// A line on standard error that says how far long work has come. Only a terminal gets it.
#pragma once

#include <unistd.h>

#include <iostream>

#include <ringtap/reader.hpp>

#include "core/format.hpp"

namespace ringtap::cli {

class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (is_shown_) std::cerr << clear_line;
  }

  void report(const ReadProgress& read) {
    if (Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::milliseconds{200};
    is_shown_ = true;
    std::cerr << (clear_line + ("ringtap: read " + core::format_count(read.done / 1'000'000)) + " million ")
                         .append(read.unit) +
                     (read.total != 0 ? ", " + std::to_string(100 * read.done / read.total) + '%' : "");
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr const char* clear_line = "\r\x1b[K";

  Clock::time_point next_ =
      isatty(STDERR_FILENO) != 0 ? Clock::now() + std::chrono::milliseconds{500} : Clock::time_point::max();
  bool is_shown_ = false;
};

}  // namespace ringtap::cli
