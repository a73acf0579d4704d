// The queue from the consumer to the recording's writer. Its records are in the spool, and each side
// commits its position there before it tells the other.
//
//   written <= drained <= written + capacity
#pragma once

#include <memory>

#include "core/doorbell.hpp"
#include "recording/spool.hpp"

namespace ringtap::recording {

class Outbox {
 public:
  explicit Outbox(std::shared_ptr<Spool> spool) noexcept
      : spool_{std::move(spool)}, records_{spool_->outbox()} {}

  Spool& spool() const noexcept { return *spool_; }
  std::uint64_t capacity() const noexcept { return records_.size(); }
  std::uint64_t waiting() const noexcept { return drained_.load() - written_.load(); }
  std::uint64_t room() const noexcept { return capacity() - waiting(); }

  // For the consumer: appends whole events, for which there is room, and commits them with `state`.
  // Returns whether the writer is to be woken: it had nothing to wait for, or it now has a block.
  bool push(std::span<const Record> records, Drained& state) noexcept;

  // For the consumer: returns early if the writer makes room.
  void nap(std::chrono::nanoseconds length) noexcept { room_made_.nap(length); }

  // For the writer: copies the first whole events into `block`, as many as fit, and returns them.
  std::span<Record> peek(std::span<Record> block) const noexcept;

  // For the writer: those records are on disk, and the stream has come to `place`.
  void pop(std::size_t records, const Place& place) noexcept;

  // The writer's last attempt failed, so there is no use in waiting for room.
  std::atomic<bool> is_failing{false};
  std::atomic<std::uint64_t> unrecorded{0};  // for Monitor::counts()

 private:
  const std::shared_ptr<Spool> spool_;
  const std::span<Record> records_;

  // Sequentially consistent. Each publishes or frees the records before it. And as each side stores its
  // own and then loads the other, a writer that finds the outbox empty is woken by the next push.
  alignas(detail::false_sharing_bytes) std::atomic<std::uint64_t> drained_{0};
  alignas(detail::false_sharing_bytes) std::atomic<std::uint64_t> written_{0};
  core::Doorbell room_made_;
};

}  // namespace ringtap::recording
