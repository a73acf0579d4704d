#include "sinks/webhook/webhook.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "config/properties.hpp"
#include "core/diagnostics.hpp"
#include "core/text.hpp"
#include "render/json.hpp"
#include "sinks/anomaly_queue.hpp"
#include "sinks/net/retrying_client.hpp"
#include "sinks/printing.hpp"
#include "sinks/told_anomalies.hpp"
#include "sinks/webhook/chat.hpp"
#include "sinks/webhook/digest.hpp"

namespace ringtap::sinks {
namespace {

namespace key = config::key;
using render::Json;

constexpr double burst_of_messages = 3;
constexpr std::size_t most_ends_waiting = 256;  // more than the messages of some minutes can have listed

// A refusal often says why, and may quote the URL as it does.
std::string without_secrets(std::string reply, std::string url) {
  constexpr std::size_t shortest_secret = 4;
  std::ranges::replace_if(url, boost::is_any_of(":?&=@"), '/');
  for (const std::string& part : core::split_list(url, '/')) {
    if (part.size() >= shortest_secret) boost::replace_all(reply, part, core::ellipsis);
  }
  return core::printable(core::shorten(core::trim(reply), Digest::longest_line / 2));
}

class WebhookSink final : public Sink {
 public:
  WebhookSink(const Options& options, IsLeftToFollower is_left)
      : Sink{{.name = "webhook", .anomalies = options.webhook.least_severity},
             OwnDescriptors{RetryingClient::can_have_own_descriptors()}},
        options_{options.webhook},
        run_{options.name},
        is_left_{std::move(is_left)},
        chat_{options_.url},
        client_{{.url = options_.url, .headers = {"Content-Type: application/json"}}, true} {
    allowances_.fill(burst_of_messages);
  }

  void open(const Properties& process) override { process_ = process; }
  void on_anomaly(const Anomaly& anomaly) override {
    if (!is_left_ || !is_left_(anomaly)) waiting_.put(anomaly, anomaly.severity);
  }
  void on_recovery(const Anomaly& anomaly) override {
    if (ends_.size() == most_ends_waiting) return count_lost(1);
    ends_.push_back(anomaly);
  }
  void on_lost(const Losses& losses) override { lost_before_ += losses.anomalies; }
  void close() override {
    send_all();
    client_.disconnect();
  }

  // What the rate limit holds back goes into the next message. A message counts against the allowance of its
  // worst anomaly's severity, so milder ones never hold it up, and nor do ends. Once the run is ending
  // nothing is held back, also if a handler keeps the consumer from finishing.
  std::chrono::nanoseconds poll() override {
    const std::chrono::duration<double> gap{60 / options_.messages_per_minute};
    const Clock::time_point now = Clock::now();
    const double earned = (now - std::exchange(refilled_, now)) / gap;
    for (double& allowance : allowances_) allowance = std::min(allowance + earned, burst_of_messages);
    if (waiting_.empty() && ends_.empty()) return until_woken;
    double& allowance =
        waiting_.empty() ? allowances_.back() : allowances_.at(static_cast<std::size_t>(waiting_.worst()));
    if (allowance < 1 && !is_ending_)
      return std::chrono::ceil<std::chrono::nanoseconds>((1 - allowance) * gap);
    allowance -= 1;
    send_all();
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
    Json body = chat_.body(text);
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
              {"resolved", Json::array()},
              {"more_resolved", 0},
              {"death", nullptr}};
      body.update(details);
    }
    const RetryingClient::Result result = client_.post(render::text_of(body));
    const std::string reason = result.problem.empty() ? "" : without_secrets(result.reply, options_.url);
    return reason.empty() ? result.problem : result.problem + ": " + reason;
  }

 private:
  std::string_view property(const char* name) const noexcept { return config::text_of(process_, name); }

  // An earlier incident's end goes before the next alarm, which it would seem to call off if it came after.
  void send_all() {
    send_ends();
    send_anomalies();
    send_ends();
    ends_.clear();  // their anomalies were only counted, or did not arrive
  }

  void send_anomalies() {
    Digest digest{Topic::anomalies, waiting_.take_in_order(), waiting_.take_lost()};
    if (digest.listed.empty()) return;
    const std::uint64_t at_stake = digest.listed.size() + digest.more;
    digest.more += std::exchange(lost_before_, 0);
    if (!send(digest, at_stake))
      return print_if_grave(*std::ranges::max_element(digest.listed, {}, &Anomaly::severity));
    for (const Anomaly& anomaly : digest.listed) posted_.add(anomaly);
  }

  // Those whose anomalies have been posted.
  void send_ends() {
    AnomalyQueue<> worst{Digest::most_listed};
    for (Anomaly& end : std::exchange(ends_, {})) {
      const Severity severity = end.severity;
      posted_.take(end) ? worst.put(std::move(end), severity) : ends_.push_back(std::move(end));
    }
    Digest digest{Topic::recoveries, worst.take_in_order(), worst.take_lost()};
    if (!digest.listed.empty()) send(digest, digest.listed.size() + digest.more);
  }

  // Returns whether it arrived.
  bool send(Digest& digest, std::uint64_t at_stake) {
    while (options_.format != WebhookFormat::json && !chat_.takes(digest.text(source())) &&
           digest.shorten()) {
    }
    Json listed = Json::array();
    for (const Anomaly& anomaly : digest.listed) listed.push_back(render::json_of(anomaly));
    const std::string name = digest.topic == Topic::anomalies ? "anomalies" : "resolved";
    const std::string problem = post(digest.text(source()), {{name, listed}, {"more_" + name, digest.more}});
    set_failing(!problem.empty());
    if (problem.empty()) return true;
    count_lost(at_stake);
    if (!std::exchange(has_warned_, true))
      core::warn("the webhook did not get an alarm (" + problem + "); further failures are only counted");
    return false;
  }

  const WebhookOptions options_;
  const std::string run_;
  const IsLeftToFollower is_left_;
  const Chat chat_;
  RetryingClient client_;
  std::atomic<bool> is_ending_{false};
  Properties process_;
  AnomalyQueue<> waiting_{Digest::most_listed};
  std::vector<Anomaly> ends_;
  ToldAnomalies posted_;
  std::uint64_t lost_before_ = 0;  // anomalies that found no room while a post was under way
  std::array<double, analysis::severities + 1> allowances_{};  // the last is for ends
  Clock::time_point refilled_ = Clock::now();
  bool has_warned_ = false;
};

}  // namespace

std::shared_ptr<Sink> make_webhook(const Options& options, IsLeftToFollower is_left) try {
  return std::make_shared<WebhookSink>(options, std::move(is_left));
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
