// What the fuzzers share: a folder for their input, and doing to a recording all that the command can.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "job/analysis.hpp"
#include "job/event_reader.hpp"
#include "job/line_export.hpp"
#include "render/line_writer.hpp"
#include "render/printers.hpp"

namespace ringtap::fuzz {

// This process's own, which goes when it exits.
inline const std::filesystem::path& folder() {
  static const struct Folder {
    std::filesystem::path path =
        (access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path()) /
        ("ringtap-fuzz-" + std::to_string(getpid()));
    Folder() { create_directory(path); }
    ~Folder() {
      std::error_code ignored;
      remove_all(path, ignored);
    }
  } own;
  return own.path;
}

inline void write_file(const std::filesystem::path& path, std::string_view contents) {
  std::ofstream{path, std::ios::binary} << contents;
}

// A refusal is in order. Any other exception, and whatever a sanitizer sees, is a finding.
inline void replay(const std::filesystem::path& directory, std::size_t choice) try {
  const recording::StoredRun run = recording::open_run(directory, {});
  std::ostringstream out;
  const auto printer = render::make_printer(static_cast<render::Format>(choice % 3), out);
  for (const auto events = job::merge_streams(run); const auto event = events->next();)
    printer->survey(event->schema());
  printer->begin();
  const auto events = job::merge_streams(run);
  while (const auto event = events->next()) printer->print(*event);
  printer->finish();
  render::LineWriter lines{out};
  job::export_lines(run, {}, [&](const Event& event, const config::LineContext& context) {
    lines.write(event, context);
    return true;
  });
  const Snapshot snapshot = job::analyze_recording(run);
  out << to_json(snapshot) << to_string(snapshot);
} catch (const recording::FormatError&) {
} catch (const std::invalid_argument&) {  // stored options that are out of range
}

}  // namespace ringtap::fuzz
