#include "sinks/prometheus/siblings.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <thread>

#include <boost/crc.hpp>

#include "core/text.hpp"

namespace ringtap::sinks {
namespace {

namespace fs = std::filesystem;
using core::File;

// Its number changes with the layout of the folder, or with what encode() writes.
constexpr std::string_view folder_prefix = "ringtap.metrics3.";

constexpr off_t turn_byte = 0;
constexpr off_t port_byte = 1;

std::string contents(const fs::path& path) {
  constexpr std::size_t of_proc = 4096;  // whose files have no size
  const auto file = File::if_exists(path, O_RDONLY | O_NOFOLLOW);
  return file ? file->read(0, std::max<std::size_t>(file->size(), of_proc)) : "";
}

void replace(const fs::path& path, std::string_view bytes) {
  const fs::path draft = path.native() + ".new";
  File{draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, S_IRUSR | S_IWUSR}.write(0, bytes);
  fs::rename(draft, path);
}

// A field of /proc/PID/stat, by its number in proc(5). Empty if there is no such process.
std::string stat_field(const std::string& pid, std::size_t number) try {
  const std::string line = contents("/proc/" + pid + "/stat");
  const std::vector<std::string> fields = core::split_list(line.substr(line.rfind(')') + 1), ' ');
  return number - 3 < fields.size() ? fields[number - 3] : "";
} catch (const std::system_error&) {
  return "";
}

// With its time of birth, as a pid comes again.
std::string identity_of(const std::string& pid) { return pid + ' ' + stat_field(pid, 22); }

// A worker was forked and has not called exec, or was spawned by Python's multiprocessing, as uvicorn's are.
// A daemon is forked too, but leaves its parent's session.
std::string master_of_this_process() try {
  constexpr unsigned long forked_without_exec = 0x40;  // PF_FORKNOEXEC
  const bool is_forked =
      (std::strtoul(stat_field("self", 9).c_str(), nullptr, 10) & forked_without_exec) != 0;
  const bool is_spawned = contents("/proc/self/cmdline").find("--multiprocessing-fork") != std::string::npos;
  return (is_forked || is_spawned) && getsid(0) == getsid(getppid()) ? identity_of(std::to_string(getppid()))
                                                                     : "";
} catch (const std::system_error&) {
  return "";
}

// Containers can share the folder, and have equal ports and process groups.
std::string folder_name(const std::string& host, std::uint16_t port) {
  std::error_code ignored;
  const std::string place = host + fs::read_symlink("/proc/self/ns/net", ignored).native() +
                            fs::read_symlink("/proc/self/ns/pid", ignored).native();
  boost::crc_32_type hash;
  hash.process_bytes(place.data(), place.size());
  return std::string{folder_prefix} + std::to_string(geteuid()) + '.' + std::to_string(getpgrp()) + '.' +
         std::to_string(hash.checksum()) + '.' + std::to_string(port);
}

fs::path metrics_path(const fs::path& folder, Siblings::Id id) {
  return folder / (std::to_string(id) + ".metrics");
}

// Any user can make a folder of that name.
bool is_own_folder(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// It cannot see that `lock` itself is alive.
std::vector<Siblings::Other> members_of(const fs::path& folder, const File& lock) {
  std::vector<Siblings::Other> members;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, gone}) {
    const std::string name = entry.path().filename();
    Siblings::Id id = 0;
    if (*std::from_chars(name.data(), name.data() + name.size(), id).ptr == '\0')
      members.push_back({id, lock.is_locked_elsewhere(static_cast<off_t>(id))});
  }
  std::ranges::sort(members, {}, &Siblings::Other::id);
  return members;
}

bool has_living_member(const fs::path& folder, const File& lock) {
  return std::ranges::any_of(members_of(folder, lock), &Siblings::Other::is_alive);
}

// In the caller's turn.
void remove_if_abandoned(const fs::path& folder, const File& lock) {
  const std::string master = contents(folder / "master");
  const std::string pid = master.substr(0, master.find(' '));
  const bool is_kept = !master.empty() && pid != std::to_string(getpid()) && identity_of(pid) == master;
  if (!is_kept)
    fs::remove(folder / "master");  // so that workers that outlive their master's Monitor clear up
  if (!is_kept && !has_living_member(folder, lock)) fs::remove_all(folder);
}

void sweep(const fs::path& shm_folder, const fs::path& own) {
  for (const fs::directory_entry& entry : fs::directory_iterator{shm_folder}) try {
      const fs::path& folder = entry.path();
      if (folder == own || !folder.filename().native().starts_with(folder_prefix) || !is_own_folder(folder))
        continue;
      const File lock{folder / "lock", O_RDWR | O_NOFOLLOW};
      if (lock.try_lock(turn_byte) && lock.status().st_nlink != 0) remove_if_abandoned(folder, lock);
    } catch (const std::system_error&) {  // it is coming or going
    }
}

// Workers may outlive their master's Monitor and then be killed, as a DataLoader's are when Python exits.
std::atomic<const fs::path*> to_sweep_at_exit{nullptr};

__attribute__((destructor)) void sweep_at_exit() {
  const std::unique_ptr<const fs::path> shm_folder{to_sweep_at_exit.exchange(nullptr)};
  try {
    if (shm_folder) sweep(*shm_folder, {});
  } catch (const std::exception&) {  // the next server sweeps it
  }
}

}  // namespace

