#include "export/tensorboard.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include <boost/lockfree/spsc_queue.hpp>

#include "core/diagnostics.hpp"

namespace ringtap::exporters {
namespace {

constexpr std::size_t queue_length = 262'144;  // 8 MiB
constexpr std::size_t room_for_anomalies = 4096;
constexpr std::size_t scalars_per_write = 8192;
constexpr std::chrono::seconds write_interval{1};

// A scalar takes some 50 bytes, so a hot loop would fill a disk in an hour. A series may write this many,
// and then this many a second.
constexpr double burst_of_samples = 100'000;
constexpr double samples_per_second = 100;

// What the thread works with. It may outlive the outlet.
struct Writer {
  explicit Writer(const std::filesystem::path& given) : folder{given}, file{given} {}

  // Only what is there now, so that a consumer that keeps the queue filled starves no mark.
  std::chrono::nanoseconds work() noexcept {
    for (std::size_t left = queue.read_available(); left != 0;) {
      const std::size_t count = std::min(left, scalars_per_write);
      write(count);
      left -= count;
    }
    return write_interval;
  }

  void write(std::size_t count) noexcept {
    std::size_t taken = 0;
    try {
      for (Scalar scalar{}; taken != count && queue.pop(scalar); ++taken) file.add(scalar);
      file.write();
      health.is_failing = false;
    } catch (const std::system_error& error) {
      fail(count, error.code().message());
    } catch (const std::exception&) {
      fail(taken, "out of memory");
    }
  }

  void fail(std::size_t count, const std::string& cause) noexcept try {
    health.lost += count;
    health.is_failing = true;
    if (!std::exchange(has_warned, true))
      core::warn("TensorBoard's file in " + core::printable(folder.native()) + " cannot be written (" +
                 cause + "); what it lacks is counted");
  } catch (const std::exception&) {  // out of memory
  }

  const std::filesystem::path folder;
  boost::lockfree::spsc_queue<Scalar> queue{queue_length};
  std::set<std::string> tags;  // the consumer adds them, and scalars point to them
  Health health;

  // The thread's own.
  EventFileWriter file;
  bool has_warned = false;
};

// Samples that wait for room, of which the lowest and the highest will be written.
struct Extremes {
  Scalar low;
  Scalar high;
  std::uint64_t count = 1;
  bool is_high_later = true;

  // NaN is the highest of all.
  static bool is_below(double a, double b) noexcept { return a < b || (std::isnan(b) && !std::isnan(a)); }

  void add(const Scalar& scalar) noexcept {
    ++count;
    if (!is_below(scalar.value, high.value)) {
      high = scalar;
      is_high_later = true;
    } else if (is_below(scalar.value, low.value)) {
      low = scalar;
      is_high_later = false;
    }
  }
};

struct Track {
  const std::string* tag = nullptr;
  double allowance = burst_of_samples;
  std::int64_t refilled = 0;
  std::optional<Extremes> held{};
};

// The viewer follows only the newest file of a folder, so a second writer takes a folder of its own.
class Claim {
 public:
  Claim(std::filesystem::path wanted, bool is_child) : folder{std::move(wanted)} {
    std::error_code ignored;  // the first write tells of it
    std::filesystem::create_directories(folder, ignored);
    if (!is_child) descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (is_child || (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK))
      folder /= "pid-" + std::to_string(getpid());
  }
  ~Claim() { release(); }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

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

class TensorBoard final : public Outlet {
 public:
  TensorBoard(const std::filesystem::path& folder, bool is_child)
      : claim_{folder, is_child}, writer_{std::make_shared<Writer>(claim_.folder)} {}

  const char* name() const noexcept override { return "tensorboard"; }

  void start(const MetricsSource& /*source*/) override {
    worker_.start("ringtap-board", [writer = writer_](Worker::Round /*round*/) { return writer->work(); });
  }

  void take(const analysis::Batch& batch) override {
    if (batch.index >= tracks_.size()) tracks_.resize(batch.index + std::size_t{1});
    Track& track = tracks_[batch.index];
    if (track.tag == nullptr) track.tag = keep(tag_of(batch.series.key));
    refill(track);
    const std::size_t direct = track.held ? 0 : std::min(batch.samples.size(), room_for(track));
    for (std::size_t i = 0; i != direct; ++i) writer_->queue.push(scalar_of(*track.tag, batch, i));
    track.allowance -= static_cast<double>(direct);
    for (std::size_t i = direct; i != batch.samples.size(); ++i) {
      const Scalar scalar = scalar_of(*track.tag, batch, i);
      if (track.held) {
        track.held->add(scalar);
      } else {
        holding_.push_back(batch.index);
        track.held = {scalar, scalar};
      }
    }
  }

