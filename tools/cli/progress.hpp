// A line on standard error that says how far long work has come. Only a terminal gets it.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace ringtap::cli {

class Progress {
 public:
  // `what` is counted, in millions: "bytes", "events".
  explicit Progress(std::string_view what) noexcept;
  ~Progress();  // takes the line away

  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // `total` is 0 if it is not known.
  void report(std::uint64_t done, std::uint64_t total = 0);

 private:
  std::string_view what_;
  std::chrono::steady_clock::time_point next_;
  bool is_shown_ = false;
};

}  // namespace ringtap::cli
