// Between the watches and the user: gives faults their evidence, joins them into incidents, and sees those
// of series end.
#pragma once

#include "analysis/series_table.hpp"
#include "explain/evidence.hpp"
#include "explain/incidents.hpp"

namespace ringtap::pipeline {

class Explainer {
 public:
  explicit Explainer(const analysis::SeriesTable& table) noexcept : table_{table} {}

  // Both return the anomaly to tell, if there is one. The table's witnesses must be settled.
  std::optional<Anomaly> add(explain::Fault fault, std::uint64_t order, const analysis::Origin& origin);
  std::optional<Anomaly> add(explain::Fault fault, std::uint64_t order);

  // Of a fault that is over.
  std::optional<explain::Incidents::Ended> remove(const explain::Fault& fault, std::int64_t time) {
    return incidents_.remove(fault, Time{std::chrono::nanoseconds{time}});
  }

  // As a Builtin's. Appends the slowdowns of series that are over.
  bool close_second(std::int64_t time, std::vector<explain::Fault>& faults);
  bool has_slowdowns() const noexcept { return !slowdowns_.empty(); }

 private:
  struct Slowdown {
    analysis::SeriesIndex series;
    std::string watch;
    Range normal;
    std::uint64_t order;
    std::int64_t told;
  };

  std::optional<explain::Episode> gather(Anomaly& anomaly, std::uint64_t order,
                                         const analysis::Origin& origin);
  bool retell_as_step(explain::Fault& fault, std::uint64_t order, analysis::Origin& origin) const;
  std::vector<explain::Witness> witnesses() const;
  bool is_loss_of_time(const explain::Fault& fault) const;
  bool may_gather(std::uint64_t order) noexcept;

  const analysis::SeriesTable& table_;
  explain::Incidents incidents_;
  std::vector<Slowdown> slowdowns_;
  std::size_t gathered_ = 0;  // since the last second closed, or since this order
  std::uint64_t gathered_since_ = 0;
};

}  // namespace ringtap::pipeline
