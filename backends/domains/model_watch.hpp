// What a server's owner watches, for one model: failures, cancellations, each timing, and each tag.
#pragma once

#include "analysis/exemplar.hpp"
#include "analysis/series_table.hpp"
#include "detect/arrivals.hpp"
#include "detect/share_watch.hpp"
#include "detect/speed_watch.hpp"
#include "domains/tag_watch.hpp"

namespace ringtap::domains {

// What a request's last event says. Times are in seconds.
struct RequestEnd {
  std::int64_t time;
  explain::Outcome outcome;
  Duration duration;
  std::string_view reason{};
  Int tokens{};
  Int input_tokens{};
  Duration first_token{};
  Duration queue{};
};

class ModelWatch {
 public:
  ModelWatch(Labels labels, analysis::SeriesTable& table);

  void add_start() noexcept;

  // The id and the tags are those of its start.
  void add_end(const RequestEnd& end, std::string_view id, core::NameId tags_id, const Labels& tags);

  // As a Builtin's.
  bool close_second(std::int64_t time, std::vector<explain::Fault>& faults);
  bool review(explain::Fault& fault, std::uint64_t order, const detect::Alarm& alarm) const;
  void add_exemplars(std::vector<analysis::Exemplar>& exemplars) const;

  // To an anomaly of a limit on one of its series.
  void explain_limit(explain::Fault& fault, std::uint64_t order) const;

  const Labels& labels() const noexcept { return labels_; }

  // These are as of the last second that closed.
  bool is_serving(std::uint64_t order = 0) const noexcept {
    return idle_seconds_ < idle_after_seconds || (first_order_ && *first_order_ <= order);
  }
  bool has_faults() const noexcept { return has_faults_; }
  double load_swing() const noexcept { return arrivals_.swing(); }

 private:
  static constexpr std::uint64_t idle_after_seconds = 300;

  struct Speed {
    std::optional<double> threshold;  // none if a rule switches it off
    detect::Peers peers;
    std::array<detect::SpeedWatch, 2> watches;  // of the lower quartile, and of the median
  };

  struct Share {
    explain::Outcome outcome;
    std::optional<double> threshold;
    detect::ShareWatch watch;
  };

  std::optional<double> threshold_of(const std::string& series) const;
  Share make_share(explain::Outcome outcome, const detect::ShareWatch::Settings& settings) const;
  void add_time(explain::EndedRequest& request, const TagWatch::Set& tags, explain::Timing timing,
                double seconds, double size, double floor = 0);
  void add_surge(std::vector<Evidence>& evidence) const;
  explain::Fault fault_of(explain::Timing timing, const detect::SpeedWatch& watch, std::string name,
                          const detect::Verdict& verdict, std::int64_t time) const;
  explain::Fault fault_of(const Share& share, const detect::Verdict& verdict, std::int64_t time) const;
  explain::Fault fault_of(const TagWatch::Finding& finding, std::int64_t time) const;

  const Labels labels_;
  analysis::SeriesTable& table_;
  std::array<std::unique_ptr<Speed>, explain::timings> speeds_;
  std::array<Share, 2> shares_;  // of failures, and of cancellations
  TagWatch tags_;
  detect::Arrivals arrivals_;
  std::optional<analysis::SeriesIndex> arrival_series_;
  explain::RequestLog log_;

  std::uint64_t ended_ = 0;
  std::uint64_t scored_ = 0;                  // in the open second
  std::optional<std::uint64_t> first_order_;  // until a second has closed
  double in_flight_ = 0;
  bool has_starts_ = false;
  bool is_new_second_busy_ = false;
  std::uint64_t idle_seconds_ = idle_after_seconds;
  bool has_faults_ = false;
};

}  // namespace ringtap::domains
