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
  // Returns the folder to write to.
  std::filesystem::path take(const std::filesystem::path& wanted, bool is_child) {
    std::filesystem::path own = wanted / ("pid-" + std::to_string(getpid()));
    if (is_child) return own;
    try {
      std::filesystem::create_directories(wanted);
      folder_.emplace(wanted, O_RDONLY | O_DIRECTORY);
    } catch (const std::system_error&) {  // the first write tells of it
      return wanted;
    }
    return flock(folder_->descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK ? own : wanted;
  }

  // To close it would not unlock what a forked child may share.
  void release() noexcept {
    if (folder_ && folder_->is_still_open()) flock(folder_->descriptor(), LOCK_UN);
    folder_.reset();
  }

 private:
  std::optional<core::File> folder_;
};

// A scalar takes some 50 bytes, so a hot loop that was not thinned would fill a disk in an hour.
class TensorBoardSink final : public Sink {
 public:
  TensorBoardSink(const std::filesystem::path& folder, bool is_child)
      : Sink{{.name = "tensorboard", .samples_per_second = 100}, OwnDescriptors{}},
        folder_{folder},
        is_child_{is_child},
        file_{folder} {}

  void open(const Properties& /*process*/) override {
    folder_ = lock_.take(folder_, is_child_);
    file_ = EventFileWriter{folder_};
  }

  void on_sample(const SeriesSample& sample) override {
    file_.add(scalar_of(sample, tags_));
    if (file_.waiting() >= EventFileWriter::scalars_per_write) flush();
  }

  void on_anomaly(const Anomaly& anomaly) override { file_.add(anomaly_tags_.scalar_of(anomaly)); }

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
        core::warn("TensorBoard's file in " + core::printable(folder_.native()) + " cannot be written (" +
                   error.code().message() + "); what it lacks is counted");
    }
    set_failing(has_failed_);
  }

  void close() override {
    file_.close();
    lock_.release();
  }

 private:
  std::filesystem::path folder_;
  const bool is_child_;
  FolderLock lock_;
  AnomalyTags anomaly_tags_;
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

Scalar AnomalyTags::scalar_of(const Anomaly& anomaly) {
  constexpr std::size_t most_tags = 16;  // of a series; the last takes all further anomalies
  const std::int64_t step = anomaly.step.value_or(static_cast<std::int64_t>(anomaly.row));
  tag_ =
      std::string{importing::tfevents::anomaly_prefix} + core::display_name(anomaly.series, anomaly.labels);
  std::vector<std::int64_t>& steps = last_steps_[tag_];
  const auto free =
      std::ranges::find_if(steps, [&](std::int64_t last) { return last < step; }) - steps.begin();
  const std::size_t number = std::min(static_cast<std::size_t>(free), most_tags - 1);
  (number == steps.size() ? steps.emplace_back() : steps[number]) = step;
  if (number != 0) tag_ += " (" + std::to_string(number + 1) + ')';
  return {tag_, anomaly.value, step, anomaly.time.value_or(Time{}).time_since_epoch().count()};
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
