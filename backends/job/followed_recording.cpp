// Following a recording. Each process that runs has a reader and a pipeline, which take up where they left
// off. One that has ended leaves only its summary.
#include <algorithm>

#include "core/text.hpp"
#include "job/following.hpp"
#include "job/live_incidents.hpp"
#include "job/merger.hpp"
#include "job/process_replay.hpp"

namespace ringtap::job {
namespace {

namespace fs = std::filesystem;
namespace key = config::key;
using namespace std::chrono_literals;

constexpr auto between_comparisons = 2s;  // of the ranks' paces
constexpr auto wait_for_next_run = 3s;
constexpr auto wait_for_restart = 30s;  // a launcher takes a while to stop the other ranks, and to start anew

// It hears the pipeline that is being fed, and passes its samples on to the user's sink.
class Listener final : public Sink {
 public:
  explicit Listener(Sink* users)
      : Sink{{.name = "follower",
              .samples_per_second = users != nullptr ? users->options().samples_per_second : 0}},
        users_{users} {}

  void listen_to(const Properties& process) noexcept { process_ = &process; }

  void on_anomaly(const Anomaly& anomaly) override { heard.push_back(anomaly); }
  void on_recovery(const Anomaly& anomaly) override { heard.push_back(anomaly); }
  void on_sample(const SeriesSample& sample) override {
    if (process_ != nullptr) users_->open(*std::exchange(process_, nullptr));
    users_->on_sample(sample);
  }

  std::vector<Anomaly> heard;

 private:
  Sink* users_;
  const Properties* process_ = nullptr;  // until the user's sink has been told of it
};

class FollowedRecording final : public Following {
 public:
  FollowedRecording(fs::path path, const AnalyzeOptions& options,
                    const std::optional<domains::OperatorSource>& operators,
                    std::function<bool(const Properties&)> is_wanted)
      : path_{std::move(path)},
        is_wanted_{std::move(is_wanted)},
        listener_{options.sink},
        options_{options},
        job_{options_, operators} {
    options_.sink = &listener_;
    options_.since = options_.until = std::nullopt;
  }

  std::vector<Anomaly> poll(Clock::time_point now, bool is_last) override {
    now_ = now;
    const bool is_first = !active_at_;
    std::vector<Anomaly> news;
    for (Process& process : processes_) {
      if (process.live) recording::refresh(process.stream);
    }
    find_new_segments();
    bool is_active = false;
    for (Process& process : processes_) {
      if (process.has_ended) continue;
      is_active = true;
      read_on(process, news);
    }
    // What had ended before the first look is not about to restart.
    if (is_first) active_at_ = now - wait_for_restart;
    if (is_active && !(is_first && have_all_ended())) active_at_ = now;

    incidents_.take(is_last ? Clock::time_point::max() : now,
                    std::bind_front(&FollowedRecording::peers_of, this), news);
    if (is_last || now >= next_comparison_ || (is_active && have_all_ended())) compare_paces(news);
    return news;
  }

  bool is_over() const override {
    return have_all_ended() && now_ - *active_at_ >= (has_failed_ ? wait_for_restart : wait_for_next_run);
  }

  Snapshot overview() override {
    Snapshot snapshot;
    for (Process& process : processes_) {
      if (process.live) summarise(process);
      snapshot.processes.push_back(process.summary);
      std::ranges::copy(process.requests, std::back_inserter(snapshot.inference));
      snapshot.events.delivered += process.summary.read;
      snapshot.events.dropped += process.summary.dropped + process.summary.unrecorded +
                                 process.summary.damaged + process.summary.deleted;
    }
    snapshot.events.emitted = snapshot.events.delivered + snapshot.events.dropped;
    snapshot.notes = job_.notes;
    return snapshot;
  }

 private:
  struct Live {
    Live(const recording::StoredStream& stream, recording::BlockDecoder& decoder, JobContext& job)
        : reader{stream, catalogue, decoder}, replay{stream.properties, catalogue, job} {
      reader.set_growing(true);
      replay.pipelines().whole().keep_anomalies(1);
      replay.pipelines().whole().dispatcher().attach(
          {.events = {"inference.start", "inference.stop", "inference.exception"},
           .handler = [this](const Event& /*event*/) { has_new_requests = true; }});
    }

    core::Catalogue catalogue;
    recording::StreamReader reader;
    ProcessReplay replay;
    bool has_new_requests = false;
  };

  struct Process {
    recording::StoredStream stream;
    std::unique_ptr<Live> live{};  // from its first reading to its end
    bool has_ended = false;
    ProcessSummary summary{};
    std::vector<InferenceSummary> requests{};
    std::optional<explain::RankState> last_state{};
  };

  bool have_all_ended() const {
    return !processes_.empty() && std::ranges::all_of(processes_, &Process::has_ended);
  }

  // Headers are read only when a file has come or gone, or one that had no header has grown.
  void find_new_segments() {
    std::vector<fs::path> files = recording::segment_files(path_);
    const auto has_grown = [](const recording::StoredSegment& segment) {
      std::error_code ignored;
      return fs::file_size(segment.path, ignored) != segment.size;
    };
    if (files == files_ && std::ranges::none_of(headless_, has_grown)) return;
    files_ = std::move(files);
    headless_.clear();
    for (recording::StoredStream& found :
         recording::open_run(path_, detail::option<std::string>("shm_directory")).streams) {
      const std::string name{config::text_of(found.properties, key::stream)};
      if (!found.properties.contains(key::id)) {
        headless_.push_back(found.segments.back());
      } else if (const auto known = places_.find(name); known != places_.end()) {
        update(processes_[known->second], std::move(found));
      } else if (!is_wanted_ || is_wanted_(found.properties)) {
        places_.emplace(name, processes_.size());
        processes_.push_back({std::move(found)});
      }
    }
  }

