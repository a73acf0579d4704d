#include "core/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace ringtap::core {
namespace {

template <class Call>
auto checked(Call call) {
  const auto result = TEMP_FAILURE_RETRY(call());
  if (result < 0) throw std::system_error{errno, std::generic_category()};
  return result;
}

struct flock range(short type, off_t byte) noexcept {
  struct flock lock {};
  lock.l_type = type;
  lock.l_start = byte;
  lock.l_len = 1;
  return lock;
}

}  // namespace

File::File(const std::filesystem::path& path, int flags, mode_t mode)
    : descriptor_{static_cast<int>(
          checked([&] { return open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode); }))} {
  const struct stat opened = status();
  identity_ = {opened.st_dev, opened.st_ino};
  // In a host that has closed a standard stream, what it prints would end up in the file.
  if (descriptor_ > STDERR_FILENO) return;
  const File low = std::move(*this);
  descriptor_ =
      static_cast<int>(checked([&] { return fcntl(low.descriptor_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }));
}

std::optional<File> File::if_exists(const std::filesystem::path& path, int flags) {
  try {
    return File{path, flags};
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return std::nullopt;
  }
}

File::~File() {
  if (is_still_open()) close(descriptor_);
}

bool File::is_still_open() const noexcept {
  struct stat now {};
  return descriptor_ >= 0 && fstat(descriptor_, &now) == 0 && std::pair{now.st_dev, now.st_ino} == identity_;
}

int File::own_descriptor() const {
  if (!is_still_open()) throw std::system_error{EBADF, std::generic_category()};
  return descriptor_;
}

struct stat File::status() const {
  struct stat status {};
  checked([&] { return fstat(descriptor_, &status); });
  return status;
}

std::string File::read(std::uint64_t offset, std::size_t bytes) const {
  std::string out(bytes, '\0');
  std::size_t done = 0;
  while (done != bytes) {
    const auto count = checked(
        [&] { return pread(descriptor_, &out[done], bytes - done, static_cast<off_t>(offset + done)); });
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  out.resize(done);
  return out;
}

void File::write(std::uint64_t offset, std::string_view bytes) const {
  for (std::size_t done = 0; done != bytes.size();) {
    done += static_cast<std::size_t>(checked([&] {
      return pwrite(own_descriptor(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    }));
  }
}

void File::truncate(std::uint64_t size) const {
  checked([&] { return ftruncate(own_descriptor(), static_cast<off_t>(size)); });
}

void File::sync() const {
  checked([&] { return fdatasync(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });  // EINVAL: it has no sync
}

bool File::try_lock(off_t byte) const {
  const struct flock lock = range(F_WRLCK, byte);
  if (fcntl(descriptor_, F_OFD_SETLK, &lock) == 0) return true;
  if (errno != EAGAIN) throw std::system_error{errno, std::generic_category()};
  return false;
}

void File::unlock(off_t byte) const noexcept {
  const struct flock lock = range(F_UNLCK, byte);
  fcntl(descriptor_, F_OFD_SETLK, &lock);
}

bool File::is_locked_elsewhere(off_t byte) const {
  struct flock lock = range(F_WRLCK, byte);
  checked([&] { return fcntl(descriptor_, F_OFD_GETLK, &lock); });
  return lock.l_type != F_UNLCK;
}

}  // namespace ringtap::core
