// For tests of recordings: a place to record in, reading back, child processes, and a disk that fails.
#pragma once

#include <sys/mman.h>

#include <functional>
#include <memory>

#include "recording/stream_reader.hpp"
#include "support/support.hpp"

namespace ringtap::test {

// An event that says which one it is.
struct Numbered {
  Int source{};
  Int number{};

  static constexpr auto schema() {
    return describe("test.numbered", field::attribute<&Numbered::source>("source"),
                    field::attribute<&Numbered::number>("number"));
  }
};

void emit_numbered(std::int64_t source, std::int64_t from, std::int64_t to);

// The numbers of each source, as runs: {0, 1, 2, 5} is {{0, 3}, {5, 6}}, and a repeat begins a new run.
using Runs = std::vector<std::pair<std::int64_t, std::int64_t>>;
using Sources = std::map<std::int64_t, Runs>;

struct ReadStream {
  Properties properties;
  recording::StreamAccount account;
  Sources sources;  // of its Numbered events

  std::uint64_t lost(recording::Loss loss) const { return account.lost.at(static_cast<std::size_t>(loss)); }
};

// A run's directory, not yet made, and shared memory that no other test uses. Both go with it.
class Scratch {
 public:
  Scratch();
  ~Scratch();

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path directory() const { return root_ / "run"; }
  std::filesystem::path shm() const { return root_ / "shm"; }
  Options options(Overflow overflow = Overflow::block, std::size_t ring_bytes = 1U << 20U) const;

  std::vector<ReadStream> read(const std::function<void(const Event&)>& visit = {}) const;

 private:
  std::filesystem::path root_;
};

// Sorted.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);
std::string contents_of(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view contents);

// A forked process, which runs `work` and leaves by _exit(). It is killed with this object.
class Child {
 public:
  explicit Child(const std::function<void()>& work);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t pid() const { return pid_; }

  // Its exit status, or minus the signal that killed it.
  int wait();
  int kill();

 private:
  pid_t pid_;
};

// A zeroed T that children share with their parent.
template <class T>
std::shared_ptr<T> share_with_children() {
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return {new (memory) T{}, [](T* shared) { munmap(shared, sizeof(T)); }};
}

// While it lives, writes to segments do not return, or write half and then find the disk full.
class FaultyDisk {
 public:
  enum class Fault : std::uint8_t { none, stalled, full };

  explicit FaultyDisk(Fault fault);
  ~FaultyDisk();
};

}  // namespace ringtap::test
