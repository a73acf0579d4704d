// The handler of `inference`: each model's requests, in summaries and for the watches of a server, and
// the cache of models.
#include <ringtap/events/inference.hpp>

#include <algorithm>

#include "domains/request_timings.hpp"
#include "domains/server.hpp"
#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

constexpr std::size_t most_reasons = 16;  // of one model: each is a label in Prometheus

struct Cache {
  std::uint64_t clears = 0;
  std::uint64_t models = 0;
  std::uint64_t hits = 0;
  std::uint64_t loads = 0;
  std::uint64_t evictions = 0;
  Distribution load_time;
};

// The counts and sums of an InferenceSummary. The rest is derived for each snapshot.
struct Totals {
  std::uint64_t requests = 0;
  std::uint64_t failures = 0;
  std::uint64_t cancellations = 0;
  double total_seconds = 0;
  std::uint64_t tokens = 0;
  std::uint64_t input_tokens = 0;
  std::uint64_t cache_hits = 0;
  std::uint64_t loads = 0;
  std::vector<FailureReason> failure_reasons;
};

struct Model {
  Totals totals;
  // Starts and ends are only counted, so it does not matter which of a request's is drained first.
  std::uint64_t starts = 0;
  std::uint64_t stops_with_tokens = 0;
  std::uint64_t stopped_tokens = 0;
  std::int64_t streamed_nanoseconds = 0;  // in which requests that have not stopped made their tokens
  Server::Model* watched = nullptr;
  bool has_requests = false;
  double first_start = std::numeric_limits<double>::infinity();  // in seconds since the handler's first event
  double last_end = -std::numeric_limits<double>::infinity();
  Distribution latency;
  Distribution first_token;
  Distribution output_token;
  const Cache* cache = nullptr;  // that it was loaded into, and not evicted from
  std::uint64_t clears_at_load = 0;

  bool is_cached() const noexcept { return cache != nullptr && cache->clears == clears_at_load; }
};

std::uint64_t count_of(Int tokens) noexcept {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(tokens.value(), 0));
}

void count_reason(std::string reason, std::vector<FailureReason>& reasons) {
  auto found = std::ranges::find(reasons, reason, &FailureReason::reason);
  if (found == reasons.end() && reasons.size() >= most_reasons) {
    reason = core::other_name;
    found = std::ranges::find(reasons, reason, &FailureReason::reason);
  }
  ++(found != reasons.end() ? *found : reasons.emplace_back(FailureReason{std::move(reason)})).count;
}

class InferenceHandler final : public Builtin {
 public:
  explicit InferenceHandler(const Context& context)
      : models_{context, "model"},
        caches_{context, "experiment"},
        limits_{context.limits},
        server_{context},
        stalls_{context.stall_floor, "inference.stop",
                "Requests are in flight: look for a deadlock, or a device that hangs."} {
    context.router.add_derivation(derive_request_series);
  }

  analysis::StallWatch* stall_watch() noexcept override { return &stalls_; }

  // What was dropped may have been the end of the last request.
  void note_dropped(std::uint64_t work, std::int64_t time) noexcept override {
    if ((work & core::dropped_work::requests) == 0) return;
    stalls_.disarm();
    server_.doubt(time);
  }

  void note_paused(core::Pause pause) noexcept override { server_.excuse(pause); }
  void note_blind(std::int64_t time) noexcept override { server_.doubt(time); }

  bool close_second(std::int64_t time, std::vector<explain::Fault>& faults) override {
    return server_.close_second(time, faults);
  }

  bool review(explain::Fault& fault, std::uint64_t order, const analysis::Origin& origin) override {
    return server_.review(fault, order, origin);
  }

  void explain_limit(explain::Fault& fault) const override { server_.explain_limit(fault); }
  void add_exemplars(std::vector<analysis::Exemplar>& exemplars) const override {
    server_.add_exemplars(exemplars);
  }

