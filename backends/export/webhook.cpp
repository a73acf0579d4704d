#include "export/webhook.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "export/anomaly_box.hpp"
#include "export/courier.hpp"
#include "export/json.hpp"

namespace ringtap::exporters {
namespace {

// Slack asks for at most 4,000 characters and one message a second.
constexpr std::size_t anomalies_per_message = 10;
constexpr std::size_t longest_line = 360;  // bytes
constexpr double burst_of_messages = 3;

Courier courier_for(const WebhookOptions& options, const Curfew& curfew) try {
  return {{.url = options.url, .headers = {"Content-Type: application/json"}}, curfew, true};
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument{std::string{"ringtap: Options::webhook.url (RINGTAP_WEBHOOK) "} + error.what()};
}

std::string describe(const Origin& origin) {
  return core::quote(origin.program) + (origin.run.empty() ? "" : ", run " + core::quote(origin.run)) +
         " on " + core::printable(origin.host) +
         (origin.rank.empty() ? "" : ", rank " + core::printable(origin.rank));
}

// Slack takes <...> for a mention or a link. Its imitators take a bare @channel for one too, which a
// zero-width space breaks.
std::string as_slack_text(std::string text) {
  for (const auto& [special, harmless] :
       {std::pair{"&", "&amp;"}, std::pair{"<", "&lt;"}, std::pair{">", "&gt;"}, std::pair{"@", "@\u200b"}})
    boost::replace_all(text, special, harmless);
  return text;
}

std::string body_of(WebhookFormat format, const Origin& origin, const std::string& text,
                    const Json& details) {
  if (format == WebhookFormat::slack) {
    return text_of(
        {{"text", as_slack_text(text)}, {"mrkdwn", false}, {"unfurl_links", false}, {"unfurl_media", false}});
  }
  Json body{{"summary", text},
            {"source",
             {{"program", origin.program},
              {"run", origin.run},
              {"host", origin.host},
              {"pid", origin.pid},
              {"rank", origin.rank.empty() ? Json(nullptr) : Json(origin.rank)}}},
            {"anomalies", Json::array()},
            {"more_anomalies", 0},
            {"death", nullptr}};
  body.update(details);
  return text_of(body);
}

std::string body_of(WebhookFormat format, const Origin& origin, const AnomalyBox::Contents& held) {
  std::string text = "ringtap: " + core::count_of(held.anomalies.size() + held.more, "anomaly", "anomalies") +
                     " in " + describe(origin);
  Json listed = Json::array();
  for (const Anomaly& anomaly : held.anomalies) {
    text.append("\n• ").append(to_string(anomaly.severity)).append(" ").append(to_string(anomaly.kind));
    text.append(": ").append(core::shorten(anomaly.message, longest_line));
    listed.push_back(json_of(anomaly));
  }
  if (held.more != 0) text += "\n… and " + core::format_count(held.more) + " more, none of them worse";
  return body_of(format, origin, text, {{"anomalies", listed}, {"more_anomalies", held.more}});
}

// What the thread works with. It may outlive the outlet.
struct Sender {
  Sender(WebhookOptions given, Origin own) : options{std::move(given)}, origin{std::move(own)} {}

  // What the rate limit holds back goes into the next message. Once the run is ending nothing is
  // held back, also if a handler keeps the consumer from finishing.
  std::chrono::nanoseconds work(Worker::Round round) noexcept {
    const std::chrono::duration<double> gap{60 / options.messages_per_minute};
    const Clock::time_point now = Clock::now();
    allowance = std::min(allowance + (now - std::exchange(refilled, now)) / gap, burst_of_messages);
    const bool must_wait = allowance < 1 && !round.is_last && !is_ending;
    if (!must_wait) {
      const AnomalyBox::Contents held = box.take();
      if (!held.anomalies.empty()) send(held);
    }
    health.end(round);
    return must_wait ? std::chrono::ceil<std::chrono::nanoseconds>((1 - allowance) * gap)
                     : Worker::until_woken;
  }

  void send(const AnomalyBox::Contents& held) noexcept {
    allowance -= 1;
    bool has_failed = true;
    try {
      const std::string problem = courier.deliver(body_of(options.format, origin, held)).problem;
      has_failed = !problem.empty();
      if (has_failed && !std::exchange(has_warned, true))
        core::warn("the webhook did not get an alarm (" + problem + "); further failures are only counted");
    } catch (const std::exception&) {  // out of memory
    }
    if (has_failed) health.lost += held.anomalies.size() + held.more;
    health.note(has_failed);
  }

  const WebhookOptions options;
  const Origin origin;
  AnomalyBox box{anomalies_per_message};
  Curfew curfew;
  Health health;
  std::atomic<bool> is_ending{false};

  // The thread's own.
  Courier courier = courier_for(options, curfew);
  double allowance = burst_of_messages;
  Clock::time_point refilled = Clock::now();
  bool has_warned = false;
};

class Webhook final : public Outlet {
 public:
  Webhook(const WebhookOptions& options, const Origin& origin)
      : sender_{std::make_shared<Sender>(options, origin)} {}

  const char* name() const noexcept override { return "webhook"; }

  void start(const MetricsSource& /*source*/) override {
    worker_.start("ringtap-webhook", [sender = sender_](Worker::Round round) { return sender->work(round); });
  }

  void take(const Anomaly& anomaly) override {
    if (anomaly.severity >= sender_->options.least_severity && sender_->box.put(anomaly)) worker_.wake();
  }

  void flush(std::vector<Worker::Mark>& marks) override { marks.push_back(worker_.ask()); }
  void wind_down(Clock::time_point deadline) noexcept override {
    sender_->curfew.set(deadline);
    sender_->is_ending = true;
    worker_.wake();
  }
  void finish() override { worker_.finish(); }
  const Health* health() const noexcept override { return &sender_->health; }

 private:
  std::shared_ptr<Sender> sender_;
  OwnWorker worker_;
};

}  // namespace

std::unique_ptr<Outlet> make_webhook(const WebhookOptions& options, const Origin& origin) {
  return std::make_unique<Webhook>(options, origin);
}

void check_webhook(const WebhookOptions& options) { courier_for(options, {}); }

std::string post_death(const WebhookOptions& options, const Origin& origin, const Death& death,
                       Clock::time_point deadline) {
  Curfew curfew;
  curfew.set(deadline);
  const Json details{{"status", death.status},
                     {"signal", death.signal != 0 ? Json(death.signal) : Json(nullptr)}};
  const std::string text = "ringtap: " + describe(origin) + ' ' + death.sentence;
  return courier_for(options, curfew)
      .deliver(body_of(options.format, origin, text, {{"death", details}}))
      .problem;
}

}  // namespace ringtap::exporters
