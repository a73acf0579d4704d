// A whole run's samples in bounded memory, for charts. Thinning keeps every spike.
#pragma once

#include <deque>

#include <ringtap/sink.hpp>
#include <ringtap/snapshot.hpp>

#include "analysis/series.hpp"

namespace ringtap::render {

struct Point {
  double value;
  std::int64_t step;  // these two may be analysis::unknown
  std::int64_t time;
  std::uint64_t row;
};

// One series of one process, as equal stretches of rows. When there are too many, pairs are joined.
class Trace {
 public:
  Trace(const SeriesInfo& series, std::string own_process);

  void add(const SeriesSample& sample);
  void thin_to(std::size_t stretches);
  std::size_t stretches() const noexcept { return stretches_.size(); }
  bool is_thinned() const noexcept { return rows_per_stretch_ > 2; }
  std::int64_t first_time() const noexcept { return first_.time; }

  // The first, the last, and of each stretch the lowest, the highest and one that is not finite. In order.
  std::vector<Point> points() const;

  // Of each stretch, the mean of its finite samples, at the place of its first. In order.
  std::vector<Point> means() const;

  core::SeriesKey key;
  std::string unit;
  std::string process;  // "rank 3" or "pid 4242"
  std::string rank;
  std::optional<analysis::Sketch> sketch;  // of a timing

 private:
  struct Stretch {
    Point low;  // not finite only if none is
    Point high;
    std::optional<Point> nonfinite;
    Point mean;
    double finite;  // samples

    void join(const Stretch& later) noexcept;
  };

  std::vector<Stretch> stretches_;
  std::uint64_t samples_ = 0;
  std::uint64_t rows_per_stretch_ = 1;
  Point first_{};
  Point last_{};
};

class Traces final : public Sink {
 public:
  Traces() : Sink{{.name = "report", .anomalies = {}, .samples_per_second = 1}} {}

  void open(const Properties& process) override;
  void on_sample(const SeriesSample& sample) override;

  // From which charts count their time.
  std::optional<std::int64_t> first_time() const;

  std::deque<Trace> all;

 private:
  std::string process_;
  std::string rank_;
  std::vector<Trace*> of_process_;  // by series
  std::size_t stretches_ = 0;       // of all
  std::size_t stretches_per_trace_ = 16'384;
};

}  // namespace ringtap::render
