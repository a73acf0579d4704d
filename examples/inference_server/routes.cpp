#include "routes.hpp"

#include <atomic>

#include "refusal.hpp"

namespace server {
namespace {

constexpr std::size_t most_body_bytes = std::size_t{4} << 20U;
constexpr int most_nesting = 16;
constexpr int most_keys = 256;
constexpr int internal_error = 500;

void answer(httplib::Response& response, const Json& body) {
  response.set_content(body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n', "application/json");
}

// Whatever the work throws, the client gets a reason and the server stays up.
void respond(httplib::Response& response, const std::function<Json()>& work) {
  try {
    answer(response, work());
  } catch (const std::exception& error) {
    const auto* refusal = dynamic_cast<const Refusal*>(&error);
    response.status = refusal != nullptr ? static_cast<int>(refusal->status) : internal_error;
    answer(response, {{"error", error.what()}});
  }
}

// The library's own limit covers neither a chunked body nor a compressed one. Past ours it reads on and keeps
// nothing, so that the client gets the answer.
std::string read_body(const httplib::Request& request, const httplib::ContentReader& read) {
  if (request.is_multipart_form_data()) throw Refusal{Refusal::bad_request, "send JSON, and no form"};
  std::string body;
  const bool is_read = read([&](const char* bytes, std::size_t count) {
    if (body.size() <= most_body_bytes) body.append(bytes, count);
    return true;
  });
  if (body.size() > most_body_bytes) throw Refusal{Refusal::too_large, "send at most 4 MiB"};
  if (!is_read) throw Refusal{Refusal::bad_request, "the body could not be read"};
  return body;
}

// The client's own, or else a new one. It is in the answer, and in the evidence of an anomaly.
std::string id_of(const httplib::Request& request) {
  static std::atomic<std::uint64_t> requests;
  const std::string id = request.get_header_value("X-Request-Id");
  return id.empty() ? "req-" + std::to_string(++requests) : id;
}

Json infer(Session& session, const std::string& text, const std::string& id) {
  // The parser is quadratic in the number of objects and keys.
  const auto within_limit = [parts = 0](int depth, Json::parse_event_t event, Json& /*value*/) mutable {
    parts += event == Json::parse_event_t::key || event == Json::parse_event_t::object_start ? 1 : 0;
    if (parts > most_keys) throw Refusal{Refusal::bad_request, "the JSON has too many objects or keys"};
    if (depth > most_nesting) throw Refusal{Refusal::bad_request, "the JSON is nested too deeply"};
    return true;
  };
  const Json body = Json::parse(text, within_limit, false);
  if (!body.is_object() || !body.contains("inputs") || !body.contains("model") || !body["model"].is_string())
    throw Refusal{Refusal::bad_request,
                  R"(send JSON such as {"model": "owner/model", "inputs": [[101, 7592, 102]]})"};
  return {{"id", id}, {"outputs", session.run(body["model"], body["inputs"], id)}};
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
  for (const ringtap::Anomaly& anomaly : snapshot.anomalies) {
    Json evidence = Json::array();
    for (const ringtap::Evidence& each : anomaly.evidence) evidence.push_back(each.text);
    anomalies.push_back(
        {{"message", anomaly.message}, {"evidence", evidence}, {"is_over", anomaly.ended.has_value()}});
  }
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
  using httplib::Request, httplib::Response;
  const auto route = [](std::function<Json()> work) {
    return
        [work = std::move(work)](const Request& /*request*/, Response& response) { respond(response, work); };
  };
  http.Post("/infer", [&](const Request& request, Response& response, const httplib::ContentReader& read) {
    respond(response, [&] { return infer(session, read_body(request, read), id_of(request)); });
  });
  http.Get("/stats", route([&] { return statistics(monitor); }));
  http.Get("/config", route([&] { return describe(session); }));
  http.Delete("/cache", route([&] {
                session.clear_cache();
                return statistics(monitor);
              }));
  // Before the library would read a body for it, of any size.
  http.set_pre_routing_handler([](const Request& request, Response& response) {
    const bool has_body = request.has_header("Transfer-Encoding") ||
                          request.get_header_value<std::uint64_t>("Content-Length") != 0;
    if (!has_body || (request.method == "POST" && request.path == "/infer"))
      return httplib::Server::HandlerResponse::Unhandled;
    response.status = Refusal::not_found;
    return httplib::Server::HandlerResponse::Handled;
  });
  http.set_error_handler([](const Request& /*request*/, Response& response) {
    if (response.body.empty())
      answer(response, {{"error", "there are POST /infer, GET /stats, GET /config and DELETE /cache"}});
  });
}

}  // namespace server
