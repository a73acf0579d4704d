// ringtap::Follower: it chooses what to follow, and keeps what it has told.
#include <algorithm>

#include "job/analysis.hpp"
#include "job/event_reader.hpp"
#include "job/following.hpp"
#include "job/paths.hpp"
#include "job/period.hpp"

namespace ringtap::inline RINGTAP_ABI {

struct Follower::State {
  static constexpr std::size_t most_kept = 1000;

  // An empty directory may become a recording, or get TensorBoard's files.
  void choose(const std::filesystem::path& path) {
    if (is_recording) return;
    is_recording = job::find_recording(path).has_value();
    if (is_recording) following = job::follow_recording(path, options, operators);
    if (!following) following = job::follow_file(path, options, operators);
  }

  void keep(const Anomaly& news) {
    if (news.ended) {
      for (Anomaly& each : told) {
        if (!each.ended && each.series == news.series && each.kind == news.kind && each.labels == news.labels)
          each.ended = news.ended;
      }
      return;
    }
    told.push_back(news);
    if (told.size() <= most_kept) return;
    told.erase(std::ranges::min_element(told, {}, &Anomaly::severity));
    ++left_out;
  }

  AnalyzeOptions options;
  std::optional<domains::OperatorSource> operators;
  std::unique_ptr<job::Following> following{};
  bool is_recording = false;
  std::vector<Anomaly> told{};
  std::uint64_t left_out = 0;
};

Follower::Follower(const std::string& path, const AnalyzeOptions& options) : path_{path} {
  AnalyzeOptions own = job::with_environment(options);
  state_ = job::naming(path, [&] {
    if (path == "-" || std::filesystem::is_other(path))
      throw std::runtime_error{"a pipe cannot be followed: write it to a file, and name that"};
    if (own.last)
      own.since = job::anchored({{}, own.since, own.until, own.last}, job::Source{path, false}).since;
    own.last.reset();
    auto state = std::make_unique<State>(State{own, job::operators_in(own)});
    state->choose(path);
    return state;
  });
}

Follower::Follower(Follower&& other) noexcept = default;
Follower& Follower::operator=(Follower&& other) noexcept = default;
Follower::~Follower() = default;

std::vector<Anomaly> Follower::poll(bool is_last) {
  std::vector<Anomaly> news = job::naming(path_, [&] {
    if (std::filesystem::is_directory(path_)) state_->choose(path_);
    return state_->following->poll(job::Following::Clock::now(), is_last);
  });
  const job::Period period{state_->options.since, state_->options.until};
  std::erase_if(news, [&](const Anomaly& each) { return !period.overlaps(each, Time::min()); });
  for (const Anomaly& each : news) state_->keep(each);
  return news;
}

bool Follower::is_over() const { return state_->following->is_over(); }

Snapshot Follower::overview() const {
  Snapshot snapshot = state_->following->overview();
  snapshot.anomalies = state_->told;
  snapshot.earlier_anomalies = state_->left_out;
  for (const Anomaly& each : snapshot.anomalies)
    snapshot.worst = std::max(snapshot.worst, std::optional{each.severity});
  return snapshot;
}

}  // namespace ringtap::inline RINGTAP_ABI
