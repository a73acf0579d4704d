// Feeding the records of one recorded process to its pipelines.
#pragma once

#include "job/period.hpp"
#include "recording/format.hpp"

namespace ringtap::job {

class ProcessFeeder {
 public:
  // `catalogue` and `pipelines` must outlive it.
  ProcessFeeder(const core::Catalogue& catalogue, const Properties& process, PeriodPipelines& pipelines);

  // Whole events and ticks. Of ringtap's own events only settings and whereabouts count: anomalies are raised
  // anew.
  void feed(std::span<const core::Record> records);

  // Nothing more will be fed. To a period that ends before the process does, it still runs.
  void end(domains::Ending ending);

  // Of the application's events. They are counted only for a period that is not whole.
  std::uint64_t read_in_period() const noexcept { return read_in_period_; }
  std::uint64_t lost_in_period() const noexcept { return lost_in_period_; }

 private:
  void feed_plain(std::span<const core::Record> records);
  void take_own(const Event& event);
  void apply_settings(std::string_view detached, std::string_view disabled);

  const core::Catalogue& catalogue_;
  PeriodPipelines& pipelines_;
  std::vector<core::Record> in_period_;
  std::uint64_t read_in_period_ = 0;
  std::uint64_t lost_in_period_ = 0;
};

}  // namespace ringtap::job