void Siblings::EndTurn::operator()(const File* lock) const noexcept { lock->unlock(turn_byte); }

Siblings::Siblings(const fs::path& shm_folder, const std::string& host, std::uint16_t port)
    : master_{master_of_this_process()}, folder_{shm_folder / folder_name(host, port)} {
  sweep(shm_folder, folder_);
  constexpr int most_attempts = 10;
  for (int attempt = 0; !try_to_join(); ++attempt) {
    if (attempt == most_attempts) throw std::system_error{EBUSY, std::generic_category()};
  }
}

// It fails if the last sibling removes the folder just now.
bool Siblings::try_to_join() {
  if (mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    throw std::system_error{errno, std::generic_category()};
  if (!is_own_folder(folder_)) return false;
  lock_ = File::if_exists(folder_ / "lock", O_RDWR | O_CREAT | O_NOFOLLOW);
  const Turn turn = lock_ ? take_turn() : nullptr;
  if (!turn || lock_->status().st_nlink == 0) return false;

  if (!has_living_member(folder_, *lock_) && (!is_worker() || contents(folder_ / "master") != master_)) {
    for (const fs::directory_entry& entry : fs::directory_iterator{folder_}) {
      if (entry.path().filename() != "lock") fs::remove(entry.path());
    }
  }
  if (is_worker() && !exists(folder_ / "master")) replace(folder_ / "master", master_);
  id_ = static_cast<Id>(std::chrono::steady_clock::now().time_since_epoch().count());
  while (!lock_->try_lock(static_cast<off_t>(id_))) ++id_;
  replace(folder_ / std::to_string(id_), "");
  return true;
}

Siblings::~Siblings() {
  try {
    if (const Turn turn = take_turn()) {
      lock_->unlock(static_cast<off_t>(id_));
      remove_if_abandoned(folder_, *lock_);
    }
    if (exists(folder_)) delete to_sweep_at_exit.exchange(new fs::path{folder_.parent_path()});
  } catch (const std::exception&) {  // the next server sweeps it
  }
}

Siblings::Turn Siblings::take_turn() const {
  for (int milliseconds = 0; !lock_->try_lock(turn_byte); ++milliseconds) {
    if (milliseconds == 1000) return nullptr;
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return Turn{&*lock_};
}

bool Siblings::is_port_held() const { return lock_->is_locked_elsewhere(port_byte); }

void Siblings::hold_port(bool holds) const {
  if (holds) {
    lock_->try_lock(port_byte);
  } else {
    lock_->unlock(port_byte);
  }
}

std::vector<Siblings::Other> Siblings::others() const {
  std::vector<Other> members = members_of(folder_, *lock_);
  std::erase_if(members, [&](const Other& each) { return each.id == id_; });
  return members;
}

bool Siblings::has_had_others() const { return !others().empty() || exists(folder_ / "retired"); }

void Siblings::write_own(std::string_view bytes) const { replace(metrics_path(folder_, id_), bytes); }
std::string Siblings::read(Id id) const { return contents(metrics_path(folder_, id)); }

void Siblings::remove(Id id) const {
  fs::remove(metrics_path(folder_, id));
  fs::remove(metrics_path(folder_, id).native() + ".new");
  fs::remove(folder_ / std::to_string(id));
}

std::string Siblings::read_retired() const { return contents(folder_ / "retired"); }
void Siblings::write_retired(std::string_view bytes) const { replace(folder_ / "retired", bytes); }

std::string Siblings::read_reasons() const { return contents(folder_ / "reasons"); }
void Siblings::write_reasons(std::string_view bytes) const { replace(folder_ / "reasons", bytes); }

}  // namespace ringtap::sinks
