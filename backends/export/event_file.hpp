// TensorBoard's event files. A file is a row of records, and each holds one Event message:
//
//   length (8 bytes) | checksum of the length (4) | message | checksum of the message (4)
//
// all little-endian. The field numbers are those of event.proto and summary.proto.
#pragma once

#include <filesystem>

#include "export/protobuf.hpp"
#include "recording/file.hpp"

namespace ringtap::exporters {

namespace tfevents {

inline constexpr std::size_t header_bytes = 12;
inline constexpr std::size_t checksum_bytes = 4;

inline constexpr FieldNumber wall_time = 1, step = 2, file_version = 3, summary = 5;  // of an Event
inline constexpr FieldNumber value = 1;                                               // of a Summary
inline constexpr FieldNumber tag = 1, simple_value = 2, tensor = 8, metadata = 9;     // of its Value

// The viewer shows a sample of a tag's points, in which a spike can vanish. So anomalies have their own.
inline constexpr std::string_view anomaly_prefix = "ringtap_anomalies/";

std::uint32_t checksum(std::string_view bytes) noexcept;

}  // namespace tfevents

struct Scalar {
  const std::string* tag;  // UTF-8
  double value;            // stored as a float
  std::int64_t step;
  std::int64_t time;  // Unix nanoseconds
};

// The file, and its directory, are made by the first write.
class EventFileWriter {
 public:
  explicit EventFileWriter(std::filesystem::path directory) : directory_{std::move(directory)} {}

  void add(const Scalar& scalar);

  // How many were added since the last write.
  std::size_t waiting() const noexcept { return waiting_; }

  // Throws std::system_error. Then what was waiting is gone, and what was written before stays whole.
  void write();

 private:
  void open();

  std::filesystem::path directory_;
  std::optional<recording::File> file_;
  std::uint64_t size_ = 0;
  std::string records_;
  std::string event_;
  std::size_t waiting_ = 0;
};

}  // namespace ringtap::exporters
