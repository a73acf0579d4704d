// Where a process is, in short: what the evidence of its stall or its death says first.
#pragma once

#include <span>

#include <ringtap/anomaly.hpp>

namespace ringtap::explain {

// A figure of such evidence: 1 if it may be waiting for other ranks there, and else 0.
inline constexpr const char* in_collective = "in_collective";

struct Place {
  std::string scope;  // these two may be empty
  std::string line;
  double seconds = 0;  // in the scope
  bool is_in_collective = false;

  static Place of(std::span<const Evidence> evidence);

  bool is_known() const noexcept { return !scope.empty() || !line.empty(); }
  bool is_same_as(const Place& other) const noexcept { return scope == other.scope && line == other.line; }

  // `in "load" (for 5 s), at train.py:41 in fetch`, safe to print.
  std::string text(bool with_time) const;
};

}  // namespace ringtap::explain
