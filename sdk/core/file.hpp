// An open file. No child of exec() inherits it, and errors are std::system_error.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

namespace ringtap::core {

class File {
 public:
  // `flags` are open()'s. It never waits for a pipe's other end.
  File(const std::filesystem::path& path, int flags, mode_t mode = 0666);
  static std::optional<File> if_exists(const std::filesystem::path& path, int flags);

  File(File&& other) noexcept
      : descriptor_{std::exchange(other.descriptor_, -1)}, identity_{std::exchange(other.identity_, {})} {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(identity_, other.identity_);
    return *this;
  }
  ~File();

  // False once a host that closes all descriptors has closed this one, whose number may by now be another
  // file's. It is then neither written nor closed: see leave_hosts_descriptors() for those that need more.
  bool is_still_open() const noexcept;

  int descriptor() const noexcept { return descriptor_; }
  struct stat status() const;
  std::uint64_t size() const { return static_cast<std::uint64_t>(status().st_size); }

  // Fewer than `bytes` only at the file's end.
  std::string read(std::uint64_t offset, std::size_t bytes) const;
  void write(std::uint64_t offset, std::string_view bytes) const;
  void truncate(std::uint64_t size) const;
  void sync() const;

  // Locks on single bytes. They belong to the open file and not to a process, so they mean the same in
  // every container, and last until its last descriptor and its last mapping are gone.
  bool try_lock(off_t byte) const;
  void unlock(off_t byte) const noexcept;
  bool is_locked_elsewhere(off_t byte) const;

 private:
  int own_descriptor() const;

  int descriptor_;
  std::pair<dev_t, ino_t> identity_{};
};

}  // namespace ringtap::core
