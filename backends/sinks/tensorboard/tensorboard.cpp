#include "sinks/tensorboard/tensorboard.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "config/properties.hpp"
#include "core/catalogue.hpp"
#include "core/diagnostics.hpp"
#include "core/text.hpp"
#include "import/tfevents.hpp"

namespace ringtap::sinks {
namespace {

// The viewer follows only the newest file of a folder, so a second writer takes a folder of its own.
class FolderLock {
 public:
  FolderLock(std::filesystem::path wanted, bool is_child) : folder{std::move(wanted)} {
    std::error_code ignored;  // the first write tells of it
    std::filesystem::create_directories(folder, ignored);
    if (!is_child) descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (is_child || (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK))
      folder /= "pid-" + std::to_string(getpid());
  }
  ~FolderLock() { release(); }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  // To close it would not unlock what a forked child shares.
  void release() noexcept {
    if (descriptor_ < 0) return;
    flock(descriptor_, LOCK_UN);
    close(std::exchange(descriptor_, -1));
  }

  std::filesystem::path folder;

 private:
  int descriptor_ = -1;
};

// A scalar takes some 50 bytes, so a hot loop that was not thinned would fill a disk in an hour.
class TensorBoardSink final : public Sink {
 public:
  TensorBoardSink(const std::filesystem::path& folder, bool is_child)
      : Sink{{.name = "tensorboard", .samples_per_second = 100}},
        lock_{folder, is_child},
        file_{lock_.folder} {}

  void on_sample(const SeriesSample& sample) override {
    file_.add(scalar_of(sample, tags_));
    if (file_.waiting() >= EventFileWriter::scalars_per_write) flush();
  }

  void on_anomaly(const Anomaly& anomaly) override {
    std::string tag;
    file_.add(scalar_of(anomaly, tag));
  }

  std::chrono::nanoseconds poll() override {
    if (file_.waiting() != 0 && std::chrono::steady_clock::now() >= due_) flush();
    return file_.waiting() != 0 ? due_ - std::chrono::steady_clock::now() : until_woken;
  }

  void flush() override {
    due_ = std::chrono::steady_clock::now() + std::chrono::seconds{1};
    const std::size_t scalars = file_.waiting();
    try {
      file_.write();
      has_failed_ = has_failed_ && scalars == 0;
    } catch (const std::system_error& error) {
      count_lost(scalars);
      has_failed_ = true;
      if (!std::exchange(has_warned_, true))
        core::warn("TensorBoard's file in " + core::printable(lock_.folder.native()) +
                   " cannot be written (" + error.code().message() + "); what it lacks is counted");
    }
    set_failing(has_failed_);
  }

  void close() override { lock_.release(); }

 private:
  FolderLock lock_;
  EventFileWriter file_;
  std::vector<std::string> tags_;
  std::chrono::steady_clock::time_point due_;
  bool has_failed_ = false;
  bool has_warned_ = false;
};

}  // namespace

Scalar scalar_of(const SeriesSample& sample, std::vector<std::string>& tags_by_series) {
  if (sample.series.index >= tags_by_series.size()) tags_by_series.resize(sample.series.index + 1);
  std::string& tag = tags_by_series[sample.series.index];
  if (tag.empty()) tag = core::display_name(sample.series.name, sample.series.labels);
  return {tag, sample.value, sample.step.value_or(static_cast<std::int64_t>(sample.row)),
          sample.time.value_or(Time{}).time_since_epoch().count()};
}

Scalar scalar_of(const Anomaly& anomaly, std::string& tag) {
  tag = std::string{importing::tfevents::anomaly_prefix} + core::display_name(anomaly.series, anomaly.labels);
  return {tag, anomaly.value, anomaly.step.value_or(static_cast<std::int64_t>(anomaly.row)),
          anomaly.time.value_or(Time{}).time_since_epoch().count()};
}

std::filesystem::path folder_of_rank(const std::filesystem::path& directory, const Properties& process) {
  const std::string_view rank = config::text_of(process, config::key::rank);
  std::string name = "rank-" + core::printable(rank);
  std::ranges::replace(name, '/', '_');
  return rank.empty() ? directory : directory / name;
}

std::shared_ptr<Sink> make_tensorboard(const std::filesystem::path& folder, bool is_child) {
  return std::make_shared<TensorBoardSink>(folder, is_child);
}

}  // namespace ringtap::sinks
