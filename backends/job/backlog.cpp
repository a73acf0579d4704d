#include "job/backlog.hpp"

#include <cstring>

namespace ringtap::job {

void Backlog::add(std::size_t process, std::span<const core::Record> records) {
  if (process >= queues_.size()) queues_.resize(process + 1);
  queues_[process].latest.insert(queues_[process].latest.end(), records.begin(), records.end());
  in_memory_ += records.size();
  if (in_memory_ >= room_) store_all();
}

void Backlog::store_all() {
  TemporaryFile& file = file_ ? *file_ : file_.emplace();
  for (Queue& queue : queues_) {
    const std::vector<core::Record> records = std::exchange(queue.latest, {});
    const std::string_view bytes{reinterpret_cast<const char*>(records.data()),
                                 std::span{records}.size_bytes()};
    if (!records.empty()) queue.stored.emplace_back(file.append(bytes), records.size());
  }
  in_memory_ = 0;
}

void Backlog::take(std::size_t process, const std::function<void(std::span<const core::Record>)>& receiver) {
  if (process >= queues_.size()) return;
  const Queue queue = std::exchange(queues_[process], {});
  in_memory_ -= queue.latest.size();
  for (const auto& [offset, count] : queue.stored) {
    std::vector<core::Record> records(count);
    const std::string bytes = file_.value().read(offset, count * sizeof(core::Record));
    std::memcpy(records.data(), bytes.data(), bytes.size());
    receiver(records);
  }
  receiver(queue.latest);
}

}  // namespace ringtap::job
