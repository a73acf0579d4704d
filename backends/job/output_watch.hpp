// Watching a running program by what it prints: the numbers in its output, and that this goes on.
//
// It has no clock and no thread, and is not thread-safe. Times are Unix nanoseconds, and never go back.
#pragma once

#include <array>

#include <ringtap/reader.hpp>

#include "import/log_reader.hpp"
#include "pipeline/pipeline.hpp"

namespace ringtap::job {

class OutputWatch final : importing::SampleReceiver {
 public:
  static constexpr std::size_t streams = 2;  // standard output and error, whose lines must not mix

  // Reads the rules, the limits, the window and the stall floor.
  explicit OutputWatch(const Options& options);

  // Throws importing::InputError past a limit, or for a name that is not UTF-8.
  void add(std::size_t stream, std::string_view bytes, std::int64_t now);

  // The anomalies since the last call, and the ends of earlier ones. Call it about once a second: a much
  // longer wait is taken for a time in which the whole job was stopped.
  std::vector<Anomaly> poll(std::int64_t now);

  // The output has ended. One more poll() has the last anomalies. With no series, the report is empty.
  Snapshot finish(std::int64_t now);

 private:
  std::size_t add_series(core::SeriesKey key, const analysis::Declared& declared) override;
  void add_sample(std::size_t series, double value, std::optional<std::int64_t> step,
                  std::optional<std::int64_t> time, bool is_derived) override;
  void restart_steps() override { pipeline_.restart_steps(); }

  void note_work(std::int64_t now);

  struct Series {
    analysis::SeriesIndex index;
    bool is_throughput;
  };

  core::Catalogue catalogue_;
  pipeline::Pipeline pipeline_;
  std::array<importing::LogText, streams> texts_;
  importing::LogReader reader_{*this, '.'};
  std::vector<Series> series_;
  std::uint64_t samples_ = 0;
  std::optional<double> throughput_;  // the highest in this piece of output

  analysis::StallWatch stalls_;
  std::optional<Anomaly> stall_;  // that has been told, until it is over
  std::int64_t last_output_ = 0;
  std::optional<std::int64_t> last_poll_;
  std::vector<Anomaly> news_;
};

}  // namespace ringtap::job
