#include "routes.hpp"

#include "refusal.hpp"

namespace server {
namespace {

constexpr std::size_t most_body_bytes = std::size_t{4} << 20U;
constexpr int most_nesting = 16;
constexpr int internal_error = 500;

void answer(httplib::Response& response, const Json& body) {
  response.set_content(body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n', "application/json");
}

// Whatever the work throws, the client gets a reason and the server stays up.
httplib::Server::Handler route(std::function<Json(const httplib::Request&)> work) {
  return [work = std::move(work)](const httplib::Request& request, httplib::Response& response) {
    try {
      answer(response, work(request));
    } catch (const std::exception& error) {
      const auto* refusal = dynamic_cast<const Refusal*>(&error);
      response.status = refusal != nullptr ? static_cast<int>(refusal->status) : internal_error;
      answer(response, {{"error", error.what()}});
    }
  };
}

Json infer(Session& session, const std::string& text) {
  const auto within_limit = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > most_nesting) throw Refusal{Refusal::bad_request, "the JSON is nested too deeply"};
    return true;
  };
  const Json body = Json::parse(text, within_limit, false);
  if (!body.is_object() || !body.contains("inputs") || !body.contains("model") || !body["model"].is_string())
    throw Refusal{Refusal::bad_request,
                  R"(send JSON such as {"model": "owner/model", "inputs": [[101, 7592, 102]]})"};
  return {{"outputs", session.run(body["model"], body["inputs"])}};
}

Json describe(const Session& session) {
  const Config& config = session.config();
  return {{"backend", config.backend},
          {"is_gpu", session.is_gpu()},
          {"device", config.device},
          {"half_precision", config.half_precision},
          {"optimise_attention", config.optimise_attention},
          {"output_device", config.output_device},
          {"caches_models", config.caches_models},
          {"cache_size", config.cache_size}};
}

Json statistics(const ringtap::Monitor& monitor) {
  const ringtap::Snapshot snapshot = monitor.snapshot("");  // the summaries, and no series
  Json models = Json::object();
  for (const ringtap::InferenceSummary& model : snapshot.inference) {
    models[model.model] = {{"inferences", model.requests},
                           {"failures", model.failures},
                           {"in_flight", model.in_flight},
                           {"total_seconds", model.total_seconds},
                           {"mean_seconds", model.mean_seconds},
                           {"p50_seconds", model.latency.p50},
                           {"p99_seconds", model.latency.p99},
                           {"tokens", model.tokens},
                           {"tokens_per_second", model.tokens_per_second},
                           {"cached", model.is_cached}};
  }
  Json anomalies = Json::array();
  for (const ringtap::Anomaly& anomaly : snapshot.anomalies) anomalies.push_back(anomaly.message);
  const auto cache =
      snapshot.model_caches.empty() ? ringtap::ModelCacheSummary{} : snapshot.model_caches.front();
  return {{"models", models},
          {"cached_models", cache.models_cached},
          {"cache_hit_rate", cache.hit_rate},
          {"anomalies", anomalies},
          {"events", {{"emitted", snapshot.events.emitted}, {"dropped", snapshot.events.dropped}}}};
}

}  // namespace

void add_routes(httplib::Server& http, Session& session, const ringtap::Monitor& monitor) {
  http.Post("/infer", route([&](const httplib::Request& request) { return infer(session, request.body); }));
  http.Get("/stats", route([&](const auto& /*request*/) { return statistics(monitor); }));
  http.Get("/config", route([&](const auto& /*request*/) { return describe(session); }));
  http.Delete("/cache", route([&](const auto& /*request*/) {
                session.clear_cache();
                return statistics(monitor);
              }));
  http.set_payload_max_length(most_body_bytes);
  // For what the library itself refuses.
  http.set_error_handler([](const httplib::Request& /*request*/, httplib::Response& response) {
    if (!response.body.empty()) return;
    answer(response, {{"error", response.status == Refusal::too_large
                                    ? "send at most 4 MiB, as application/json"
                                    : "there are POST /infer, GET /stats, GET /config and DELETE /cache"}});
  });
}

}  // namespace server
