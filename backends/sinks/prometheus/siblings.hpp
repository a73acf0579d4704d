// The processes of one server that are given the same port, and the folder in shared memory where they meet.
//
// Siblings are of one user and one process group, as a server's workers and a program's subprocesses are.
//
//   lock        byte 0: whose turn it is to change the folder; byte 1: who holds the port; byte ID: ID lives
//   ID          there is such a sibling. It stays put, as a listing can miss a file that is being replaced.
//   ID.metrics  what it has shared last
//   retired     the totals of those that have ended
//   reasons     the reasons of failures that have a label of their own
//   master      the process that starts the workers. While it lives so do the totals, also with no worker.
#pragma once

#include <memory>
#include <vector>

#include "core/file.hpp"

namespace ringtap::sinks {

// Errors are std::system_error.
class Siblings {
 public:
  using Id = std::uint64_t;  // later ones are higher

  struct Other {
    Id id;
    bool is_alive;
  };

  struct EndTurn {
    void operator()(const core::File* lock) const noexcept;
  };
  using Turn = std::unique_ptr<const core::File, EndTurn>;

  // Joins them, and clears away what earlier servers have left.
  Siblings(const std::filesystem::path& shm_folder, const std::string& host, std::uint16_t port);
  ~Siblings();

  Siblings(const Siblings&) = delete;
  Siblings& operator=(const Siblings&) = delete;

  // Whether a master has forked or spawned this process, and may replace it.
  bool is_worker() const noexcept { return !master_.empty(); }

  // Null if another keeps it for over a second, as one that is stopped may.
  Turn take_turn() const;

  bool is_port_held() const;
  void hold_port(bool holds) const;

  Id id() const noexcept { return id_; }
  std::vector<Other> others() const;
  bool has_had_others() const;

  void write_own(std::string_view bytes) const;
  std::string read(Id id) const;
  void remove(Id id) const;

  // Empty if none has ended.
  std::string read_retired() const;
  void write_retired(std::string_view bytes) const;

  // Empty until a request has failed.
  std::string read_reasons() const;
  void write_reasons(std::string_view bytes) const;

 private:
  bool try_to_join();

  const std::string master_;  // empty unless this is a worker
  const std::filesystem::path folder_;
  std::optional<core::File> lock_;
  Id id_ = 0;
};

}  // namespace ringtap::sinks
