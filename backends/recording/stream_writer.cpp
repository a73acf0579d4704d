#include "recording/stream_writer.hpp"

#include <fcntl.h>

#include <algorithm>

#include "core/encode.hpp"
#include "recording/format.hpp"

namespace ringtap::recording {
namespace {

// A cap costs at most an eighth of what it allows, and no file gets too large to pass around.
constexpr std::uint64_t segments_per_cap = 8;
constexpr std::uint64_t most_segment_bytes = std::uint64_t{128} << 20U;

// With the longest entry on top, this is still within max_block_bytes.
constexpr std::size_t most_entry_bytes = std::size_t{256} << 10U;

constexpr std::size_t segment_digits = 6;

}  // namespace

std::filesystem::path segment_path(const std::filesystem::path& directory, std::string_view stream,
                                   std::uint64_t segment) {
  std::string number = std::to_string(segment);
  number.insert(0, segment_digits - std::min(segment_digits, number.size()), '0');
  return directory / (std::string{stream} + '-' + number).append(segment_extension);
}

StreamWriter::StreamWriter(std::filesystem::path directory, Properties properties,
                           const core::Catalogue& catalogue, std::uint64_t max_bytes, Place start)
    : directory_{std::move(directory)},
      properties_{std::move(properties)},
      catalogue_{catalogue},
      max_bytes_{max_bytes},
      place_{start} {}

void StreamWriter::write(std::span<Record> records) {
  prepare();
  const std::uint32_t events = define_names(records);
  seal_entries();
  if (!records.empty())
    encoder_.add_records({.kind = BlockKind::records, .events_before = place_.events, .events = events},
                         records, out_);
  commit(events);
}

void StreamWriter::end(const Properties& ending) {
  prepare();
  seal_entries();
  add_properties(ending);
  seal_entries();
  commit(0);
  std::exchange(file_, std::nullopt)->sync();  // some file systems tell of a full disk only now
}

void StreamWriter::prepare() {
  begins_segment_ = !can_continue();
  // What a failed call has marked as defined never reached the disk.
  if (std::exchange(is_in_progress_, true) || begins_segment_) is_defined_ = {};
  entries_.clear();
  out_.clear();
  if (!begins_segment_) return;
  out_ = bytes_of(Preamble{});
  properties_[key::segment] = std::to_string(place_.next_segment());
  add_properties(properties_);
  seal_entries();
}

// Not if the segment is full, or if someone has deleted or shortened it.
bool StreamWriter::can_continue() {
  const std::uint64_t limit =
      max_bytes_ != 0 ? std::min(max_bytes_ / segments_per_cap, most_segment_bytes) : most_segment_bytes;
  if (!has_segment_ || (place_.bytes >= limit && max_bytes_ != one_segment)) return false;
  if (file_) return true;
  file_ = File::if_exists(segment_path(directory_, properties_[key::stream], place_.segment),
                          O_WRONLY | O_NOFOLLOW);
  if (file_ && file_->size() < place_.bytes) file_.reset();
  return file_.has_value();
}

// Returns the number of the application's events.
std::uint32_t StreamWriter::define_names(std::span<const Record> records) {
  const auto ensure = [&](EntryKind kind, std::uint32_t id) {
    const std::vector<bool>& is_defined = is_defined_[static_cast<std::size_t>(kind)];
    if (RINGTAP_UNLIKELY(id >= is_defined.size() || !is_defined[id])) define(kind, id);
  };
  std::uint32_t events = 0;
  core::for_each_event(records, [&](const Record& record) {
    if (record.event == detail::tick_event) return;
    ensure(EntryKind::schema, record.event);
    ensure(EntryKind::experiment, record.experiment);
    if (core::is_numbered(core::origin_of(record))) ensure(EntryKind::thread, core::origin_of(record));
    for (const NameField& field : name_fields_[record.event])
      ensure(field.kind, detail::load<core::NameId>(record, field.offset));
    if (!is_own(record)) {
      ++events;
    } else if (const auto settings = core::EventAccess::view(record, catalogue_).as<Settings>()) {
      properties_[key::detached] = settings->detached.value();  // for later segments
    }
  });
  return events;
}

void StreamWriter::define(EntryKind kind, std::uint32_t id) {
  std::vector<bool>& is_defined = is_defined_[static_cast<std::size_t>(kind)];
  if (id >= is_defined.size()) is_defined.resize(id + std::size_t{1});
  is_defined[id] = true;
  if (id == 0) return;
  add_definition(kind, id, catalogue_, entries_);
  if (entries_.size() >= most_entry_bytes) seal_entries();
  if (kind != EntryKind::schema) return;

  if (id >= name_fields_.size()) name_fields_.resize(id + std::size_t{1});
  name_fields_[id].clear();
  for (const FieldSchema& field : catalogue_.event(static_cast<core::EventId>(id))) {
    if (field.type == FieldType::label) name_fields_[id].push_back({EntryKind::label, field.offset});
    if (field.type == FieldType::series) name_fields_[id].push_back({EntryKind::series, field.offset});
    if (field.type == FieldType::tags) name_fields_[id].push_back({EntryKind::tags, field.offset});
  }
}

void StreamWriter::add_properties(const Properties& properties) {
  for (const auto& [key, value] : properties) {
    add_property(key, value, entries_);
    if (entries_.size() >= most_entry_bytes) seal_entries();
  }
}

void StreamWriter::seal_entries() {
  if (entries_.empty()) return;
  const std::size_t start = out_.size();
  encoder_.add({.kind = BlockKind::entries, .events_before = place_.events}, entries_, out_);
  out_.append(out_, start);  // the second copy
  entries_.clear();
}

void StreamWriter::commit(std::uint32_t events) {
  make_room();
  const Place start = begins_segment_ ? Place{place_.next_segment(), 0, place_.events} : place_;
  const auto path = [&] { return segment_path(directory_, properties_[key::stream], start.segment); };
  try {
    if (begins_segment_) {
      file_.reset();
      std::filesystem::create_directories(directory_);
      // The name has the stream's random id, so what is there can only be from an attempt of our own.
      file_.emplace(path(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    }
    file_->write(start.bytes, out_);
  } catch (const std::system_error&) {
    if (const auto torn = std::exchange(file_, std::nullopt)) {
      if (begins_segment_) {
        std::filesystem::remove(path());
      } else {
        torn->truncate(start.bytes);
      }
    }
    throw;
  }
  if (begins_segment_ && has_segment_ && max_bytes_ != 0) {
    earlier_.push_back({place_.segment, place_.bytes});
    earlier_bytes_ += place_.bytes;
  }
  place_ = {start.segment, start.bytes + out_.size(), start.events + events};
  has_segment_ = true;
  is_in_progress_ = false;
}

void StreamWriter::make_room() {
  while (!earlier_.empty() && earlier_bytes_ + place_.bytes + out_.size() > max_bytes_) {
    std::filesystem::remove(segment_path(directory_, properties_[key::stream], earlier_.front().number));
    earlier_bytes_ -= earlier_.front().bytes;
    earlier_.pop_front();
  }
}

}  // namespace ringtap::recording
