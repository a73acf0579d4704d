#include "sinks/tensorboard/scalar_file.hpp"

#include <mutex>

#include "core/text.hpp"
#include "producer/runtime.hpp"

namespace ringtap::sinks {

class ScalarFile::Writer final : public Sink {
 public:
  Writer(const std::filesystem::path& folder, std::optional<std::int64_t> purge_step)
      : Sink{{.name = "scalars", .anomalies = {}}, OwnDescriptors{}}, file_{folder} {
    if (purge_step)
      file_.add_restart(*purge_step, std::chrono::system_clock::now().time_since_epoch().count());
  }

  // Returns how many are waiting.
  std::size_t put(const Scalar& scalar) {
    const std::lock_guard lock{mutex_};
    waiting_.emplace_back(core::printable(scalar.tag), scalar);
    return waiting_.size();
  }

  void flush() override {
    std::unique_lock lock{mutex_};
    auto taken = std::exchange(waiting_, {});
    lock.unlock();
    for (auto& [tag, scalar] : taken) {
      scalar.tag = tag;
      file_.add(scalar);
    }
    file_.write();
  }

  std::chrono::nanoseconds poll() override {
    flush();
    return std::chrono::seconds{1};
  }

  void close() override { file_.close(); }

 private:
  EventFileWriter file_;
  std::mutex mutex_;
  std::vector<std::pair<std::string, Scalar>> waiting_;  // each with its tag
};

ScalarFile::ScalarFile(const std::filesystem::path& folder, std::optional<std::int64_t> purge_step)
    : writer_{std::make_shared<Writer>(folder, purge_step)},
      thread_{writer_, {}, core::Runtime::instance().catalogue()} {}

bool ScalarFile::add(const Scalar& scalar) {
  return writer_->put(scalar) < EventFileWriter::scalars_per_write;
}

bool ScalarFile::flush(Clock::time_point deadline) {
  return thread_.ask().wait_until(deadline) && !writer_->is_failing();
}

bool ScalarFile::close(Clock::time_point deadline) {
  thread_.finish();
  return flush(deadline);
}

}  // namespace ringtap::sinks
