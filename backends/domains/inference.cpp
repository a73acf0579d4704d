// The handler of `inference`: each model's requests, the series derived from them, and the cache of models.
#include <ringtap/events/inference.hpp>

#include <algorithm>

#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

struct Cache {
  std::uint64_t clears = 0;
  std::uint64_t models = 0;
  std::uint64_t hits = 0;
  std::uint64_t loads = 0;
  std::uint64_t evictions = 0;
  Distribution load_time;
};

struct Model {
  InferenceSummary totals{};  // its counts and sums; the rest is derived for each snapshot
  // Starts and ends are only counted, so it does not matter which of a request's is drained first.
  std::uint64_t starts = 0;
  std::uint64_t stops_with_tokens = 0;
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

using analysis::Feed;
using analysis::FieldPlace;

enum class Timing : std::uint8_t { whole, per_token, per_input_token };

FieldPlace place_of(const Schema& schema, std::string_view name, FieldType type) {
  const auto* found = std::ranges::find_if(
      schema, [&](const FieldSchema& each) { return each.name == name && each.type == type; });
  if (found == schema.end()) return {};
  return {found->offset, static_cast<std::uint16_t>(1U << (found - schema.begin()))};
}

struct RequestFields {
  FieldPlace tokens;
  FieldPlace input_tokens;
  FieldPlace first_token;
  FieldPlace cancelled;

  // A cancelled request gives no sample. The first token's time is the prompt's, and is left out. A request
  // with no token after that is all prompt.
  template <Timing timing>
  bool adjust(const core::Record& record, double& seconds) const noexcept {
    const auto number = [&](FieldPlace field) {
      return field.is_in(record) ? static_cast<double>(detail::load<std::int64_t>(record, field.offset)) : 0;
    };
    if (cancelled.is_in(record) && detail::load<std::uint8_t>(record, cancelled.offset) != 0) return false;
    if (timing == Timing::whole || !tokens.is_in(record)) return timing == Timing::whole;

    const double later_tokens = number(tokens) - (first_token.is_in(record) ? 1 : 0);
    if (later_tokens <= 0 && number(input_tokens) > 0) {
      seconds /= number(input_tokens);
      return timing == Timing::per_input_token;
    }
    if (later_tokens > 0 && first_token.is_in(record))
      seconds = std::max(0.0, seconds - number(first_token) / 1e9);
    seconds /= std::max(later_tokens, 1.0);
    return timing == Timing::per_token;
  }
};

// Derives the series of a request's time for each token.
// Requests differ in size, and a change in their mix is no slowdown. So where the tokens are known, it is
// the time for each that is watched. Any event whose fields have these names is a request.
void derive_request_series(const Schema& schema, std::vector<Feed>& feeds) {
  const RequestFields request{place_of(schema, "tokens", FieldType::integer),
                              place_of(schema, "input_tokens", FieldType::integer),
                              place_of(schema, "time_to_first_token", FieldType::duration),
                              place_of(schema, "cancelled", FieldType::flag)};
  if (const auto first = std::ranges::find(feeds, request.first_token.bit, &Feed::bit); first != feeds.end())
    first->size = request.input_tokens;
  const auto whole =
      std::ranges::find(feeds, place_of(schema, "duration", FieldType::duration).bit, &Feed::bit);
  if (whole == feeds.end() || (request.tokens.bit | request.cancelled.bit) == 0) return;

  whole->role = SeriesRole::latency;
  Feed derived = *whole;
  derived.resolution = 1e-9;  // or the rounding of a simulated, constant speed would be a jump
  whole->adjust = std::bind_front(&RequestFields::adjust<Timing::whole>, request);
  whole->size = request.tokens;
  if (request.tokens.bit == 0) return;
  derived.adjust = std::bind_front(&RequestFields::adjust<Timing::per_token>, request);
  feeds.emplace_back(derived).suffix = "_per_token";
  if (request.input_tokens.bit == 0) return;
  derived.adjust = std::bind_front(&RequestFields::adjust<Timing::per_input_token>, request);
  feeds.emplace_back(derived).suffix = "_per_input_token";
}

class InferenceHandler final : public Builtin {
 public:
  explicit InferenceHandler(const Context& context)
      : models_{context, "model"},
        caches_{context, "experiment"},
        stalls_{context.stall_floor, "inference.stop",
                "Requests are in flight: look for a deadlock, or a device that hangs."} {
    context.router.add_derivation(derive_request_series);
  }

