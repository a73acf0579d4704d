#include "job/paths.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include "core/format.hpp"
#include "import/event_files.hpp"

namespace ringtap::job {

namespace fs = std::filesystem;

std::optional<recording::StoredRun> find_recording(const fs::path& path) {
  if (path == "-" || (fs::exists(path) && !recording::is_recording(path))) return std::nullopt;
  recording::StoredRun run = recording::open_run(path, detail::option<std::string>("shm_directory"));
  if (!run.streams.empty() || !run.dead_spools.empty() || !run.live_spools.empty()) return run;
  if (!fs::exists(path)) throw std::system_error{std::make_error_code(std::errc::no_such_file_or_directory)};
  return std::nullopt;
}

recording::StoredRun require_recording(const fs::path& path) {
  if (auto run = find_recording(path)) return *std::move(run);
  throw std::runtime_error{
      fs::is_directory(path) ? "there is no recording (a *.ringtap file) in this directory itself"
                             : "this is no recording: name a run's directory, or one of its *.ringtap files"};
}

Source::Source(const fs::path& named, bool is_read_twice) : recording{find_recording(named)}, path{named} {
  if (recording || !is_read_twice || (named != "-" && !fs::is_other(named))) return;
  importing::Input input{named, {}};
  TemporaryFile& file = copy.emplace();
  for (std::string_view piece = input.next(); !piece.empty(); piece = input.next()) file.append(piece);
  path = file.path();
}

std::vector<std::string> runs_in(const std::vector<std::string>& paths) {
  std::vector<std::string> runs;
  for (const std::string& path : paths) {
    const auto has_recording = [](const fs::path& folder) {
      return fs::is_directory(folder) && !recording::segment_files(folder).empty();
    };
    std::set<std::string> inside;
    naming(path, [&] {
      if (!fs::is_directory(path) || has_recording(path)) return;
      for (const fs::directory_entry& entry : fs::directory_iterator{path}) {
        if (has_recording(entry.path())) inside.insert(entry.path());
      }
    });
    if (inside.empty()) inside.insert(path);
    runs.insert(runs.end(), inside.begin(), inside.end());
  }
  return runs;
}

std::vector<std::string> notes_on_spools(const recording::StoredRun& run) {
  std::vector<std::string> notes;
  if (!run.dead_spools.empty()) {
    notes.push_back(core::count_of(run.dead_spools.size(), "process has died and left its",
                                   "processes have died and left their") +
                    " last events in shared memory: `ringtap recover` on this directory adds them");
  }
  if (!run.live_spools.empty()) {
    notes.push_back(core::count_of(run.live_spools.size(), "process is", "processes are") +
                    " still running, and the last second may not be written yet");
  }
  return notes;
}

void write_file(const std::string& path, const std::vector<std::string>& inputs,
                const std::function<void(std::ostream&)>& write) {
  std::error_code ignored;
  const auto is_output = [&](const std::string& input) { return fs::equivalent(input, path, ignored); };
  const bool holds_events =
      fs::is_regular_file(path) &&
      (recording::is_recording(path) || importing::is_event_file(importing::Input{path, {}}.start()));
  if (std::ranges::any_of(inputs, is_output) || holds_events)
    throw std::runtime_error{core::quote(path) + " is an input or a recording; name another file to write"};
  std::ofstream file{path, std::ios::binary};
  if (file) write(file);
  file.close();
  if (!file)
    throw std::system_error{errno, std::generic_category(), core::quote(path) + " cannot be written"};
}

}  // namespace ringtap::job
