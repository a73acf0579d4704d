#include "recording/leftover.hpp"

#include <fcntl.h>

#include <algorithm>

namespace ringtap::recording {

namespace fs = std::filesystem;

std::unique_ptr<Leftover> Leftover::open(const fs::path& path) {
  std::optional<File> file = File::if_exists(path, O_RDWR | O_NOFOLLOW);
  if (!file || !S_ISREG(file->status().st_mode)) return nullptr;
  return std::make_unique<Leftover>(path, std::move(*file));
}

// Closing would not be enough if the host has forked meanwhile.
Leftover::~Leftover() { file_.unlock(recovery_lock); }

const SpoolReader& Leftover::reader() {
  if (!reader_) reader_ = std::make_unique<SpoolReader>(file_);
  return *reader_;
}

bool Leftover::belongs_in(const fs::path& directory) {
  const std::string_view stream = text_of(reader().properties(), key::stream);
  const Place place = reader().place();
  std::error_code ignored;
  if (fs::exists(segment_path(directory, stream, place.segment), ignored)) return true;
  if (place.bytes == 0) {
    const auto resolved = [&](const fs::path& path) {
      return fs::weakly_canonical(fs::absolute(path) / "", ignored) / "";
    };
    const std::string_view meant_for = text_of(reader().properties(), key::directory);
    return meant_for == directory.native() ||
           (!meant_for.empty() && resolved(meant_for) == resolved(directory) && !ignored);
  }
  return std::any_of(fs::directory_iterator{directory, ignored}, {}, [&](const fs::directory_entry& entry) {
    return entry.path().filename().native().starts_with(stream);
  });
}

bool Leftover::was_copied_to(const fs::path& directory) {
  const fs::path original = text_of(reader().properties(), key::directory);
  std::error_code ignored;
  return !original.empty() &&
         fs::exists(
             segment_path(original, text_of(reader().properties(), key::stream), reader().place().segment),
             ignored) &&
         !fs::equivalent(original, directory, ignored);
}

// The spool is not changed until it is freed, and all else is a function of it: whatever follows its
// place on disk (a block that it also has, or an earlier attempt at this) is written anew.
std::uint64_t Leftover::fold_into(const fs::path& directory) {
  const SpoolReader& spool = reader();
  const std::string_view stream = text_of(spool.properties(), key::stream);
  const Place start = spool.place();
  if (start.bytes != 0) {
    const auto last = File::if_exists(segment_path(directory, stream, start.segment), O_WRONLY | O_NOFOLLOW);
    if (last && last->size() > start.bytes) last->truncate(start.bytes);
    if (last) last->sync();
  }

  StreamWriter writer{directory, spool.properties(), spool.catalogue(), StreamWriter::one_segment, start};
  const SpoolReader::Remainder remainder = spool.read([&](std::span<Record> block) { writer.write(block); });
  Properties ending{{key::end, config::ended_recovered},
                    {key::dropped, std::to_string(remainder.shortfall.dropped)},
                    {key::unrecorded, std::to_string(remainder.shortfall.unrecorded)}};
  if (remainder.is_incomplete) ending.emplace(key::incomplete, "1");
  writer.end(ending);
  free();
  return writer.place().events - start.events;
}

// A child that the host has forked meanwhile holds the file open, and would keep its memory.
void Leftover::free() const {
  fs::remove(path_);
  file_.truncate(0);
}

}  // namespace ringtap::recording
