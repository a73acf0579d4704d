#include "sinks/webhook/webhook.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "config/properties.hpp"
#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "render/json.hpp"
#include "sinks/anomaly_queue.hpp"
#include "sinks/net/retrying_client.hpp"

namespace ringtap::sinks {
namespace {

namespace key = config::key;
using render::Json;

// Slack asks for at most 4,000 characters and one message a second.
constexpr std::size_t anomalies_per_message = 10;
constexpr std::size_t longest_line = 360;  // bytes
constexpr double burst_of_messages = 3;

// Slack takes <...> for a mention or a link. Its imitators take a bare @channel for one too, which a
// zero-width space breaks.
std::string as_slack_text(std::string text) {
  for (const auto& [special, harmless] :
       {std::pair{"&", "&amp;"}, std::pair{"<", "&lt;"}, std::pair{">", "&gt;"}, std::pair{"@", "@\u200b"}})
    boost::replace_all(text, special, harmless);
  return text;
}

class WebhookSink final : public Sink {
 public:
  explicit WebhookSink(const Options& options)
      : Sink{{.name = "webhook", .anomalies = options.webhook.least_severity}},
        options_{options.webhook},
        run_{options.name},
        client_{{.url = options_.url, .headers = {"Content-Type: application/json"}}, true} {}

  void open(const Properties& process) override { process_ = process; }
  void on_anomaly(const Anomaly& anomaly) override { waiting_.put(anomaly); }
  void on_lost(const Losses& losses) override { lost_before_ += losses.anomalies; }
  void close() override { send(); }

  // What the rate limit holds back goes into the next message. Once the run is ending nothing is held back,
  // also if a handler keeps the consumer from finishing.
  std::chrono::nanoseconds poll() override {
    const std::chrono::duration<double> gap{60 / options_.messages_per_minute};
    const Clock::time_point now = Clock::now();
    allowance_ = std::min(allowance_ + (now - std::exchange(refilled_, now)) / gap, burst_of_messages);
    if (allowance_ < 1 && !is_ending_)
      return std::chrono::ceil<std::chrono::nanoseconds>((1 - allowance_) * gap);
    send();
    return until_woken;
  }

  void on_stop(Clock::time_point deadline) noexcept override {
    client_.abandon_at(deadline);
    is_ending_ = true;
  }

  std::string source() const {
    return core::quote(property(key::program)) + (run_.empty() ? "" : ", run " + core::quote(run_)) + " on " +
           core::printable(property(key::host)) +
           (process_.contains(key::rank) ? ", rank " + core::printable(property(key::rank)) : "");
  }

  // Returns what went wrong, or nothing.
  std::string post(const std::string& text, const Json& details) {
    Json body{
        {"text", as_slack_text(text)}, {"mrkdwn", false}, {"unfurl_links", false}, {"unfurl_media", false}};
    if (options_.format == WebhookFormat::json) {
      body = {{"summary", text},
              {"source",
               {{"program", property(key::program)},
                {"run", run_},
                {"host", property(key::host)},
                {"pid", config::number_of(process_, key::pid).value_or(0)},
                {"rank", process_.contains(key::rank) ? Json(property(key::rank)) : Json(nullptr)}}},
              {"anomalies", Json::array()},
              {"more_anomalies", 0},
              {"death", nullptr}};
      body.update(details);
    }
    return client_.post(render::text_of(body)).problem;
  }

 private:
  std::string_view property(const char* name) const noexcept { return config::text_of(process_, name); }

  void send() {
    const AnomalyQueue::Contents held = waiting_.take();
    if (held.anomalies.empty()) return;
    allowance_ -= 1;
    const std::uint64_t more = held.more + std::exchange(lost_before_, 0);
    std::string text = "ringtap: " + core::count_of(held.anomalies.size() + more, "anomaly", "anomalies") +
                       " in " + source();
    Json listed = Json::array();
    for (const Anomaly& anomaly : held.anomalies) {
      text.append("\n• ").append(to_string(anomaly.severity)).append(" ").append(to_string(anomaly.kind));
      text.append(": ").append(core::shorten(anomaly.message, longest_line));
      listed.push_back(render::json_of(anomaly));
    }
    if (more != 0) text += "\n… and " + core::format_count(more) + " more, none of them worse";
    const std::string problem = post(text, {{"anomalies", listed}, {"more_anomalies", more}});
    set_failing(!problem.empty());
    if (problem.empty()) return;
    count_lost(held.anomalies.size() + held.more);
    if (!std::exchange(has_warned_, true))
      core::warn("the webhook did not get an alarm (" + problem + "); further failures are only counted");
  }

  const WebhookOptions options_;
  const std::string run_;
  RetryingClient client_;
  std::atomic<bool> is_ending_{false};
  Properties process_;
  AnomalyQueue waiting_{anomalies_per_message};
  std::uint64_t lost_before_ = 0;  // anomalies that found no room while a post was under way
  double allowance_ = burst_of_messages;
  Clock::time_point refilled_ = Clock::now();
  bool has_warned_ = false;
};

}  // namespace

std::shared_ptr<Sink> make_webhook(const Options& options) try {
  return std::make_shared<WebhookSink>(options);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument{std::string{"ringtap: Options::webhook.url (RINGTAP_WEBHOOK) "} + error.what()};
}

std::string post_death(const Options& options, const Properties& process, const Death& death,
                       Clock::time_point deadline) {
  const auto webhook = std::static_pointer_cast<WebhookSink>(make_webhook(options));
  webhook->open(process);
  webhook->on_stop(deadline);
  const Json details{{"status", death.status},
                     {"signal", death.signal != 0 ? Json(death.signal) : Json(nullptr)}};
  return webhook->post("ringtap: " + webhook->source() + ' ' + death.sentence, {{"death", details}});
}

}  // namespace ringtap::sinks
