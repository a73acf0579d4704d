#include "recording/spool_reader.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/clock.hpp"
#include "core/encode.hpp"
#include "core/whereabouts.hpp"
#include "producer/introduction.hpp"

namespace ringtap::recording {
namespace {

void require(bool holds) {
  if (!holds) throw FormatError{"it is damaged"};
}

template <class Layout>
void read_into(Layout& layout, const File& file, std::uint64_t offset, std::size_t size = sizeof(Layout)) {
  const std::string bytes = file.read(offset, size);
  require(bytes.size() == size);
  std::memcpy(static_cast<void*>(&layout), bytes.data(), size);
}

// It becomes part of a path.
bool is_stream_name(std::string_view name) noexcept {
  constexpr std::size_t longest = 64;
  return !name.empty() && name.size() <= longest &&
         name.find_first_not_of("0123456789abcdefTZ-") == std::string_view::npos;
}

}  // namespace

bool SpoolReader::is_made(const File& file) {
  return file.read(0, sizeof spool_magic).find_first_not_of('\0') != std::string::npos;
}

SpoolReader::SpoolReader(const File& file) : file_{file}, size_{file.size()} {
  read_into(header_, file, 0);
  require(header_.magic == spool_magic);
  if (header_.version > spool_version) {
    throw FormatError{"it has the spool format " + std::to_string(header_.version) +
                      ", and this ringtap reads up to " + std::to_string(spool_version) +
                      ": use a newer one"};
  }
  require(header_.drained.is_sound() && header_.written.is_sound());
  const Drained& drained = header_.drained.get();
  require(std::max({place().segment, place().bytes, place().events, drained.events, drained.shortfall.dropped,
                    drained.shortfall.unrecorded, static_cast<std::uint64_t>(drained.time)}) < number_limit &&
          std::isfinite(drained.nanoseconds_per_tick));
  open_scope_event_ = catalogue_.add_event(detail::EventType<core::OpenScope>::schema);
  read_extents();
  read_threads();
  for (const Span& extent : extents_) {
    if (extent.kind == Extent::Kind::names)
      translator_.read_entries(file.read(extent.offset, extent.bytes), properties_);
  }
  require(is_stream_name(text_of(properties_, key::stream)));
}

// They follow one another, which bounds all that is read by the size of the file.
void SpoolReader::read_extents() {
  require(header_.slots <= size_ / sizeof(Extent));
  const std::string table = file_.read(sizeof header_, header_.slots * sizeof(Extent));
  static_assert(sizeof(Span) == sizeof(Extent));
  std::uint64_t end = 0;
  for (std::size_t at = 0; at + sizeof(Span) <= table.size(); at += sizeof(Span)) {
    Span extent{};
    std::memcpy(&extent, &table[at], sizeof extent);
    if (extent.kind == Extent::Kind::unused) continue;
    if (extent.offset < end || extent.offset > size_ || extent.bytes > size_ - extent.offset) {
      header_.is_incomplete = 1;
    } else {
      extents_.push_back(extent);
      end = extent.offset + extent.bytes;
    }
  }
}

void SpoolReader::read_threads() {
  if (header_.threads_offset == 0 || header_.threads_offset > size_) return;
  core::StoredThread thread;
  const std::string table = file_.read(header_.threads_offset, core::ThreadTable::capacity * sizeof thread);
  for (std::size_t index = 0; index != table.size() / sizeof thread; ++index) {
    table.copy(reinterpret_cast<char*>(&thread), sizeof thread, index * sizeof thread);
    translator_.define_thread(static_cast<core::Origin>(core::first_numbered_origin + index), thread);
  }
}

// Appends the whole events in [from, to) of a circular queue. Returns whether that was all of it.
bool SpoolReader::read_queue(std::uint64_t offset, std::uint64_t capacity, std::uint64_t from,
                             std::uint64_t to, std::vector<Record>& out) const {
  if (!std::has_single_bit(capacity) || offset > size_ || capacity > (size_ - offset) / sizeof(Record) ||
      to - from > capacity)
    return false;
  const std::uint64_t before_wrap = std::min(to - from, capacity - from % capacity);
  const std::string bytes =
      file_.read(offset + from % capacity * sizeof(Record), before_wrap * sizeof(Record)) +
      file_.read(offset, (to - from - before_wrap) * sizeof(Record));
  std::size_t whole = out.size();
  out.resize(whole + bytes.size() / sizeof(Record));
  bytes.copy(reinterpret_cast<char*>(out.data() + whole), (out.size() - whole) * sizeof(Record));
  while (whole != out.size() && whole + out[whole].continuations < out.size())
    whole += out[whole].continuations + std::size_t{1};
  const bool is_all = whole == out.size();
  out.resize(whole);
  return is_all;
}

// As the drain would, but counting on from the consumer's last reading of the clock.
bool SpoolReader::read_ring(const Span& extent, std::vector<Record>& records, std::vector<RingEvent>& events,
                            std::uint64_t& dropped) const {
  const std::size_t header_bytes = ring_header_bytes(header_.version);
  if (extent.bytes < header_bytes || header_.ring_records > (extent.bytes - header_bytes) / sizeof(Record))
    return false;
  detail::Ring ring{};
  read_into(ring, file_, extent.offset, header_bytes);
  // A reserve dies with its process.
  dropped += ring.dropped + (ring.spilled - std::min<std::uint64_t>(ring.spilled, ring.refilled));
  const bool is_committed = ring.next_tail_commit <= header_.drained.commits;
  const std::uint64_t tail = is_committed ? ring.next_tail : ring.tail;
  detail::RingWriter writer = is_committed ? ring.next_tail_writer : ring.tail_writer;
  if (ring.writer_since == tail) writer = ring.writer;
  std::size_t at = records.size();
  const bool is_whole =
      read_queue(extent.offset + header_bytes, header_.ring_records, tail, ring.head, records);

  const Drained& clock = header_.drained.get();
  const auto nanoseconds = [&](std::uint64_t ticks) {
    return core::to_nanoseconds(static_cast<std::int64_t>(ticks), clock.nanoseconds_per_tick);
  };
  for (std::int64_t time = 0; at != records.size(); at += records[at].continuations + std::size_t{1}) {
    if (records[at].event == detail::new_writer_event && records[at].continuations != 0) {
      if (records[at].continuations != records[at + 1].continuations + 1) return false;
      writer = core::writer_in(records[at++]);
    }
    Record& record = records[at];
    const std::uint64_t stamp = record.time != detail::no_stamp ? record.time : clock.ticks;
    time = std::max(time, clock.time + nanoseconds(stamp - clock.ticks) - nanoseconds(clock.ticks - stamp));
    record.time = static_cast<std::uint64_t>(time);
    if (record.experiment == 0) record.experiment = static_cast<core::ExperimentId>(header_.experiment);
    const unsigned tick_slots = std::exchange(record.tick_slots, 0);
    for (std::size_t slot = 0; slot != detail::record_slots; ++slot) {
      if ((tick_slots >> slot & 1U) != 0)
        record.slots[slot] = static_cast<std::uint64_t>(nanoseconds(record.slots[slot]));
    }
    events.push_back({time, at, writer});
  }
  return is_whole;
}

// The consumer's last tick is the last sign of life, unless a ring has a later event.
std::vector<Record> SpoolReader::last_look(core::EventId event, std::int64_t not_before) const {
  if (header_.version < 3 || event == detail::refused_event) return {};
  const Drained& clock = header_.drained.get();
  std::vector<core::SeenScope> seen;
  for (const Span& extent : extents_) {
    if (extent.kind != Extent::Kind::ring || extent.bytes < sizeof(detail::Ring)) continue;
    detail::OpenScopes scopes{};
    read_into(scopes, file_, extent.offset + offsetof(detail::Ring, scopes));
    core::read_open_scopes(scopes, clock.ticks, clock.nanoseconds_per_tick, seen);
  }
  for (core::SeenScope& each : seen) each.slot = translator_.series_id(each.series());
  std::erase_if(seen, [](const core::SeenScope& each) { return each.slot == 0; });
  return core::encode_look(seen, catalogue_, event, std::max(clock.time, not_before));
}

SpoolReader::Remainder SpoolReader::read(const std::function<void(std::span<Record>)>& write) const {
  const Drained& drained = header_.drained.get();
  Remainder remainder{drained.shortfall, header_.is_incomplete != 0};
  std::vector<Record> block;
  const auto add = [&](const Record& first) {
    if (!translator_.translate({&first, first.continuations + std::size_t{1}}, block))
      ++remainder.shortfall.unrecorded;
    if (block.size() < block_records) return;
    write(block);
    block.clear();
  };

  std::vector<Record> records;
  bool is_whole = read_queue(header_.outbox_offset, header_.outbox_records, header_.written.get().position,
                             drained.position, records);
  core::for_each_event(records, add);

  records.clear();
  std::vector<RingEvent> events;
  std::uint64_t dropped = drained.dropped_outside_rings;
  for (const Span& extent : extents_) {
    if (extent.kind == Extent::Kind::ring) is_whole &= read_ring(extent, records, events, dropped);
  }
  std::ranges::stable_sort(events, {}, &RingEvent::time);
  std::vector<Record> with_thread;
  for (const RingEvent& event : events) {
    const Record* first = &records[event.first];
    with_thread.assign(first, first + first->continuations + 1);
    with_thread.emplace_back();
    if (event.writer.id != 0 && first->continuations <= detail::max_payload_continuations)
      core::set_thread(with_thread.front(), core::origin_in_trailer, core::StoredThread::of(event.writer));
    add(with_thread.front());
  }
  if (!block.empty()) write(block);
  const std::int64_t last = events.empty() ? 0 : events.back().time;
  if (std::vector<Record> look = last_look(open_scope_event_, last); !look.empty()) write(look);

  remainder.shortfall.dropped = std::max(remainder.shortfall.dropped, dropped);
  remainder.is_incomplete |= !is_whole;
  return remainder;
}

}  // namespace ringtap::recording
