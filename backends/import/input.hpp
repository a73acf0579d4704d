// A file, or standard input, a piece at a time. gzip is unpacked.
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

// For text that would be shown garbled, as a name in Windows-1252 would. Throws InputError.
void require_utf8(std::string_view text, std::uint64_t line);

// Told the bytes read so far, and those in all (0 if that is not known).
using ProgressReport = std::function<void(std::uint64_t done, std::uint64_t total)>;

class Gunzip;

// It throws InputError.
class Input {
 public:
  // "-" is standard input. It ends after `most_bytes` of the file.
  Input(std::filesystem::path path, ProgressReport report, std::optional<std::uint64_t> most_bytes = {});

  const std::filesystem::path& path() const noexcept { return path_; }

  // The first piece, with no byte order mark, until next() has passed it. It holds a header and a row of
  // any length.
  std::string_view start() const noexcept { return start_; }
  bool is_all_in_start() const noexcept { return is_all_in_start_; }

  // From the first piece on. Empty at the end. A piece lasts until the next call.
  std::string_view next();

  // The same from its start, unless it is a pipe.
  std::optional<Input> again() const;

 private:
  std::string_view read();
  std::string_view read_file();

  std::filesystem::path path_;
  std::shared_ptr<std::FILE> file_;
  std::shared_ptr<Gunzip> gunzip_;
  ProgressReport report_;
  std::uint64_t most_bytes_;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
  std::vector<char> buffer_;
  std::string_view start_;
  bool is_all_in_start_ = false;
};

}  // namespace ringtap::importing
