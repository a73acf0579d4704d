// What a watched model adds to one experiment's alarms: the layer in which trouble began, a learning rate
// that has just jumped, and weights that do not change. It also keeps one divergence, which shows in the loss
// and the gradient alike, to one message.
#pragma once

#include <boost/circular_buffer.hpp>

#include <ringtap/events/training.hpp>

#include "analysis/series.hpp"

namespace ringtap::domains {

class ModelHealth {
 public:
  // A point of the run: the order of the next sample, and the latest step.
  struct Moment {
    std::uint64_t order;
    std::int64_t step;
  };

  void add_learning_rate(double rate, Moment now);
  void add(const training::Layer& layer, Moment now);

  // Returns the rest of a sentence on the run, if its weights have just been found not to change.
  std::optional<std::string> add(const training::Update& update, Moment now);

  // Of an anomaly of a series with this role. `stride` is the steps between the loop's own events. Returns
  // false if it would only tell again what has been told.
  bool review(Anomaly& anomaly, SeriesRole role, std::uint64_t order, std::uint64_t stride);

 private:
  enum class About : std::uint8_t { learning_rate, nonfinite, explosion };

  struct Note {
    About about;
    Moment moment;
    Evidence evidence;
  };

  struct Told {
    std::string series;
    SeriesRole role;
    AnomalyKind kind;
    Severity severity;
    std::int64_t step;
    std::uint64_t order;
  };

  void keep(Note note);
  bool review_leak(Anomaly& anomaly);
  bool is_echo(const Anomaly& anomaly, SeriesRole role, std::uint64_t order, std::uint64_t stride) const;

  boost::circular_buffer<Note> notes_;
  std::optional<Told> told_;
  std::array<std::optional<Severity>, 2> leaks_;  // that have been told, of the host and of the device
  std::optional<double> learning_rate_;
  std::pair<std::uint64_t, std::uint64_t> nonfinite_;  // the latest stretch of orders with no finite gradient
  std::uint64_t finite_at_ = 0;
  bool is_watched_ = false;
  int still_checks_ = 0;                      // in a row, at which no weight had changed
  std::uint64_t still_updates_ = 0;           // since one had
  std::optional<std::uint64_t> still_since_;  // the order at which that was told
};

}  // namespace ringtap::domains