  void handle(const Event& event) override {
    if (is<inference::Tokens>(event)) return on_tokens(fields_of<inference::Tokens>(event), event);
    if (is<inference::Start>(event)) return on_start(fields_of<inference::Start>(event), event);
    if (is<inference::Stop>(event)) return on_stop(fields_of<inference::Stop>(event), event);
    if (const auto first = event.as<inference::FirstToken>()) {
      server_.add_first_token(serving(event, first->model).watched, first->span, nanoseconds_of(event));
      return note_progress(event);
    }
    if (const auto hit = event.as<inference::ModelHit>()) {
      ++models_.of(event, hit->model).totals.cache_hits;
      ++caches_.of(event).hits;
    } else if (const auto failure = event.as<inference::Exception>()) {
      on_failure(*failure, event);
    } else if (const auto load = event.as<inference::ModelLoad>()) {
      on_load(*load, models_.of(event, load->model), caches_.of(event));
    } else if (const auto evict = event.as<inference::ModelEvict>()) {
      on_evict(models_.of(event, evict->model), caches_.of(event));
    } else if (event.as<inference::CacheClear>()) {
      ++caches_.of(event).clears;
      caches_.of(event).models = 0;
    }
  }

  void summarise(Snapshot& snapshot) const override {
    models_.for_each([&](std::string experiment, std::string name, const Model& model) {
      InferenceSummary& summary = snapshot.inference.emplace_back();
      const Totals& totals = model.totals;
      summary.requests = totals.requests;
      summary.failures = totals.failures;
      summary.cancellations = totals.cancellations;
      summary.total_seconds = totals.total_seconds;
      summary.tokens = totals.tokens;
      summary.input_tokens = totals.input_tokens;
      summary.cache_hits = totals.cache_hits;
      summary.loads = totals.loads;
      summary.failure_reasons = totals.failure_reasons;
      const auto tokens = static_cast<double>(summary.tokens);
      summary.experiment = std::move(experiment);
      summary.model = std::move(name);
      summary.in_flight = model.starts - std::min(model.starts, summary.requests);
      summary.latency = model.latency.statistics();
      summary.mean_seconds = summary.latency.count != 0 ? summary.latency.mean : 0;
      summary.mean_tokens = ratio(model.stopped_tokens, model.stops_with_tokens);
      summary.tokens_per_second =
          ratio(tokens, summary.total_seconds + static_cast<double>(model.streamed_nanoseconds) / 1e9);
      summary.wall_tokens_per_second = ratio(tokens, std::max(0.0, model.last_end - model.first_start));
      summary.time_to_first_token = model.first_token.statistics();
      summary.time_per_output_token = model.output_token.statistics();
      std::ranges::stable_sort(summary.failure_reasons, std::greater{}, &FailureReason::count);
      summary.is_cached = model.is_cached();
    });
    caches_.for_each([&](std::string experiment, const std::string& /*label*/, const Cache& cache) {
      snapshot.model_caches.push_back({std::move(experiment), cache.models, cache.hits, cache.loads,
                                       cache.evictions, ratio(cache.hits, cache.hits + cache.loads),
                                       cache.load_time.statistics()});
    });
  }

 private:
  // A lost record leaves the counts uneven for good. So where requests have ids, work is expected only while
  // the latest to start is unfinished, as it is in a server that hangs.
  bool is_busy() const noexcept { return is_anonymous_ ? in_flight_ > 0 : awaited_ != 0; }

  Model& serving(const Event& event, Label name) {
    Model& model = models_.of(event, name);
    if (!std::exchange(model.has_requests, true)) model.watched = server_.add_model(event.labels());
    return model;
  }

  // The model has been at work for so many seconds, until this event.
  void note_work(Model& model, const Event& event, double seconds) {
    if (!epoch_) epoch_ = event.time();
    const double end = seconds_of(event.time() - *epoch_);
    model.first_start = std::min(model.first_start, end - seconds);
    model.last_end = std::max(model.last_end, end);
  }

  void on_tokens(const inference::Tokens& tokens, const Event& event) {
    Model& model = serving(event, tokens.model);
    const Server::Streamed more =
        server_.add_tokens(model.watched, tokens.span, count_of(tokens.count), nanoseconds_of(event));
    model.totals.tokens += more.tokens;
    model.streamed_nanoseconds += more.nanoseconds;
    if (more.tokens != 0) note_work(model, event, static_cast<double>(more.nanoseconds) / 1e9);
    note_progress(event);
  }

