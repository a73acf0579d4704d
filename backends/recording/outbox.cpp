#include "recording/outbox.hpp"

#include <algorithm>

namespace ringtap::recording {

bool Outbox::push(std::span<const Record> records, Drained& state) noexcept {
  const std::uint64_t start = state.position;
  const std::size_t before_wrap = std::min(records.size(), capacity() - start % capacity());
  std::ranges::copy(records.first(before_wrap), &records_[start % capacity()]);
  std::ranges::copy(records.subspan(before_wrap), records_.data());
  state.position += records.size();
  spool_->header().drained.commit(state);
  if (records.empty()) return false;

  drained_.store(state.position);
  const std::uint64_t written = written_.load();
  return written >= start || (start - written) / block_records != (state.position - written) / block_records;
}

std::span<Record> Outbox::peek(std::span<Record> block) const noexcept {
  const std::uint64_t start = written_.load() % capacity();
  const std::size_t copied = std::min(waiting(), block.size());
  const std::size_t before_wrap = std::min(copied, capacity() - start);
  std::copy_n(records_.data(), copied - before_wrap,
              std::copy_n(&records_[start], before_wrap, block.data()));
  std::size_t whole = 0;
  while (whole != copied && whole + block[whole].continuations < copied)
    whole += block[whole].continuations + std::size_t{1};
  return block.first(whole);
}

void Outbox::pop(std::size_t records, const Place& place) noexcept {
  const std::uint64_t written = written_.load() + records;
  spool_->header().written.commit({written, place});
  written_.store(written);
  room_made_.ring();
}

}  // namespace ringtap::recording
