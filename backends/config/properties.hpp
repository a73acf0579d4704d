// What a process and its stream say of themselves: whose it is, how it was analysed, and how it ended.
#pragma once

#include <ringtap/options.hpp>

namespace ringtap::config {

// The keys that code reads. docs/format.md lists all.
namespace key {
inline constexpr const char* id = "id";
inline constexpr const char* stream = "stream";
inline constexpr const char* segment = "segment";
inline constexpr const char* started = "started";
inline constexpr const char* host = "host";
inline constexpr const char* pid = "pid";
inline constexpr const char* program = "program";
inline constexpr const char* rank = "rank";
inline constexpr const char* local_rank = "local_rank";
inline constexpr const char* world_size = "world_size";
inline constexpr const char* run_id = "run_id";
inline constexpr const char* parent = "parent";
inline constexpr const char* boot = "boot";
inline constexpr const char* uptime = "uptime";
inline constexpr const char* launcher_pid = "launcher_pid";
inline constexpr const char* launcher_rank = "launcher_rank";
inline constexpr const char* directory = "directory";
inline constexpr const char* operator_table = "operator_table";
inline constexpr const char* spool = "spool";
inline constexpr const char* detached = "detached";
inline constexpr const char* end = "end";
inline constexpr const char* dropped = "dropped";
inline constexpr const char* unrecorded = "unrecorded";
inline constexpr const char* incomplete = "incomplete";
}  // namespace key

// `ringtap run` sets this variable to the directory whose ranks' anomalies it prints.
inline constexpr const char* followed_variable = "RINGTAP_FOLLOWED";

inline constexpr const char* ended_closed = "closed";
inline constexpr const char* ended_recovered = "recovered";

// Stored times (Unix nanoseconds) and counts are below this, so that a sum of a few cannot overflow.
inline constexpr std::uint64_t number_limit = std::uint64_t{1} << 62U;

// Empty if there is no such key.
std::string_view text_of(const Properties& properties, std::string_view key) noexcept;
std::optional<std::uint64_t> number_of(const Properties& properties, std::string_view key) noexcept;

// 16 hexadecimal digits.
std::string to_hex(std::uint64_t number);

// As in 20260302T091504Z. Unlike gmtime_r(), it takes no lock that a fork() could leave locked.
std::string utc_stamp(std::chrono::system_clock::time_point time);

// For a new stream of this process, with a new id. `parent` is the id of the stream that it was forked from.
Properties describe_process(Options options, std::string_view parent = {});

// The options that bear on analysis, as the process had them. The environment has no say.
Options analysis_options(const Properties& properties);

// "pid 4242 on node7, rank 3", safe to print.
std::string process_name(const Properties& properties);

}  // namespace ringtap::config
