// Fuzzes recovery. A real spool takes megabytes, so an input is a list of changes to a tiny one: two bytes
// of offset and a new value for each, and a last odd byte to cut it short.
#include <cstring>

#include <ringtap/events/inference.hpp>
#include <ringtap/events/self.hpp>
#include <ringtap/events/user.hpp>

#include "core/encode.hpp"
#include "fuzz/replay.hpp"
#include "recording/format.hpp"
#include "recording/leftover.hpp"

namespace {

using namespace ringtap;
using namespace ringtap::recording;

constexpr std::size_t queue_records = 8;

struct TinySpool {
  SpoolHeader header;
  std::array<Extent, 2> extents;
  core::StoredThread thread;
  std::array<Record, queue_records> outbox;
  std::array<char, 1024> names;
  detail::Ring ring;
  std::array<Record, queue_records> ring_records;
};

std::string make_spool() {
  core::Catalogue catalogue;
  const core::EventId failure = catalogue.add_event(detail::EventType<self::HandlerFailure>::schema);
  const core::NameId series = catalogue.add_series("loss");
  const core::EventId start = catalogue.add_event(detail::EventType<inference::Start>::schema);
  const core::NameId tags = catalogue.add_tags(std::array{detail::LabelText{"worker", "3"}});
  std::string names;
  add_property(key::stream, "a-1", names);
  add_definition(EntryKind::schema, detail::value_event, catalogue, names);
  add_definition(EntryKind::schema, failure, catalogue, names);
  add_definition(EntryKind::series, series, catalogue, names);
  add_definition(EntryKind::schema, start, catalogue, names);
  add_definition(EntryKind::tags, tags, catalogue, names);

  TinySpool spool{
      {spool_magic,
       spool_version,
       0,
       2,
       offsetof(TinySpool, outbox),
       queue_records,
       queue_records,
       {},
       offsetof(TinySpool, thread),
       {},
       {}},
      {{{Extent::Kind::names, offsetof(TinySpool, names), names.size()},
        {Extent::Kind::ring, offsetof(TinySpool, ring), sizeof(TinySpool) - offsetof(TinySpool, ring)}}},
      core::StoredThread::of(ThreadInfo{7, "numbered"}),
      {},
      {},
      {},
      {}};
  names.copy(spool.names.data(), spool.names.size());
  auto value =
      core::EncodedEvent::of(detail::value_event, user::Value{detail::Codec<Series>::from_id(series), 1, 2});
  const auto text =
      core::EncodedEvent::of(failure, self::HandlerFailure{"handler", "event", std::string(50, 'r')});
  auto request =
      core::EncodedEvent::of(start, inference::Start{{}, 1, "id", detail::Codec<Tags>::from_id(tags)});
  const Record plain = request.front();
  const Record wrapper{0, detail::new_writer_event, 0, 0, 1, 0, {9}};
  core::set_thread(request.front(), core::origin_in_trailer,
                   core::StoredThread::of(ThreadInfo{8, "trailer"}));
  Record numbered = value.front();
  core::set_origin(numbered, core::first_numbered_origin);
  spool.outbox = {numbered,
                  text.records()[0],
                  text.records()[1],
                  core::make_tick(5, true),
                  request.records()[0],
                  request.records()[1],
                  plain,
                  value.front()};
  spool.ring_records = {text.records()[1], value.front(), wrapper,       plain,
                        value.front(),     wrapper,       value.front(), text.records()[0]};
  spool.ring.tail = spool.ring.next_tail = 1;
  spool.ring.head = 1 + queue_records;
  spool.header.drained.commit({queue_records, 5, {}, 0, 100, 100, 0.5});
  spool.header.written.commit({});
  return std::string{bytes_of(spool)};
}

// Or nearly every change to a position would end at its checksum.
void reseal(std::string& spool) {
  SpoolHeader header{};
  spool.copy(reinterpret_cast<char*>(&header), sizeof header);
  header.drained.commit(Drained{header.drained.get()});
  header.written.commit(Written{header.written.get()});
  spool.replace(0, sizeof header, bytes_of(header));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string sound = make_spool();
  std::string spool = sound;
  for (std::size_t at = 0; at + 3 <= size; at += 3)
    spool[(data[at] + 256U * data[at + 1]) % spool.size()] = static_cast<char>(data[at + 2]);
  reseal(spool);
  if (size % 3 == 1) spool.resize(spool.size() * data[size - 1] / 255);

  const std::filesystem::path directory = fuzz::folder() / "run";
  remove_all(directory);
  fuzz::write_file(fuzz::folder() / "spool", spool);
  std::uint64_t events = 0;
  try {
    events = Leftover::open(fuzz::folder() / "spool")->fold_into(directory);
    fuzz::replay(directory, size / 3);
  } catch (const FormatError&) {
  }
  if (size == 0 && events != 10) std::abort();  // the spool to start from is no longer sound
  return 0;
}