  void take(const Anomaly& anomaly) override {
    if (!writer_->queue.push(scalar_of(*keep(tag_of(anomaly)), anomaly))) ++writer_->health.lost;
  }

  void tick(std::int64_t time) override {
    constexpr auto release_interval = static_cast<std::int64_t>(2e9 / samples_per_second);
    now_ = time;
    if (time - last_release_ >= release_interval) release(false);
    if (writer_->queue.write_available() < queue_length - scalars_per_write) worker_.wake();
  }

  void flush(std::vector<Worker::Mark>& marks) override {
    release(true);
    marks.push_back(worker_.ask());
  }

  void finish() override {
    release(true);
    for (const analysis::SeriesIndex index : std::exchange(holding_, {}))
      leave_out(tracks_[index], tracks_[index].held->count);
    worker_.finish();
    claim_.release();
  }

  const Health* health() const noexcept override { return &writer_->health; }

 private:
  const std::string* keep(std::string tag) { return &*writer_->tags.insert(std::move(tag)).first; }

  void refill(Track& track) const noexcept {
    const double seconds = static_cast<double>(now_ - std::exchange(track.refilled, now_)) / 1e9;
    track.allowance = std::min(track.allowance + seconds * samples_per_second, burst_of_samples);
  }

  std::size_t room() const noexcept {
    return std::max(writer_->queue.write_available(), room_for_anomalies) - room_for_anomalies;
  }

  std::size_t room_for(const Track& track) const noexcept {
    return std::min(room(), static_cast<std::size_t>(std::max(track.allowance, 0.0)));
  }

  void release(bool is_forced) {
    last_release_ = now_;
    std::erase_if(holding_, [&](analysis::SeriesIndex index) {
      Track& track = tracks_[index];
      refill(track);
      if (!track.held || (is_forced ? room() : room_for(track)) < 2) return false;
      const Extremes held = *track.held;
      track.held.reset();
      writer_->queue.push(held.is_high_later ? held.low : held.high);
      if (held.count > 1) writer_->queue.push(held.is_high_later ? held.high : held.low);
      track.allowance = std::max(track.allowance - 2, 0.0);
      if (held.count > 2) leave_out(track, held.count - 2);
      return true;
    });
  }

  void leave_out(const Track& track, std::uint64_t samples) {
    writer_->health.lost += samples;
    if (!std::exchange(has_warned_, true))
      core::warn(*track.tag +
                 " comes faster than TensorBoard's file may grow, which now gets only the lowest and " +
                 "the highest of each stretch; `ringtap export --to tensorboard` writes all of a recording");
  }

  Claim claim_;
  std::shared_ptr<Writer> writer_;
  OwnWorker worker_;
  std::deque<Track> tracks_;  // by series
  std::vector<analysis::SeriesIndex> holding_;
  std::int64_t now_ = 0;
  std::int64_t last_release_ = 0;
  bool has_warned_ = false;
};

}  // namespace

Scalar scalar_of(const std::string& tag, const analysis::Batch& batch, std::size_t index) noexcept {
  const analysis::Sample& sample = batch.samples[index];
  return {
      &tag, sample.value,
      sample.step != analysis::unknown ? sample.step : static_cast<std::int64_t>(batch.first_row() + index),
      sample.time != analysis::unknown ? sample.time : 0};
}

Scalar scalar_of(const std::string& tag, const Anomaly& anomaly) noexcept {
  return {&tag, anomaly.value, anomaly.step.value_or(static_cast<std::int64_t>(anomaly.row)),
          anomaly.time.value_or(Time{}).time_since_epoch().count()};
}

std::string tag_of(const core::SeriesKey& series) { return core::display_name(series.name, series.labels); }

std::string tag_of(const Anomaly& anomaly) {
  return std::string{tfevents::anomaly_prefix} + core::display_name(anomaly.series, anomaly.labels);
}

std::filesystem::path folder_of_rank(const std::filesystem::path& directory, std::string_view rank) {
  std::string name = "rank-" + core::printable(rank);
  std::ranges::replace(name, '/', '_');
  return rank.empty() ? directory : directory / name;
}

std::unique_ptr<Outlet> make_tensorboard(const std::filesystem::path& folder, bool is_child) {
  return std::make_unique<TensorBoard>(folder, is_child);
}

}  // namespace ringtap::exporters
