// The sink that writes the recording: from the outbox to the stream, a block at a time. Its events come
// through the outbox in place of a sink's usual queue, as that is in shared memory and outlives a crash.
//
// It discards nothing. While the disk fails it keeps trying, and the consumer counts what finds no room.
#pragma once

#include <ringtap/sink.hpp>

#include "recording/outbox.hpp"

namespace ringtap::recording {

class RecordingSink final : public Sink {
 public:
  // It calls `wrote` with the segment, after a round that added to it. If `is_quiet`, the parent process
  // has said that the disk fails.
  RecordingSink(std::shared_ptr<Outbox> outbox, const Properties& properties, std::uint64_t max_bytes,
                bool is_quiet, std::function<void(std::uint64_t segment)> wrote);

  std::chrono::nanoseconds poll() override;
  void flush() override;
  void close() override;  // by now the consumer has pushed all that it ever will

 private:
  using Clock = std::chrono::steady_clock;

  void write(bool all);
  void finish();
  bool attempt(const std::function<void()>& step) noexcept;

  const std::shared_ptr<Outbox> outbox_;
  const std::string directory_;
  const std::function<void(std::uint64_t)> wrote_;
  StreamWriter stream_;
  std::vector<Record> block_;
  std::optional<Clock::time_point> due_;  // when all that waits is written, in a full block or not
  bool has_warned_;
};

}  // namespace ringtap::recording
