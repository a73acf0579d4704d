#include "sinks/tensorboard/event_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <chrono>
#include <system_error>
#include <utility>

#include "import/tfevents.hpp"
#include "render/protobuf.hpp"

namespace ringtap::sinks {
namespace {

namespace tfevents = importing::tfevents;
using render::Message;

static_assert(std::endian::native == std::endian::little);

template <class Number>
void append_bytes(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void append_record(std::string& out, std::string_view message) {
  append_bytes(out, std::uint64_t{message.size()});
  append_bytes(out, tfevents::checksum(std::string_view{out}.substr(out.size() - sizeof(std::uint64_t))));
  out += message;
  append_bytes(out, tfevents::checksum(message));
}

}  // namespace

void EventFileWriter::add(const Scalar& scalar) {
  event_.clear();
  Message event{event_};
  event.add_double(tfevents::wall_time, static_cast<double>(scalar.time) / 1e9);
  event.add_int64(tfevents::step, scalar.step);
  render::add_message(event, tfevents::summary, [&](Message& summary) {
    Message value{summary, tfevents::value};
    value.add_string(tfevents::tag, scalar.tag.data(), scalar.tag.size());
    value.add_float(tfevents::simple_value, static_cast<float>(scalar.value));
  });
  append_record(records_, event_);
  ++waiting_;
}

// Twice, as the viewer takes a run's first such event for its start, and only a second for a restart.
void EventFileWriter::add_restart(std::int64_t step, std::int64_t time) {
  event_.clear();
  Message event{event_};
  event.add_double(tfevents::wall_time, static_cast<double>(time) / 1e9);
  event.add_int64(tfevents::step, step);
  render::add_message(event, tfevents::session_log,
                      [](Message& log) { log.add_enum(tfevents::status, tfevents::status_start); });
  append_record(records_, event_);
  append_record(records_, event_);
  ++waiting_;
}

void EventFileWriter::write() {
  if (std::exchange(waiting_, 0) == 0) return;
  std::string records = std::exchange(records_, {});
  if (!file_) open();
  if (size_ == 0) {
    event_.clear();
    Message first{event_};
    first.add_double(
        tfevents::wall_time,
        std::chrono::duration<double>{std::chrono::system_clock::now().time_since_epoch()}.count());
    first.add_string(tfevents::file_version, "brain.Event:2");
    std::string start;
    append_record(start, event_);
    records.insert(0, start);
  }
  try {
    file_->write(size_, records);
  } catch (const std::system_error&) {
    // A viewer may have read part of this, so nothing else can take its place.
    if (file_->size() != size_) file_.reset();
    throw;
  }
  size_ += records.size();
}

// The viewer reads a directory's files in the order of their names.
void EventFileWriter::open() {
  std::filesystem::create_directories(directory_);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(now);
  const std::string name = "events.out.tfevents." + std::to_string(seconds.count()) + ".ringtap." +
                           std::to_string((std::chrono::seconds{1} + now - seconds).count()).substr(1) + '.' +
                           std::to_string(getpid());
  file_.emplace(directory_ / name, O_WRONLY | O_CREAT | O_EXCL);
  size_ = 0;
}

}  // namespace ringtap::sinks
