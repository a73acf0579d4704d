// A process's own spool. It grows by an extent at a time, and each page is allocated before it is mapped,
// so a full file system is an error here and never a SIGBUS. What does not fit goes into private memory.
#pragma once

#include <vector>

#include "producer/run_memory.hpp"
#include "recording/spool_layout.hpp"

namespace ringtap::recording {

// "ringtap-", a hash of the run's directory, "-" and the stream's id.
inline constexpr std::string_view spool_prefix = "ringtap-";
std::string spool_prefix_for(std::string_view directory);

struct SpoolSettings {
  std::filesystem::path folder;
  std::size_t ring_records = 0;
  std::size_t max_rings = 0;
  core::ExperimentId experiment = 0;
  bool is_quiet = false;  // the parent process has said that there is no room
};

class Spool final : public core::RunMemory {
 public:
  // Under the runtime's lock, so that no fork() inherits the file. It adds its path to `properties`.
  Spool(const SpoolSettings& settings, Properties& properties);
  ~Spool() override;

  SpoolHeader& header() const noexcept { return *reinterpret_cast<SpoolHeader*>(fixed_.data()); }
  std::span<Record> outbox() const noexcept {
    return {reinterpret_cast<Record*>(&fixed_[header().outbox_offset]), header().outbox_records};
  }

  // For the consumer, before it moves events to the outbox.
  void save_threads(const core::ThreadTable& threads) noexcept;

  bool has_warned() const noexcept { return has_warned_; }

  // For when nothing is left to recover. The memory is freed once the last ring is unmapped.
  void remove() noexcept;

  void* map_ring(std::size_t bytes) noexcept override;  // NOLINT(bugprone-exception-escape)
  bool refill_ring(void* ring, std::size_t bytes) noexcept override;
  void save_names(const core::Catalogue& catalogue) noexcept override;
  void close() noexcept override;

 private:
  void create(std::size_t fixed_bytes);
  void reopen();
  void allocate(std::uint64_t offset, std::uint64_t bytes) const;
  Extent* extents() const noexcept { return reinterpret_cast<Extent*>(&header() + 1); }
  Extent& add_extent(std::uint64_t bytes);
  void* add_ring(std::size_t bytes);
  void add_entries(std::string_view entries);
  template <class Step>
  bool attempt(const Step& step) noexcept;
  void warn_once(const std::system_error& error);

  std::filesystem::path path_;
  std::span<char> fixed_;          // the header, the table of extents, the threads and the outbox
  std::size_t threads_saved_ = 0;  // the consumer's own

  // Guarded by the runtime's lock.
  std::optional<File> file_;
  bool has_warned_;
  std::uint64_t size_ = 0;
  std::size_t extents_ = 0;
  // By extent. Sized in advance: a thread's first emit, even in a signal handler, calls no malloc().
  std::vector<void*> rings_;
  Extent* names_ = nullptr;
  std::uint64_t names_capacity_ = 0;
  std::array<std::size_t, 5> names_saved_{detail::value_event, 1, 1, 1, 1};  // the next id of each kind
  bool has_lost_names_ = false;
};

}  // namespace ringtap::recording
