#include "domains/server.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/roles.hpp"
#include "core/diagnostics.hpp"
#include "core/text.hpp"
#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

constexpr std::size_t most_watched_models = 64;  // each takes up to 2 MB
constexpr std::size_t most_open_requests = 65'536;
constexpr std::size_t most_spare_requests = 64;
constexpr std::size_t longest_id = 128;
constexpr std::size_t longest_failure = 256;
constexpr std::int64_t doubted_for = 600 * detect::one_second;  // then such a request is forgotten

// What a server does for its requests grows with its load, faster than in proportion.
constexpr double gross_scope_growth = 4;
constexpr double scope_growth_by_load = 2;  // an exponent
constexpr double least_swing = 0.3;         // of the load, that may move a gauge

}  // namespace

Server::Server(const Context& context) noexcept
    : catalogue_{context.catalogue}, table_{context.table}, stall_floor_{context.stall_floor} {}

Server::Model* Server::add_model(Labels labels) {
  if (models_.size() == most_watched_models) return nullptr;
  models_.push_back({{std::move(labels), table_}, AnswerWatch{stall_floor_}});
  return &models_.back();
}

Server::Open* Server::find(Int span) noexcept {
  const auto found = open_.find(span.value());
  return span.has_value() && found != open_.end() ? &found->second : nullptr;
}

void Server::add_start(Model* model, const inference::Start& start, std::int64_t time) {
  if (model == nullptr) return;
  model->watch.add_start();
  const std::int64_t span = start.span.value();
  // A request that ends on another thread may be drained end first.
  if (span == 0 || (early_end_count_ != 0 && std::ranges::count(early_ends_, span) != 0)) return;
  if (open_.size() == most_open_requests) {
    if (!std::exchange(warned_of_open_, true))
      core::warn("65,536 requests are open; further ones are counted, but their ids and tags are not kept");
    return;
  }
  if (open_.empty()) note_progress(time);
  const auto tags = static_cast<core::NameId>(detail::Codec<Tags>::bits(start.tags));
  const auto place = spare_.empty() ? open_.try_emplace(span).first : reopen(span);
  Open& request = place->second;
  std::string id = std::move(request.id);  // for its memory
  const std::string_view given = start.request_id.value();
  if (given.size() <= longest_id) {
    id = given;
  } else {
    id = core::shorten(given, longest_id);
  }
  request = {{span, time, time, 0, tags, std::move(id)}, model, time};
  model->answers.add_start(request);
}

auto Server::reopen(std::int64_t span) -> OpenRequests::iterator {
  OpenRequests::node_type node = std::move(spare_.back());
  spare_.pop_back();
  node.key() = span;
  return open_.insert(std::move(node)).position;
}

void Server::note_progress(std::int64_t time) {
  pauses_.add_silence(silent_since_, time, !open_.empty());
  silent_since_ = time;
}

void Server::add_first_token(Model* model, Int span, std::int64_t time) {
  if (model == nullptr) return;
  note_progress(time);
  model->answers.add_token(find(span), time);
}

Server::Streamed Server::add_tokens(Model* model, Int span, std::uint64_t count, std::int64_t time) {
  add_first_token(model, span, time);
  Open* request = find(span);
  if (request == nullptr) return {};
  request->tokens += count;
  const std::int64_t earlier = std::exchange(request->reported, std::max(request->reported, time));
  return {count, request->reported - earlier};
}

Server::Streamed Server::add_stop(Model* model, const inference::Stop& stop, std::int64_t time) {
  const auto outcome = stop.cancelled.value() ? explain::Outcome::cancelled : explain::Outcome::completed;
  return end(model, stop.span,
             {time,
              outcome,
              stop.duration,
              {},
              stop.tokens,
              stop.input_tokens,
              stop.time_to_first_token,
              stop.queue_time});
}

void Server::add_failure(Model* model, const inference::Exception& failure, std::int64_t time) {
  end(model, failure.span,
      {time, explain::Outcome::failed, failure.duration,
       core::shorten(failure.reason.value(), longest_failure)});
}

Server::Streamed Server::end(Model* model, Int span, const RequestEnd& request) {
  if (model == nullptr) return {};
  const auto place = span.has_value() ? open_.find(span.value()) : open_.end();
  Open* open = place != open_.end() ? &place->second : nullptr;
  if (request.outcome == explain::Outcome::completed) note_progress(request.time);
  model->answers.add_end(open, request.outcome, request.time);
  if (open == nullptr) {
    early_ends_[early_end_count_++ % early_ends_.size()] = span.value();
    model->watch.add_end(request, {}, 0, catalogue_.tags(0));
    return {};
  }
  model->watch.add_end(request, open->id, open->tags, catalogue_.tags(open->tags));
  const Streamed streamed{open->tokens, open->reported - open->started};
  OpenRequests::node_type node = open_.extract(place);
  if (spare_.size() != most_spare_requests) spare_.push_back(std::move(node));
  return streamed;
}

