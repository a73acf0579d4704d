// A file, or standard input, a piece at a time.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace ringtap::importing {

// Thrown for a file that cannot be read. The message names the cause, and the cure if there is one.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;

  InputError(std::uint64_t line, const std::string& what)
      : std::runtime_error{"line " + std::to_string(line) + ": " + what} {}
};

// Told the bytes read so far, and those in all (0 if that is not known).
using ProgressReport = std::function<void(std::uint64_t done, std::uint64_t total)>;

// It throws InputError.
class Input {
 public:
  // "-" is standard input. It ends after `most_bytes`.
  Input(const std::filesystem::path& path, ProgressReport report,
        std::optional<std::uint64_t> most_bytes = {});

  // The first piece, with no byte order mark, until next() has passed it. It holds a header and a row of
  // any length.
  std::string_view start() const noexcept { return start_; }
  bool is_all_in_start() const noexcept { return std::feof(file_.get()) != 0 || done_ == most_bytes_; }

  // From the first piece on. Empty at the end. A piece lasts until the next call.
  std::string_view next();

 private:
  std::string_view read();

  std::shared_ptr<std::FILE> file_;
  ProgressReport report_;
  std::uint64_t most_bytes_;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
  std::vector<char> buffer_;
  std::string_view start_;
};

}  // namespace ringtap::importing
