// Another process's spool, found in shared memory: whether that process lives, and folding what it left
// into its recording.
#pragma once

#include <memory>

#include "recording/spool_reader.hpp"

namespace ringtap::recording {

class Leftover {
 public:
  // Null if it has gone. Throws std::system_error.
  static std::unique_ptr<Leftover> open(const std::filesystem::path& path);

  Leftover(std::filesystem::path path, File file) noexcept : path_{std::move(path)}, file_{std::move(file)} {}
  ~Leftover();

  const File& file() const noexcept { return file_; }

  // By its lock, and never by a process id, which means nothing in another container.
  bool is_alive() const { return file_.is_locked_elsewhere(life_lock); }

  // The rest requires that its process is dead.

  // Throws FormatError.
  const SpoolReader& reader();

  // Whether its stream is in `directory`, or has no segment yet and was meant for there. The path alone
  // will not do: a run may have been moved, or deleted and begun anew.
  bool belongs_in(const std::filesystem::path& directory);

  // Whether its stream is also still where it was recorded, which is not `directory`.
  bool was_copied_to(const std::filesystem::path& directory);

  // Takes the recovery lock. Returns false if another process has claimed it, or freed it.
  bool claim() const { return file_.try_lock(recovery_lock) && !is_freed(); }
  bool is_freed() const { return file_.status().st_nlink == 0; }

  // Requires claim(). Completes the stream and frees the spool, and returns the events that it
  // added. If it throws or is killed, doing it again gives the same result.
  std::uint64_t fold_into(const std::filesystem::path& directory);
  void free() const;

 private:
  const std::filesystem::path path_;
  const File file_;
  std::unique_ptr<SpoolReader> reader_;
};

}  // namespace ringtap::recording
