#include "recording/spool.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/clock.hpp"
#include "core/diagnostics.hpp"
#include "core/text.hpp"
#include "core/thread.hpp"
#include "producer/runtime.hpp"
#include "recording/format.hpp"

namespace ringtap::recording {
namespace {

// The outbox takes the bursts of four full rings, or a stall of the disk for as long as those last.
constexpr std::size_t rings_per_outbox = 4;
constexpr std::size_t least_outbox_records = std::size_t{1} << 16U;  // 4 MiB
constexpr std::size_t most_outbox_records = std::size_t{1} << 22U;   // 256 MiB

// Each extent of names is twice the last, so this many hold any catalogue.
constexpr std::uint64_t first_names_bytes = 16 << 10U;
constexpr std::size_t most_names_extents = 32;

// The host needs shared memory too (a data loader passes its batches through it), and gets SIGBUS if there
// is none. We leave it this much, or half of a smaller file system.
constexpr std::uint64_t bytes_left_to_host = std::uint64_t{256} << 20U;

std::uint64_t whole_pages(std::uint64_t bytes) noexcept {
  return (bytes + core::page_bytes() - 1) / core::page_bytes() * core::page_bytes();
}

void check(int error) {
  if (error != 0) throw std::system_error{error, std::generic_category()};
}

}  // namespace

std::string spool_prefix_for(std::string_view directory) {
  return std::string{spool_prefix} + config::to_hex(hash_of(directory)) + '-';
}

template <class Step>
bool Spool::attempt(const Step& step) noexcept {
  try {
    try {
      if (file_ && !file_->is_still_open()) reopen();
      step();
      return true;
    } catch (const std::system_error& error) {
      warn_once(error);
    }
  } catch (const std::exception&) {  // out of memory
  }
  if (!fixed_.empty()) header().is_incomplete.store(1);
  return false;
}

Spool::Spool(const SpoolSettings& settings, Properties& properties)
    : path_{settings.folder / (spool_prefix_for(properties[key::directory]) + properties[key::id])},
      has_warned_{settings.is_quiet} {
  const core::ClockReading began = core::read_clocks();
  const std::size_t slots = settings.max_rings + most_names_extents;
  rings_.resize(slots);
  const std::size_t threads_offset = sizeof(SpoolHeader) + slots * sizeof(Extent);
  const std::size_t outbox_offset =
      whole_pages(threads_offset + core::ThreadTable::capacity * sizeof(core::StoredThread));
  const std::size_t outbox_records =
      std::clamp(rings_per_outbox * settings.ring_records, least_outbox_records, most_outbox_records);
  const std::size_t fixed_bytes = outbox_offset + outbox_records * sizeof(Record);

  if (!attempt([&] { create(fixed_bytes); })) {
    if (std::exchange(file_, std::nullopt)) remove();
    void* memory = map_private(fixed_bytes);
    if (memory == nullptr) throw std::bad_alloc{};
    fixed_ = {static_cast<char*>(memory), fixed_bytes};
  }
  std::ranges::fill(fixed_, 0);  // takes the page faults
  SpoolHeader& made = header();
  made.version = spool_version;
  made.experiment = settings.experiment;
  made.slots = slots;
  made.threads_offset = threads_offset;
  made.outbox_offset = outbox_offset;
  made.outbox_records = outbox_records;
  made.ring_records = settings.ring_records;

  // The page faults took a good millisecond, which measures the clock's rate until the consumer does.
  core::Calibration calibration{began};
  const core::ClockReading now = core::read_clocks();
  calibration.observe(now);
  made.drained.commit(
      {0, 0, {}, 0, now.ticks, now.nanoseconds + core::unix_offset(), calibration.nanoseconds_per_tick()});
  made.written.commit({});
  if (!file_) return;

  properties[key::spool] = path_;
  const bool is_described = attempt([&] {
    std::string entries;
    for (const auto& [key, value] : properties) add_property(key, value, entries);
    add_entries(entries);
  });
  if (is_described) {
    made.magic.store(spool_magic);
  } else {
    file_.reset();
    remove();
  }
}

Spool::~Spool() {
  close();
  unmap(fixed_.data(), fixed_.size());
}

// A daemon may close all descriptors. The mappings keep the lock that says that the process lives.
void Spool::reopen() { file_ = File{path_, O_RDWR | O_NOFOLLOW}; }

void Spool::close() noexcept { file_.reset(); }

void Spool::create(std::size_t fixed_bytes) {
  file_.emplace(path_, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  if (!file_->try_lock(life_lock)) check(EAGAIN);
  allocate(0, fixed_bytes);
  void* memory = map_shared(fixed_bytes, file_->descriptor(), 0);
  if (memory == nullptr) check(errno);
  fixed_ = {static_cast<char*>(memory), fixed_bytes};
  size_ = fixed_bytes;
}

void Spool::remove() noexcept { unlink(path_.c_str()); }

void Spool::allocate(std::uint64_t offset, std::uint64_t bytes) const {
  rlimit file_size{};
  if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && offset + bytes > file_size.rlim_cur)
    check(EFBIG);  // not SIGXFSZ
  struct statvfs space {};
  if (fstatvfs(file_->descriptor(), &space) == 0 && space.f_blocks != 0) {  // 0: it has no limit
    const std::uint64_t reserve =
        std::min<std::uint64_t>(bytes_left_to_host, space.f_blocks * space.f_frsize / 2);
    if (space.f_bavail * space.f_frsize < bytes + reserve) check(ENOSPC);
  }
  const core::SignalsBlocked blocked;  // on tmpfs each signal would undo the call
  check(posix_fallocate(file_->descriptor(), static_cast<off_t>(offset), static_cast<off_t>(bytes)));
}

// Its kind is the caller's to set.
Extent& Spool::add_extent(std::uint64_t bytes) {
  if (extents_ == header().slots) check(ENOSPC);
  allocate(size_, whole_pages(bytes));
  Extent& extent = extents()[extents_++];
  extent.offset = std::exchange(size_, size_ + whole_pages(bytes));
  return extent;
}

void* Spool::add_ring(std::size_t bytes) {
  Extent& extent = add_extent(bytes);
  void* ring = map_shared(bytes, file_->descriptor(), extent.offset);
  if (ring == nullptr) check(errno);
  extent.bytes.store(bytes);
  extent.kind.store(Extent::Kind::ring);
  return rings_[extents_ - 1] = ring;
}

// NOLINTNEXTLINE(bugprone-exception-escape): attempt() catches all
void* Spool::map_ring(std::size_t bytes) noexcept {
  return core::Runtime::instance().locked([&] {
    void* ring = nullptr;
    if (file_) attempt([&] { ring = add_ring(bytes); });
    return ring != nullptr ? ring : map_private(bytes);
  });
}

bool Spool::refill_ring(void* ring, std::size_t bytes) noexcept {
  const std::span pages = past_first_page(ring, bytes);
  return core::Runtime::instance().locked([&] {
    const auto found = std::ranges::find(rings_, ring);
    if (found == rings_.end() || pages.empty()) return true;
    Extent& extent = extents()[found - rings_.begin()];
    if (file_ && attempt([&] { allocate(extent.offset + core::page_bytes(), pages.size()); })) return true;
    if (map_private(pages.size(), pages.data()) == nullptr) return false;
    extent.kind.store(Extent::Kind::unused);
    *found = nullptr;
    return true;
  });
}

void Spool::save_names(const core::Catalogue& catalogue) noexcept {
  constexpr std::array kinds{EntryKind::schema, EntryKind::label, EntryKind::series, EntryKind::experiment,
                             EntryKind::tags};
  const std::array counts{catalogue.event_count(), catalogue.label_count(), catalogue.series_count(),
                          catalogue.experiment_count(), catalogue.tags_count()};
  if (!file_ || has_lost_names_ || counts == names_saved_) return;
  has_lost_names_ = !attempt([&] {
    std::string entries;
    for (std::size_t i = 0; i != kinds.size(); ++i) {
      for (std::size_t& id = names_saved_[i]; id != counts[i]; ++id)
        add_definition(kinds[i], static_cast<std::uint32_t>(id), catalogue, entries);
    }
    add_entries(entries);
  });
}

void Spool::save_threads(const core::ThreadTable& threads) noexcept {
  for (const core::StoredThread& thread : threads.all().subspan(threads_saved_))
    std::memcpy(&fixed_[header().threads_offset + threads_saved_++ * sizeof thread], &thread, sizeof thread);
}

void Spool::add_entries(std::string_view entries) {
  if (names_ == nullptr || names_->bytes.load() + entries.size() > names_capacity_) {
    const std::uint64_t capacity =
        std::max({first_names_bytes, 2 * names_capacity_, std::uint64_t{entries.size()}});
    names_ = &add_extent(capacity);
    names_capacity_ = capacity;
    names_->kind.store(Extent::Kind::names);
  }
  file_->write(names_->offset + names_->bytes.load(), entries);
  names_->bytes += entries.size();
}

void Spool::warn_once(const std::system_error& error) {
  if (std::exchange(has_warned_, true)) return;
  const bool is_full = error.code() == std::errc::no_space_on_device;
  core::warn("the shared memory in " + core::quote(path_.parent_path().native()) +
             (is_full ? " is too small" : " cannot be used (" + error.code().message() + ')') +
             ". Recording goes on, but a crash or _exit() may lose its last second: " +
             (is_full ? "enlarge it" : "provide it") + ", or set Options::shm_directory (RINGTAP_SHM_DIR)");
}

}  // namespace ringtap::recording