  analysis::StallWatch* stall_watch() noexcept override { return &stalls_; }

  // What was dropped may have been the end of the last request.
  void note_dropped(std::uint64_t work, std::int64_t /*time*/) noexcept override {
    if ((work & core::dropped_work::requests) != 0) stalls_.disarm();
  }

  void handle(const Event& event) override {
    if (const auto start = event.as<inference::Start>()) return on_start(*start, event);
    if (const auto stop = event.as<inference::Stop>()) return on_stop(*stop, event);
    if (event.as<inference::FirstToken>()) return note_progress(event);
    if (const auto hit = event.as<inference::ModelHit>()) {
      ++models_.of(event, hit->model).totals.cache_hits;
      ++caches_.of(event).hits;
    } else if (const auto failure = event.as<inference::Exception>()) {
      InferenceSummary& totals = models_.of(event, failure->model).totals;
      ++totals.requests;
      ++totals.failures;
      note_end(failure->span, event);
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
      InferenceSummary& summary = snapshot.inference.emplace_back(model.totals);
      const auto tokens = static_cast<double>(summary.tokens);
      summary.experiment = std::move(experiment);
      summary.model = std::move(name);
      summary.in_flight = model.starts - std::min(model.starts, summary.requests);
      summary.latency = model.latency.statistics();
      summary.mean_seconds = summary.latency.count != 0 ? summary.latency.mean : 0;
      summary.mean_tokens = ratio(summary.tokens, model.stops_with_tokens);
      summary.tokens_per_second = ratio(tokens, summary.total_seconds);
      summary.wall_tokens_per_second = ratio(tokens, std::max(0.0, model.last_end - model.first_start));
      summary.time_to_first_token = model.first_token.statistics();
      summary.time_per_output_token = model.output_token.statistics();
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

  void on_start(const inference::Start& start, const Event& event) {
    ++models_.of(event, start.model).starts;
    const bool was_busy = is_busy();
    ++in_flight_;
    awaited_ = start.span.value() != last_ended_ ? start.span.value() : 0;
    is_anonymous_ = !start.span.has_value();
    if (!was_busy || !is_busy()) note_progress(event);
  }

  void note_end(Int span, const Event& event) {
    --in_flight_;
    last_ended_ = span.value();
    if (awaited_ == last_ended_) awaited_ = 0;
    note_progress(event);
  }

  void note_progress(const Event& event) {
    stalls_.advance(event.time().time_since_epoch().count(), {experiment_of(event)});
    if (!is_busy()) stalls_.disarm();
  }

  void on_stop(const inference::Stop& stop, const Event& event) {
    Model& model = models_.of(event, stop.model);
    ++model.totals.requests;
    note_end(stop.span, event);
    model.totals.tokens += count_of(stop.tokens);
    model.totals.input_tokens += count_of(stop.input_tokens);
    model.stops_with_tokens += stop.tokens.has_value() ? 1U : 0U;
    model.totals.total_seconds += seconds_of(stop.duration);
    if (!epoch_) epoch_ = event.time();
    const double end = seconds_of(event.time() - *epoch_);
    model.first_start = std::min(model.first_start, end - seconds_of(stop.duration));
    model.last_end = std::max(model.last_end, end);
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

  analysis::StallWatch stalls_;
  std::int64_t in_flight_ = 0;
  std::int64_t awaited_ = 0;  // the id of the latest request to start, until it ends
  std::int64_t last_ended_ = 0;
  bool is_anonymous_ = false;  // it had no id
};

}  // namespace

constinit const Domain inference_domain{"inference", make_handler<InferenceHandler>};

}  // namespace ringtap::domains
