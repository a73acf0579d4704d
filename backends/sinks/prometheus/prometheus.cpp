#include "sinks/prometheus/prometheus.hpp"

#include <arpa/inet.h>

#include <future>
#include <system_error>

#include "config/properties.hpp"
#include "core/clock.hpp"
#include "core/diagnostics.hpp"
#include "core/text.hpp"
#include "core/thread.hpp"
#include "sinks/net/transport.hpp"
#include "sinks/printing.hpp"
#include "sinks/prometheus/encoding.hpp"
#include "sinks/prometheus/exposition.hpp"
#include "sinks/prometheus/negotiation.hpp"
#include "sinks/prometheus/siblings.hpp"
#include "sinks/prometheus/totals.hpp"

namespace ringtap::sinks {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How old a sibling's figures can be, and how long the port can stay unserved.
constexpr std::chrono::milliseconds share_interval = 400ms;

// With very many series, sharing is made rarer, so that writing takes no more than this part of a core.
constexpr int share_duty = 20;

// For retiring the siblings that have ended, also if nobody scrapes.
constexpr std::chrono::seconds tidy_interval = 5s;

struct EndpointSettings {
  std::string host;
  std::uint16_t port;
  int buckets_per_octave;
  std::string rank;
  std::filesystem::path shm_folder;
  std::size_t max_series;
};

// Its thread has descriptors of its own, and shares them with the thread that serves.
class PrometheusSink final : public Endpoint {
 public:
  PrometheusSink(EndpointSettings settings, pipeline::MetricsSource source,
                 std::function<std::uint64_t()> emitted)
      : Endpoint{{.name = "prometheus"}, OwnDescriptors{}},
        settings_{std::move(settings)},
        source_{std::move(source)},
        emitted_{std::move(emitted)} {}

  std::optional<std::uint16_t> port() const override {
    opened_.wait_for(10s);
    return known_port() != 0 ? std::optional{known_port()} : std::nullopt;
  }

  std::uint16_t known_port() const noexcept override { return served_port_; }

  void open(const Properties& /*process*/) override {
    const std::lock_guard lock{mutex_};
    if (settings_.port != 0) join_siblings();
    try_port();
    opening_.set_value();
  }

  void on_anomaly(const Anomaly& anomaly) override {
    has_news_ = true;
    if (served_port_ == 0 && limit_.allows(anomaly)) print_if_grave(anomaly);
  }

  std::chrono::nanoseconds poll() override {
    if (is_stopping_) {
      stop_serving();
      return until_woken;
    }
    const std::lock_guard lock{mutex_};
    const Clock::time_point now = Clock::now();
    if (now >= next_round_) {
      if (!server_) try_port();
      if (now >= next_share_) share_news();
      if (server_ && siblings_ && now >= next_tidy_) {
        has_siblings_ = siblings_->has_had_others();
        if (has_siblings_) retire_the_ended(*siblings_, settings_.max_series);
        next_tidy_ = now + tidy_interval;
      }
      next_round_ = now + share_interval;
    }
    return server_ && !must_share() ? tidy_interval : next_round_ - Clock::now();
  }

  void flush() override {
    const std::lock_guard lock{mutex_};
    if (siblings_) has_siblings_ = siblings_->has_had_others();
    share_news();
  }

  void on_stop(Clock::time_point /*deadline*/) noexcept override { is_stopping_ = true; }

  void close() override {
    stop_serving();
    siblings_.reset();
  }

 private:
  // A process that serves only itself writes nothing between scrapes. But a worker's totals must outlive it.
  bool must_share() const noexcept {
    return siblings_ && ((!server_ && !is_stopping_) || has_siblings_ || siblings_->is_worker());
  }

  void join_siblings() try {
    siblings_.emplace(settings_.shm_folder, settings_.host, settings_.port);
  } catch (const std::system_error& error) {
    sharing_problem_ = error.code().message();
  }

  void try_port() try {
    const Siblings::Turn turn = siblings_ ? siblings_->take_turn() : nullptr;
    if (siblings_ && siblings_->is_port_held()) {
      served_port_ = settings_.port;
      return;
    }
    server_ = net::network().listen(settings_.host, settings_.port, !core::has_own_descriptors());
    if (std::exchange(settings_.port, server_->port()) == 0) join_siblings();
    if (siblings_) siblings_->hold_port(true);
    serving_ = core::start_thread("ringtap-serve",
                                  [this] { server_->serve(std::bind_front(&PrometheusSink::page, this)); });
    served_port_ = settings_.port;
  } catch (const std::system_error& error) {
    server_.reset();
    if (siblings_) siblings_->hold_port(false);
    served_port_ = 0;
    if (std::exchange(has_warned_of_port_, true)) return;
    core::warn("/metrics cannot be served on port " + std::to_string(settings_.port) + " of " +
               core::quote(settings_.host) + " (" + error.code().message() +
               "). The program goes on, and takes the port once it can; Options::prometheus "
               "(RINGTAP_PROMETHEUS) can name another port" +
               (sharing_problem_.empty()
                    ? ""
                    : ". To share it, workers need " + core::quote(settings_.shm_folder.native()) + " (" +
                          sharing_problem_ + ')'));
  }

