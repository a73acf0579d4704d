// Where a run keeps what producers write. This class gives the process's own memory; a recording
// derives one that outlives the process.
#pragma once

#include <cstddef>
#include <span>

#include "core/catalogue.hpp"

namespace ringtap::core {

std::size_t page_bytes() noexcept;

class RunMemory {
 public:
  virtual ~RunMemory() = default;

  // Zeroed, and with its page faults yet to be taken. Null if there is no memory.
  virtual void* map_ring(std::size_t bytes) noexcept { return map_private(bytes); }
  static void unmap(void* memory, std::size_t bytes) noexcept;

  // Gives back all pages but the first, which has the ring's positions and counts.
  static void empty_ring(void* ring, std::size_t bytes) noexcept;

  // Undoes that, but for the page faults. Returns false if there is no memory.
  virtual bool refill_ring(void* /*ring*/, std::size_t /*bytes*/) noexcept { return true; }

  // Takes the page faults of a ring that is new or was emptied, and that no thread writes to.
  static void touch_ring(void* ring, std::size_t bytes) noexcept;

  // Takes the page faults of memory that may be in use. Linux can from 5.14 on.
  static void fault_in(void* memory, std::size_t bytes) noexcept;
  static bool can_fault_in() noexcept;

  // The rest is called under the runtime's lock.

  // The catalogue may have grown. No record has the new ids yet.
  virtual void save_names(const Catalogue& /*catalogue*/) noexcept {}

  // The run has ended, or this is the child of a fork(), in which no memory from here is mapped.
  virtual void close() noexcept {}

 protected:
  // A child of fork() inherits none of these. `place`, if given, is mapped already, and is replaced.
  static void* map_private(std::size_t bytes, void* place = nullptr) noexcept;
  static void* map_shared(std::size_t bytes, int file, std::size_t offset) noexcept;

  static std::span<char> past_first_page(void* ring, std::size_t bytes) noexcept;
};

}  // namespace ringtap::core
