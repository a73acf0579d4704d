// What is thrown for a file that cannot be read. The message names the cause, and the cure if there is
// one.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace ringtap::importing {

struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;

  InputError(std::uint64_t line, const std::string& what)
      : std::runtime_error{"line " + std::to_string(line) + ": " + what} {}
};

}  // namespace ringtap::importing