void Server::doubt(std::int64_t time) noexcept {
  doubted_until_ = silent_since_ = time;
  for (Model& model : models_) model.answers.excuse();
}

void Server::excuse(core::Pause pause) noexcept {
  silent_since_ = pause.end;
  for (Model& model : models_) model.answers.excuse_until(pause.end);
  for (auto& [span, request] : open_) {
    if (request.progressed > doubted_until_ && request.progressed < pause.end)
      request.progressed = pause.end - std::max<std::int64_t>(pause.start - request.progressed, 0);
  }
}

bool Server::close_second(std::int64_t time, std::vector<explain::Fault>& faults) {
  const auto is_watched = [&](const Open& request) {
    return !request.is_given_up && (request.is_hung || request.progressed > doubted_until_);
  };
  std::erase_if(open_, [&](const auto& each) {
    return !is_watched(each.second) && time - each.second.progressed > doubted_for;
  });
  for (Model& model : models_) model.open.clear();
  for (auto& [span, request] : open_) {
    if (is_watched(request)) request.model->open.push_back(&request);
  }
  bool is_awake = !open_.empty() || pauses_.has_faults();
  for (Model& model : models_) {
    model.answers.close_second(time, model.open, {"inference.stop", model.watch.labels()}, catalogue_,
                               faults);
    is_awake |= model.watch.close_second(time, faults);
  }
  if (is_awake) pauses_.close_second(time, table_, faults);
  return is_awake;
}

const Server::Model* Server::model_of(const Anomaly& anomaly) const noexcept {
  const auto found = std::ranges::find_if(
      models_, [&](const Model& model) { return model.watch.labels() == anomaly.labels; });
  return anomaly.series.starts_with("inference.") && found != models_.end() ? &*found : nullptr;
}

bool Server::review(explain::Fault& fault, std::uint64_t order, const analysis::Origin& origin) const {
  if (const Model* model = model_of(fault.anomaly);
      model != nullptr && fault.anomaly.series.starts_with("inference.stop."))
    return model->watch.review(fault, order, origin.alarm);
  return !follows_load(fault, order, origin);
}

// A server's scopes, queues and batches rise and fall with its load all day. They are evidence when requests
// suffer, and on their own only a gross change is news.
bool Server::follows_load(const explain::Fault& fault, std::uint64_t order,
                          const analysis::Origin& origin) const {
  bool is_serving = false;
  bool has_faults = pauses_.has_faults();
  double swing = 0;
  for (const Model& model : models_) {
    if (!model.watch.is_serving(order)) continue;
    is_serving = true;
    has_faults = has_faults || model.watch.has_faults() || model.answers.is_frozen();
    swing = std::max(swing, model.watch.load_swing());
  }
  const analysis::Watch& watch = table_.series(origin.series).watcher().watch();
  const Anomaly& anomaly = fault.anomaly;
  const bool is_detectors = watch.has_role_detector() && anomaly.kind != AnomalyKind::limit &&
                            anomaly.kind != AnomalyKind::nonfinite;
  const bool is_users_choice = watch.certainty == analysis::Certainty::declared || watch.threshold;
  if (!is_serving || !is_detectors || is_users_choice || table_.is_training(order)) return false;

  const detect::Alarm& alarm = origin.alarm;
  switch (watch.role) {
    case SeriesRole::duration:
    case SeriesRole::latency:
      return has_faults || anomaly.severity == Severity::low || alarm.finding != detect::Finding::slowed ||
             alarm.now < gross_scope_growth * std::exp(scope_growth_by_load * swing) * alarm.before;
    case SeriesRole::throughput: return true;
    case SeriesRole::gauge:
    case SeriesRole::higher_is_worse:
    case SeriesRole::lower_is_worse:
      return analysis::is_load(analysis::SeriesName{anomaly.series}) ||
             (swing > least_swing && anomaly.severity < Severity::high);
    default: return false;
  }
}

void Server::explain_limit(explain::Fault& fault) const {
  if (const Model* model = model_of(fault.anomaly)) model->watch.explain_limit(fault, ~std::uint64_t{0});
}

void Server::add_exemplars(std::vector<analysis::Exemplar>& exemplars) const {
  for (const Model& model : models_) model.watch.add_exemplars(exemplars);
}

}  // namespace ringtap::domains
