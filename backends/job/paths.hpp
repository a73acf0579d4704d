// The paths that users give: telling a recording from any other file, naming them in errors, and never
// writing over one.
#pragma once

#include <functional>
#include <ostream>

#include "core/text.hpp"
#include "job/temporary_file.hpp"
#include "recording/run_directory.hpp"

namespace ringtap::job {

// Nothing for a user's file, or a directory with no recording in it. Throws if there is no such path.
std::optional<recording::StoredRun> find_recording(const std::filesystem::path& path);
recording::StoredRun require_recording(const std::filesystem::path& path);

// What a path names.
struct Source {
  // A pipe that is to be read twice is first copied to a file.
  Source(const std::filesystem::path& named, bool is_read_twice);
  explicit Source(recording::StoredRun run) : recording{std::move(run)} {}

  std::optional<recording::StoredRun> recording;
  std::filesystem::path path;  // of any other file, or of its copy
  std::optional<TemporaryFile> copy;
};

// The same, but that a directory of runs gives way to those: its folders that hold a recording, by name.
std::vector<std::string> runs_in(const std::vector<std::string>& paths);

// What a reader of the run should know of processes that live, or that wait to be recovered.
std::vector<std::string> notes_on_spools(const recording::StoredRun& run);

inline void check_decimal_mark(std::optional<char> mark) {
  if (mark && mark != '.' && mark != ',')
    throw std::invalid_argument{"ringtap: a decimal mark is '.' or ','"};
}

// Returns work(). Its errors gain the path: "ringtap: path: cause".
template <class Work>
auto naming(const std::string& path, Work work) {
  const auto named = [&](const std::string& cause) {
    return std::runtime_error{"ringtap: " + core::printable(path) + ": " + cause};
  };
  try {
    return work();
  } catch (const std::filesystem::filesystem_error& error) {
    throw named(error.code().message());
  } catch (const std::runtime_error& error) {
    if (std::string_view{error.what()}.starts_with("ringtap: ")) throw;
    throw named(error.what());
  }
}

// Throws std::runtime_error if the file cannot be written, is one of `inputs`, or holds events.
void write_file(const std::string& path, const std::vector<std::string>& inputs,
                const std::function<void(std::ostream&)>& write);

}  // namespace ringtap::job