  // The port is free before the others are told so.
  void stop_serving() {
    if (!serving_.joinable()) return;
    server_->stop();
    serving_.join();
    const std::lock_guard lock{mutex_};
    server_.reset();
    if (siblings_) siblings_->hold_port(false);
  }

  void share_news() {
    if (must_share() && (has_news_ || emitted_() != shared_events_)) read_and_share();
  }

  std::optional<render::MetricSet> read_and_share() {
    const std::uint64_t emitted = emitted_();
    const std::optional<pipeline::Reading> reading = source_();
    if (!reading) return std::nullopt;
    render::MetricSet own = render::metric_set(*reading, settings_.rank);
    if (!siblings_) return own;
    const std::int64_t began = core::thread_cpu_time();
    try {
      siblings_->write_own(encode(own));
      has_news_ = !reading->is_fresh;
      shared_events_ = emitted;
    } catch (const std::system_error& error) {
      if (!must_share()) return own;
      count_lost(1);
      if (!std::exchange(has_warned_of_sharing_, true))
        core::warn("this worker's metrics cannot be written to " +
                   core::quote(settings_.shm_folder.native()) + " (" + error.code().message() +
                   "), so /metrics may lack them");
    }
    next_share_ = Clock::now() + share_duty * std::chrono::nanoseconds{core::thread_cpu_time() - began};
    return own;
  }

  // What is served has been shared first, or it would go back if this process were killed.
  net::Page page(const net::PageRequest& request) {
    std::unique_lock lock{mutex_};
    if (siblings_) has_siblings_ = siblings_->has_had_others();
    std::optional<render::MetricSet> metrics = read_and_share();
    if (!metrics) return {plain_text_format.content_type};
    if (has_siblings_) {
      metrics = add_siblings(*std::move(metrics), *siblings_, settings_.max_series);
    } else if (siblings_) {
      keep_labels_of(*metrics, *siblings_, settings_.max_series);
    }
    lock.unlock();
    const ScrapeFormat& format = format_for(request);
    return {format.content_type, format.writer(expose(*std::move(metrics), settings_.buckets_per_octave)),
            accepts_gzip(request)};
  }

  std::promise<void> opening_;
  const std::shared_future<void> opened_{opening_.get_future()};
  std::atomic<std::uint16_t> served_port_{0};
  std::atomic<bool> is_stopping_{false};
  std::atomic<bool> has_news_{true};
  std::thread serving_;
  PrintLimit limit_;

  std::mutex mutex_;  // for the rest, between the two threads
  EndpointSettings settings_;
  const pipeline::MetricsSource source_;
  const std::function<std::uint64_t()> emitted_;
  std::optional<Siblings> siblings_;
  std::string sharing_problem_;  // why there are none
  std::unique_ptr<net::Server> server_;
  std::uint64_t shared_events_ = 0;
  Clock::time_point next_share_;
  Clock::time_point next_round_;
  Clock::time_point next_tidy_;
  bool has_siblings_ = false;
  bool has_warned_of_port_ = false;
  bool has_warned_of_sharing_ = false;
};

}  // namespace

std::string prometheus_text(render::MetricSet metrics, int buckets_per_octave) {
  const net::BodyWriter write_more = to_plain_text(expose(std::move(metrics), buckets_per_octave));
  std::string text;
  while (write_more(text)) {
  }
  return text;
}

std::shared_ptr<Endpoint> make_prometheus(const Options& options, const Properties& process,
                                          pipeline::MetricsSource source,
                                          std::function<std::uint64_t()> emitted,
                                          std::uint16_t parents_port) {
  const std::string host = options.prometheus.host == "localhost" ? "127.0.0.1" : options.prometheus.host;
  const std::uint64_t first = options.prometheus.port.value_or(0);
  const std::uint64_t port =
      first != 0 ? first + config::number_of(process, config::key::local_rank).value_or(0) : parents_port;
  in6_addr parsed{};
  const bool is_address = inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
                          inet_pton(AF_INET6, host.substr(0, host.find('%')).c_str(), &parsed) == 1;
  if (!is_address || port > std::numeric_limits<std::uint16_t>::max()) {
    throw std::invalid_argument{
        "ringtap: /metrics cannot be served on port " + std::to_string(port) + " of " + core::quote(host) +
        "; give Options::prometheus (RINGTAP_PROMETHEUS) a port and an IP address of this machine"};
  }
  return std::make_shared<PrometheusSink>(
      EndpointSettings{host, static_cast<std::uint16_t>(port), options.prometheus.buckets_per_octave,
                       std::string{config::text_of(process, config::key::rank)}, options.shm_directory,
                       options.max_series},
      std::move(source), std::move(emitted));
}

}  // namespace ringtap::sinks
