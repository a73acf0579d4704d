#include "recording/recording_sink.hpp"

#include "core/diagnostics.hpp"
#include "core/text.hpp"
#include "producer/runtime.hpp"

namespace ringtap::recording {
namespace {

// With Maintenance's interval between syncs, an event is on the disk within a second.
constexpr std::chrono::milliseconds longest_wait{500};

}  // namespace

RecordingSink::RecordingSink(std::shared_ptr<Outbox> outbox, const Properties& properties,
                             std::uint64_t max_bytes, bool is_quiet, std::function<void(std::uint64_t)> wrote)
    : Sink{{.name = "record", .anomalies = {}}, OwnDescriptors{}},
      outbox_{std::move(outbox)},
      directory_{text_of(properties, key::directory)},
      wrote_{std::move(wrote)},
      stream_{directory_, properties, core::Runtime::instance().catalogue(), max_bytes},
      has_warned_{is_quiet} {}

std::chrono::nanoseconds RecordingSink::poll() {
  if (due_ && Clock::now() >= *due_) {
    flush();
  } else if (!outbox_->is_failing) {
    outbox_->is_failing = !attempt([&] { write(false); });
  }
  stream_.close_file();
  if (!due_ && outbox_->waiting() != 0) due_ = Clock::now() + longest_wait;
  return due_ ? *due_ - Clock::now() : until_woken;
}

void RecordingSink::flush() {
  due_.reset();
  outbox_->is_failing = !attempt([&] { write(true); });
}

void RecordingSink::close() {
  if (!attempt([&] { finish(); })) {
    outbox_->is_failing = true;
    // With a segment on disk, the spool stays for `ringtap recover`. With none it is of no use.
    if (stream_.place().bytes == 0) outbox_->spool().remove();
  }
  stream_.close_file();
}

// Writes only what is waiting now, so that a flush ends even if the consumer keeps the outbox filled.
void RecordingSink::write(bool all) {
  if (stream_.place().bytes == 0) {
    stream_.write({});
    outbox_->pop(0, stream_.place());
  }
  for (std::uint64_t left = outbox_->waiting(); left >= (all ? 1 : block_records);) {
    block_.resize(std::max(block_.size(), std::min(left, block_records)));
    const std::span<Record> records = outbox_->peek(std::span{block_}.first(std::min(left, block_records)));
    stream_.write(records);
    outbox_->pop(records.size(), stream_.place());
    left -= records.size();
    wrote_(stream_.place().segment);
  }
}

// The end is not committed. If the process dies just after it, recovery writes one of its own in its place.
void RecordingSink::finish() {
  const Drained& drained = outbox_->spool().header().drained.get();
  const std::uint64_t left_behind = drained.events - stream_.place().events;
  outbox_->unrecorded += left_behind;
  stream_.end({{key::end, config::ended_closed},
               {key::dropped, std::to_string(drained.shortfall.dropped)},
               {key::unrecorded, std::to_string(drained.shortfall.unrecorded + left_behind)}});
  outbox_->spool().remove();
}

bool RecordingSink::attempt(const std::function<void()>& step) noexcept try {
  try {
    step();
    return true;
  } catch (const std::system_error& error) {
    if (!std::exchange(has_warned_, true)) {
      core::warn(
          "cannot write the recording in " + core::quote(directory_) + " (" + error.code().message() +
          "). The program goes on, and so does recording once it can; Monitor::counts() has the number "
          "of events left out");
    }
    return false;
  }
} catch (const std::exception&) {  // out of memory
  return false;
}

}  // namespace ringtap::recording
