#include "job/temporary_file.hpp"

#include <fcntl.h>

#include <random>
#include <system_error>

#include "core/text.hpp"

namespace ringtap::job {
namespace {

std::filesystem::path temporary_folder() {
  const std::string_view chosen = core::variable("TMPDIR");
  return chosen.empty() ? "/tmp" : chosen;
}

std::runtime_error temporary_failure(const std::system_error& error) {
  return std::runtime_error{"it needs a temporary file, which cannot be written in " +
                            core::printable(temporary_folder().native()) + " (" + error.code().message() +
                            "); name another folder in TMPDIR"};
}

// Not every file system has O_TMPFILE.
core::File make_nameless_file() try {
  std::random_device random;
  const std::filesystem::path path =
      temporary_folder() / ("ringtap-" + std::to_string(random()) + '-' + std::to_string(random()));
  core::File file{path, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR};
  std::filesystem::remove(path);
  return file;
} catch (const std::system_error& error) {
  throw temporary_failure(error);
}

}  // namespace

TemporaryFile::TemporaryFile() : file_{make_nameless_file()} {}

std::uint64_t TemporaryFile::append(std::string_view bytes) try {
  file_.write(size_, bytes);
  return std::exchange(size_, size_ + bytes.size());
} catch (const std::system_error& error) {
  throw temporary_failure(error);
}

}  // namespace ringtap::job