  // One that turns out to be a rank, as Lightning's first process does, is read again as such.
  static void update(Process& process, recording::StoredStream found) {
    if (process.has_ended) return;
    if (found.properties.contains(key::rank) && !process.stream.properties.contains(key::rank)) {
      process.live.reset();
      process.stream = std::move(found);
      return;
    }
    std::vector<recording::StoredSegment>& segments = process.stream.segments;
    for (recording::StoredSegment& segment : found.segments) {
      if (segment.number == segments.back().number) segments.back().size = segment.size;
      if (segment.number > segments.back().number) segments.push_back(std::move(segment));
    }
  }

  void read_on(Process& process, std::vector<Anomaly>& news) {
    listener_.listen_to(process.stream.properties);
    if (!process.live) process.live = std::make_unique<Live>(process.stream, decoder_, job_);
    Live& live = *process.live;
    const auto feed = [&] {
      for (auto records = live.reader.next(); !records.empty(); records = live.reader.next()) {
        live.replay.feeder().feed(records);
        if (options_.progress) options_.progress({live.reader.account().read, 0, "events"});
      }
    };
    feed();
    process.has_ended = live.reader.has_read_its_end() || process.stream.spool == recording::SpoolState::dead;
    if (process.has_ended) {
      live.reader.set_growing(false);
      feed();
      live.replay.end(live.reader.account());
    }
    for (Anomaly& anomaly : std::exchange(listener_.heard, {})) pass_on(process, std::move(anomaly), news);
    if (!process.has_ended) return;
    summarise(process);
    process.last_state = live.replay.state();
    std::ranges::copy(live.reader.account().notes, std::back_inserter(job_.notes));
    process.live.reset();
  }

  void pass_on(const Process& process, Anomaly anomaly, std::vector<Anomaly>& news) {
    const Properties& properties = process.stream.properties;
    has_failed_ = has_failed_ || anomaly.kind == AnomalyKind::failure;
    if (properties.contains(key::rank) &&
        anomaly.labels.emplace(key::rank, properties.at(key::rank)).second) {
      const std::string attempt = process.live->replay.attempt();
      return anomaly.ended ? incidents_.add_end(anomaly, attempt)
                           : incidents_.add(std::move(anomaly), attempt, now_);
    }
    if (processes_.size() > 1) anomaly.message.insert(0, "On " + owner_of(properties) + ", ");
    news.push_back(std::move(anomaly));
  }

  void summarise(Process& process) const {
    Live& live = *process.live;
    recording::StreamAccount account = live.reader.account();
    if (process.stream.spool == recording::SpoolState::alive && !process.has_ended)
      account.ending = recording::Ending::running;
    process.summary = live.replay.summary(account);
    if (std::exchange(live.has_new_requests, false))
      process.requests = live.replay.pipelines().whole().metrics(false).summaries.inference;
    for (InferenceSummary& model : process.requests) {
      const std::string owner = owner_of(process.stream.properties);
      if (processes_.size() > 1 && !model.experiment.ends_with(owner))
        model.experiment += (model.experiment.empty() ? "" : ", ") + owner;
    }
  }

  // One that has ended is taken to have had the series.
  std::vector<explain::RankState> peers_of(const std::string& attempt, const core::SeriesKey& series) {
    std::vector<explain::RankState> peers;
    for (Process& process : processes_) {
      ProcessReplay* const replay = process.live ? &process.live->replay : nullptr;
      if (replay != nullptr &&
          (replay->attempt() != attempt || !replay->pipelines().whole().has_series(series)))
        continue;
      std::optional<explain::RankState> state = replay != nullptr ? replay->state() : process.last_state;
      if (state && state->attempt == attempt) peers.push_back(std::move(*state));
    }
    return peers;
  }

  void compare_paces(std::vector<Anomaly>& news) {
    next_comparison_ = now_ + between_comparisons;
    if (!job_.stragglers.has_news()) return;
    for (Anomaly& straggler : job_.stragglers.find()) {
      const auto [told, is_new] = stragglers_.try_emplace(straggler.labels.at(key::rank), straggler.severity);
      if (!is_new && straggler.severity <= told->second) continue;
      told->second = straggler.severity;
      news.push_back(std::move(straggler));
    }
  }

  const fs::path path_;
  const std::function<bool(const Properties&)> is_wanted_;
  Listener listener_;
  AnalyzeOptions options_;
  JobContext job_;
  recording::BlockDecoder decoder_;

  std::vector<fs::path> files_;
  std::vector<recording::StoredSegment> headless_;
  std::deque<Process> processes_;
  std::map<std::string, std::size_t> places_;  // by stream

  LiveIncidents incidents_;
  std::map<std::string, Severity> stragglers_;  // that have been told, by rank
  Clock::time_point now_;
  Clock::time_point next_comparison_;
  std::optional<Clock::time_point> active_at_;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<Following> follow_recording(const fs::path& path, const AnalyzeOptions& options,
                                            const std::optional<domains::OperatorSource>& operators,
                                            std::function<bool(const Properties&)> is_wanted) {
  return std::make_unique<FollowedRecording>(path, options, operators, std::move(is_wanted));
}

}  // namespace ringtap::job
