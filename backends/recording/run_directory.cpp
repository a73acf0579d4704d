#include "recording/run_directory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "recording/block.hpp"
#include "recording/leftover.hpp"
#include "recording/recovery.hpp"

namespace ringtap::recording {
namespace {

namespace fs = std::filesystem;

using Streams = std::map<std::string, StoredStream, std::less<>>;

class HeaderReader {
 public:
  // The segment's properties. Where they are lost, its name says whose it is.
  Properties read(const fs::path& path, const File& file) {
    Properties properties;
    SegmentScanner scanner{file.size()};
    while (const auto piece = scanner.next(file)) {
      if (!piece->header) continue;
      if (piece->header->kind != BlockKind::entries) break;
      if (const auto entries = decoder_.content(*piece->header, piece->frame))
        translator_.read_entries(*entries, properties);
      if (properties.contains(key::stream)) break;
    }
    const std::string stem = path.stem();
    const std::size_t dash = stem.rfind('-');
    properties.emplace(key::stream, stem.substr(0, dash));
    properties.emplace(key::segment, stem.substr(dash + 1));
    return properties;
  }

 private:
  core::Catalogue unused_;
  Translator translator_{unused_};
  BlockDecoder decoder_;
};

void add_segment(const fs::path& path, HeaderReader& headers, Streams& streams) {
  const auto file = File::if_exists(path, O_RDONLY);
  if (!file) return;  // rotated away just now
  Properties properties = headers.read(path, *file);
  const StoredSegment segment{path, number_of(properties, key::segment).value_or(0), file->size()};
  StoredStream& stream = streams[properties[key::stream]];

  const auto place = std::ranges::lower_bound(stream.segments, segment.number, {}, &StoredSegment::number);
  if (!stream.properties.contains(key::id) ||
      (place == stream.segments.begin() && properties.contains(key::id)))
    stream.properties = std::move(properties);
  if (place == stream.segments.end() || place->number != segment.number) {
    stream.segments.insert(place, segment);
  } else if (segment.size > place->size) {  // one is a copy of the other
    *place = segment;
  }
}

void add_spool(const fs::path& path, const fs::path& directory, StoredStream* stream, StoredRun& run) {
  const auto leftover = Leftover::open(path);
  if (!leftover || !SpoolReader::is_made(leftover->file())) return;
  const bool is_alive = leftover->is_alive();
  if (stream != nullptr) {
    stream->spool = is_alive ? SpoolState::alive : SpoolState::dead;
    stream->spool_path = path;
  } else if (!leftover->belongs_in(directory)) {
    return;
  }
  (is_alive ? run.live_spools : run.dead_spools).push_back(path);
}

void find_spools(const fs::path& path, const fs::path& shm_folder, StoredRun& run) {
  std::set<fs::path> folders{shm_folder};
  std::map<std::string, StoredStream*> streams_by_id;
  for (StoredStream& stream : run.streams) {
    const std::string_view name = text_of(stream.properties, key::stream);
    streams_by_id.emplace(name.substr(name.rfind('-') + 1), &stream);
    folders.insert(fs::path{text_of(stream.properties, key::spool)}.parent_path());
  }
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  std::set<fs::path> seen;  // two folders may be one
  for (const fs::path& folder : folders) {
    for (const fs::path& spool : list_spools(folder, exists ? status.st_uid : geteuid())) {
      if (!seen.insert(spool.filename()).second) continue;
      const auto found = streams_by_id.find(spool.native().substr(spool.native().rfind('-') + 1));
      try {
        add_spool(spool, path, found != streams_by_id.end() ? found->second : nullptr, run);
      } catch (const std::runtime_error&) {  // not ours to open, or not known to be of this run
      }
    }
  }
}

// By when they began. The wall clock may have been set back in between, so those of one boot of one machine
// then trade places until they are in the order of its uptime.
void put_in_order(std::vector<StoredStream>& streams) {
  const auto by = [](const char* key) {
    return [=](const StoredStream& stream) { return number_of(stream.properties, key); };
  };
  std::ranges::stable_sort(streams, {}, by(key::started));
  std::map<std::string, std::vector<std::size_t>> places;
  for (std::size_t place = 0; place != streams.size(); ++place) {
    if (streams[place].properties.contains(key::boot))
      places[streams[place].properties[key::boot]].push_back(place);
  }
  for (const auto& [boot, own] : places) {
    std::vector<StoredStream> of_boot;
    for (const std::size_t place : own) of_boot.push_back(std::move(streams[place]));
    std::ranges::stable_sort(of_boot, {}, by(key::uptime));
    for (std::size_t i = 0; i != own.size(); ++i) streams[own[i]] = std::move(of_boot[i]);
  }
}

// A process that has started the other ranks of its node is the first of them.
void name_launchers(std::vector<StoredStream>& streams) {
  std::map<std::pair<std::string_view, std::string_view>, Properties*>
      unranked;  // the latest, by host and pid
  for (StoredStream& stream : streams) {
    Properties& own = stream.properties;
    if (!own.contains(key::rank)) unranked[{text_of(own, key::host), text_of(own, key::pid)}] = &own;
    const auto launcher = unranked.find({text_of(own, key::host), text_of(own, key::launcher_pid)});
    if (launcher != unranked.end() && own.contains(key::launcher_rank))
      launcher->second->emplace(key::rank, own[key::launcher_rank]);
  }
}

void measure_last_segment(StoredStream& stream) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(stream.segments.back().path, error);
  if (!error) stream.segments.back().size = size;
}

}  // namespace

std::vector<fs::path> segment_files(const fs::path& path) {
  if (!fs::exists(path)) return {};
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator{path}) {
    // With a dot first it is not ours: macOS leaves such companions in archives.
    if (entry.path().extension() == segment_extension && !entry.path().filename().native().starts_with('.') &&
        entry.is_regular_file())
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

// The spool first: all that a dead process wrote is on the disk by then.
void refresh(StoredStream& stream) {
  if (stream.spool == SpoolState::alive) {
    const auto leftover = Leftover::open(stream.spool_path);
    stream.spool = !leftover ? SpoolState::none : leftover->is_alive() ? SpoolState::alive : SpoolState::dead;
  }
  measure_last_segment(stream);
}

bool is_recording(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored) || path.extension() == segment_extension) return true;
  if (!fs::is_regular_file(path, ignored) || access(path.c_str(), R_OK) != 0) return false;
  const Preamble preamble;
  return File{path, O_RDONLY}.read(0, sizeof preamble.magic) == bytes_of(preamble.magic);
}

StoredRun open_run(const fs::path& path, const fs::path& shm_folder) {
  Streams streams;
  HeaderReader headers;
  for (const fs::path& file : segment_files(path)) {
    const std::string prefix = file != path ? core::printable(file.filename().native()) + ": " : "";
    try {
      add_segment(file, headers, streams);
    } catch (const std::runtime_error& error) {
      throw FormatError{prefix + error.what()};
    }
  }
  StoredRun run;
  for (auto& [name, stream] : streams) run.streams.push_back(std::move(stream));
  put_in_order(run.streams);
  name_launchers(run.streams);
  find_spools(path, shm_folder, run);

  // Last, so that a process that has ended since the listing does not seem to have lost its end.
  std::ranges::for_each(run.streams, measure_last_segment);
  return run;
}

}  // namespace ringtap::recording
