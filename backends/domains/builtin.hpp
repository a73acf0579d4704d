// What a built-in handler is: it keeps the summaries of one category.
#pragma once

#include <memory>
#include <tuple>

#include <ringtap/snapshot.hpp>

#include "analysis/exemplar.hpp"
#include "analysis/router.hpp"
#include "analysis/stall.hpp"
#include "analysis/timed_limits.hpp"
#include "analysis/whereabouts.hpp"

namespace ringtap::inline RINGTAP_ABI::op {
class DataSource;
}

namespace ringtap::domains {

using OperatorSource = std::shared_ptr<const op::DataSource>;  // may be null

class Builtin;

struct Context {
  const core::Catalogue& catalogue;
  analysis::SeriesTable& table;  // for series of its own
  analysis::Router& router;
  analysis::Whereabouts& whereabouts;
  analysis::TimedLimits* limits;  // null if the user has none
  std::size_t history;
  std::size_t max_series;
  std::chrono::nanoseconds stall_floor;
  OperatorSource operators;
  Builtin* training = nullptr;  // that handler, which is made first
};

// How a stream of events has ended.
enum class Ending : std::uint8_t {
  closed,   // its Monitor was stopped
  died,     // its process was killed, or crashed
  left,     // likewise, but it is a forked child or a worker, for which that is a usual end
  unknown,  // its recording breaks off
};

class Builtin {
 public:
  virtual ~Builtin() = default;

  virtual void handle(const Event& event) = 0;

  // `last` has just been handled, and nobody else wants events of its type. The handler may take some that
  // follow with the same header, before the time `until`, and add their samples itself. The result must be as
  // if they had come one by one, and no series may be analysed. Returns how many it has taken.
  virtual std::size_t handle_alike(const core::Record& /*last*/, std::span<const core::Record> /*rest*/,
                                   std::uint64_t /*until*/) {
    return 0;
  }

  virtual void summarise(Snapshot& snapshot) const = 0;

  // No event follows, so nothing is running any more. A process that had no event at all has no `time`.
  virtual void end(Ending /*ending*/, std::optional<Time> /*time*/) {}

  // It will miss events from now on, until it is attached again.
  virtual void note_detached() noexcept {}

  // Events were dropped, of the kinds in core::dropped_work.
  virtual void note_dropped(std::uint64_t /*work*/, std::int64_t /*time*/) noexcept {}

  virtual void note_paused(core::Pause /*pause*/) noexcept {}

  // Until `time`, its events were switched off, or it was detached.
  virtual void note_blind(std::int64_t /*time*/) noexcept {}

  // The second that ends at `time` is over: all its events have been handled, and analysed. Returns whether
  // it must be called for the next second even if no event comes in that. If not, seconds may be skipped.
  virtual bool close_second(std::int64_t /*time*/, std::vector<explain::Fault>& /*faults*/) { return false; }

  // It may add evidence to a series' fault, or return false if that is not worth telling. The sample of
  // this order was in the open second, but later events may have been handled since.
  virtual bool review(explain::Fault& /*fault*/, std::uint64_t /*order*/,
                      const analysis::Origin& /*origin*/) {
    return true;
  }

  // It may add evidence to the anomaly of a limit that is judged by the clock.
  virtual void explain_limit(explain::Fault& /*fault*/) const {}

  virtual void add_exemplars(std::vector<analysis::Exemplar>& /*exemplars*/) const {}

  // Null unless the handler can tell when work is expected.
  virtual analysis::StallWatch* stall_watch() noexcept { return nullptr; }
};

// A category of events, and how to make its handler.
struct Domain {
  std::string_view category;
  std::unique_ptr<Builtin> (*make)(const Context& context);
};

template <class Concrete>
std::unique_ptr<Builtin> make_handler(const Context& context) {
  return std::make_unique<Concrete>(context);
}

extern const Domain training_domain, inference_domain, ensemble_domain, harness_domain, hedging_domain,
    custom_loss_domain, regularizer_domain, tinkex_domain, operator_domain;

// Calls visit(&Snapshot::list) for each kind of summary.
template <class Visit>
void for_each_summary_list(Visit visit) {
  std::apply([&](auto... list) { (visit(list), ...); },
             std::tuple{&Snapshot::training, &Snapshot::inference, &Snapshot::model_caches,
                        &Snapshot::hedging, &Snapshot::ensemble_members, &Snapshot::votes,
                        &Snapshot::experiments, &Snapshot::remote_calls, &Snapshot::custom_losses,
                        &Snapshot::regularizers, &Snapshot::operators});
}

}  // namespace ringtap::domains
