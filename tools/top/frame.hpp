// One frame of `top`, whichever way it is drawn. All its text is safe to print.
#pragma once

#include <ringtap/snapshot.hpp>

#include "top/curves.hpp"

namespace ringtap::top {

struct Line {
  enum class Tone : std::uint8_t { plain, quiet, heading, warning, alarm };

  std::string text;
  Tone tone = Tone::plain;
};

class Frame {
 public:
  // `curves` must outlive it.
  Frame(const std::string& path, Snapshot overview, const Curves& curves, Time now);

  const Line& title() const noexcept { return title_; }

  // Those with anomalies first, and then what a run is judged by.
  const std::vector<const Curve*>& curves() const noexcept { return curves_; }

  // The mean of the processes that run, or of all once none does.
  const StepTimes& step_times() const noexcept { return times_; }

  // The ranks, the requests, the incidents and the notes, at this width. Of too many ranks, the odd ones.
  std::vector<Line> body(std::size_t width, std::size_t most_ranks) const;

 private:
  void add_ranks(std::size_t most, std::vector<Line>& lines) const;
  void add_requests(std::vector<Line>& lines) const;
  void add_incidents(std::size_t width, std::vector<Line>& lines) const;
  std::string state_of(const ProcessSummary& process) const;

  Snapshot overview_;
  const Curves* source_;
  Time now_;
  std::vector<ProcessSummary> processes_;  // the latest of each rank
  Line title_;
  std::vector<const Curve*> curves_;
  StepTimes times_;
};

// Its name and labels; its last value; and the range of these columns, as "0.12 to 3.4".
std::string name_of(const Curve& curve);
std::string value_of(const Curve& curve, double value);
Range range_of(const std::vector<Range>& columns) noexcept;

// Where a value lies in a range, from 0 to 1.
double height_in(Range range, double value) noexcept;

// Cut to so many of a terminal's columns, or filled up to them.
std::string fit(std::string_view text, std::size_t width, bool fills = false);

}  // namespace ringtap::top
