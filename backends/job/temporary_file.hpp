// A file for what does not fit in memory. It has no name, so it goes with its process however that ends.
#pragma once

#include "core/file.hpp"

namespace ringtap::job {

// Its calls throw std::runtime_error.
class TemporaryFile {
 public:
  // In TMPDIR, or else /tmp.
  TemporaryFile();

  // Returns where they begin.
  std::uint64_t append(std::string_view bytes);
  std::string read(std::uint64_t offset, std::size_t bytes) const { return file_.read(offset, bytes); }

  // By which this process can open it again.
  std::filesystem::path path() const { return "/proc/self/fd/" + std::to_string(file_.descriptor()); }

 private:
  core::File file_;
  std::uint64_t size_ = 0;
};

}  // namespace ringtap::job