  void on_failure(const inference::Exception& failure, const Event& event) {
    Model& model = serving(event, failure.model);
    ++model.totals.failures;
    count_reason(explain::general_reason(failure.reason.value()), model.totals.failure_reasons);
    server_.add_failure(model.watched, failure, nanoseconds_of(event));
    note_end(model, failure.span, explain::Outcome::failed, event);
  }

  void on_start(const inference::Start& start, const Event& event) {
    Model& model = serving(event, start.model);
    ++model.starts;
    server_.add_start(model.watched, start, nanoseconds_of(event));
    const bool was_busy = is_busy();
    ++in_flight_;
    awaited_ = start.span.value() != last_ended_ ? start.span.value() : 0;
    is_anonymous_ = !start.span.has_value();
    if (!was_busy || !is_busy()) note_progress(event);
  }

  void note_end(Model& model, Int span, explain::Outcome outcome, const Event& event) {
    ++model.totals.requests;
    if (limits_ != nullptr)
      limits_->add_request(model.watched != nullptr ? model.watched->watch.labels() : event.labels(),
                           outcome);
    --in_flight_;
    last_ended_ = span.value();
    if (awaited_ == last_ended_) awaited_ = 0;
    note_progress(event);
  }

  void note_progress(const Event& event) {
    stalls_.advance(nanoseconds_of(event), {experiment_of(event)});
    if (!is_busy()) stalls_.disarm();
  }

  void on_stop(const inference::Stop& stop, const Event& event) {
    Model& model = serving(event, stop.model);
    const Server::Streamed counted = server_.add_stop(model.watched, stop, nanoseconds_of(event));
    note_end(model, stop.span,
             stop.cancelled.value() ? explain::Outcome::cancelled : explain::Outcome::completed, event);
    model.totals.tokens += count_of(stop.tokens) - std::min(count_of(stop.tokens), counted.tokens);
    model.stopped_tokens += count_of(stop.tokens);
    model.streamed_nanoseconds -= counted.nanoseconds;
    model.totals.input_tokens += count_of(stop.input_tokens);
    model.stops_with_tokens += stop.tokens.has_value() ? 1U : 0U;
    model.totals.total_seconds += seconds_of(stop.duration);
    note_work(model, event, seconds_of(stop.duration));
    model.first_token.add_seconds(stop.time_to_first_token);
    if (stop.cancelled.value()) {
      ++model.totals.cancellations;
      return;
    }
    model.latency.add_seconds(stop.duration);
    if (stop.duration.has_value() && stop.time_to_first_token.has_value() && stop.tokens.value() > 1) {
      model.output_token.add(std::max(0.0, seconds_of(stop.duration) - seconds_of(stop.time_to_first_token)) /
                             static_cast<double>(stop.tokens.value() - 1));
    }
  }

  static void on_load(const inference::ModelLoad& load, Model& model, Cache& cache) {
    ++model.totals.loads;
    ++cache.loads;
    cache.load_time.add_seconds(load.duration);
    if (!model.is_cached()) ++cache.models;
    model.cache = &cache;
    model.clears_at_load = cache.clears;
  }

  static void on_evict(Model& model, Cache& cache) {
    ++cache.evictions;
    if (model.is_cached() && cache.models != 0) --cache.models;
    model.cache = nullptr;
  }

  StateTable<Model> models_;
  StateTable<Cache> caches_;
  std::optional<Time> epoch_;

  analysis::TimedLimits* limits_;
  Server server_;

  // For too few requests to show the watches of a server that they hang.
  analysis::StallWatch stalls_;
  std::int64_t in_flight_ = 0;
  std::int64_t awaited_ = 0;  // the id of the latest request to start, until it ends
  std::int64_t last_ended_ = 0;
  bool is_anonymous_ = false;  // it had no id
};

}  // namespace

constinit const Domain inference_domain{"inference", make_handler<InferenceHandler>};

}  // namespace ringtap::domains
