// The format of TensorBoard's event files. A file is a row of records, and each holds one Event message:
//
//   length (8 bytes) | checksum of the length (4) | message | checksum of the message (4)
//
// all little-endian. The field numbers are those of event.proto and summary.proto.
#pragma once

#include <cstdint>
#include <string_view>

namespace ringtap::importing::tfevents {

using FieldNumber = std::uint32_t;

inline constexpr std::size_t header_bytes = 12;
inline constexpr std::size_t checksum_bytes = 4;

inline constexpr FieldNumber wall_time = 1, step = 2, file_version = 3, summary = 5;  // of an Event
inline constexpr FieldNumber value = 1;                                               // of a Summary
inline constexpr FieldNumber tag = 1, simple_value = 2, tensor = 8, metadata = 9;     // of its Value

inline constexpr FieldNumber session_log = 7, status = 1;  // of an Event, and of that
inline constexpr int status_start = 1;

// The viewer shows a sample of a tag's points, in which a spike can vanish. So anomalies have their own.
inline constexpr std::string_view anomaly_prefix = "ringtap_anomalies/";

std::uint32_t checksum(std::string_view bytes) noexcept;

}  // namespace ringtap::importing::tfevents
