// Writing TensorBoard's event files.
#pragma once

#include <filesystem>

#include "core/file.hpp"

namespace ringtap::sinks {

struct Scalar {
  std::string_view tag;  // UTF-8
  double value;          // stored as a float
  std::int64_t step;
  std::int64_t time;  // Unix nanoseconds
};

// The file, and its directory, are made by the first write.
class EventFileWriter {
 public:
  static constexpr std::size_t scalars_per_write = 8192;

  explicit EventFileWriter(std::filesystem::path directory) : directory_{std::move(directory)} {}

  void add(const Scalar& scalar);

  // Tells the viewer to forget what earlier files have from this step on.
  void add_restart(std::int64_t step, std::int64_t time);

  // How many were added since the last write.
  std::size_t waiting() const noexcept { return waiting_; }

  // Throws std::system_error. Then what was waiting is gone, and what was written before stays whole.
  void write();

  // A later write begins a new file.
  void close() noexcept { file_.reset(); }

 private:
  void open();

  std::filesystem::path directory_;
  std::optional<core::File> file_;
  std::uint64_t size_ = 0;
  std::string records_;
  std::string event_;
  std::size_t waiting_ = 0;
};

}  // namespace ringtap::sinks
