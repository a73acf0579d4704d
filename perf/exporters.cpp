// What the exporters cost: the emit with all of them on, beside the emit with none; and a scrape.
#include <arpa/inet.h>
#include <malloc.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include <benchmark/benchmark.h>

#include "timing/bursts.hpp"

namespace {

using namespace ringtap;
using namespace std::chrono_literals;

sockaddr_in loopback(std::uint16_t port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

// What Prometheus 2.42 sends, with native histograms and without.
const std::string classic_types =
    "application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.75,"
    "text/plain;version=0.0.4;q=0.5,*/*;q=0.1\r\n";
const std::string accept_native =
    "Accept: application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited," +
    classic_types;
const std::string accept_open_metrics = "Accept: " + classic_types;
const std::string accept_gzip = "Accept-Encoding: gzip\r\n";

// Returns the bytes of the answer.
std::size_t scrape(const Monitor& monitor, const std::string& headers = "") {
  const std::string request = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n" + headers + "\r\n";
  const sockaddr_in address = loopback(monitor.prometheus_port().value_or(0));
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  std::size_t bytes = 0;
  if (client >= 0 && connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      write(client, request.data(), request.size()) > 0) {
    std::vector<char> buffer(1 << 20);
    for (ssize_t size = 0; (size = read(client, buffer.data(), buffer.size())) > 0;)
      bytes += static_cast<std::size_t>(size);
  }
  close(client);
  return bytes;
}

// Accepts whatever is posted to it.
class Collector {
 public:
  Collector() {
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    if (bind(socket_, reinterpret_cast<sockaddr*>(&address), size) != 0 || listen(socket_, 8) != 0 ||
        getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size) != 0)
      throw std::system_error{errno, std::generic_category()};
    url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::jthread{[this] { serve(); }};
  }

  ~Collector() { shutdown(socket_, SHUT_RDWR); }

  std::string url;

 private:
  void serve() const {
    constexpr std::string_view answer = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    std::vector<char> buffer(1 << 16);
    for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) {
      if (read(client, buffer.data(), buffer.size()) <= 0 || write(client, answer.data(), answer.size()) < 0)
        continue;
      while (read(client, buffer.data(), buffer.size()) > 0) {
      }
    }
    close(socket_);
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::jthread thread_;
};

// Against a bare clock read, which takes the machine's changing speed out. Zero if an event was dropped.
double emit_ratio(const Options& options) {
  constexpr int bursts = 1000;
  Monitor monitor{options};
  timing::Bursts timer{monitor};
  for (int burst = 0; burst != bursts; ++burst) {
    timer.time(timing::emit_step);
    if (options.prometheus.port && burst == bursts / 2) scrape(monitor);
  }
  return timer.delivered_all() ? timer.pairs().ratio() : 0;
}

// Only one Monitor lives at a time, so whole runs take turns. Everything is far busier than by default.
void emit_with_all_exporters(benchmark::State& state) {
  const Collector collector;
  const Options all{.prometheus = {.port = 0},
                    .otlp = {.endpoint = collector.url, .interval = 20ms},
                    .webhook = {.url = collector.url},
                    .tensorboard_directory = "bench-tensorboard",
                    .system_interval = 10ms};
  timing::Pairs pairs;
  for ([[maybe_unused]] auto iteration : state) {
    const double without = emit_ratio({});
    const double with = emit_ratio(all);
    std::filesystem::remove_all(all.tensorboard_directory);
    if (with == 0 || without == 0) return state.SkipWithError("events were dropped");
    pairs.add(with, without);
  }
  state.counters["ratio"] = pairs.ratio();
  state.counters["ratio_p10"] = pairs.ratio(0.1);
  state.counters["ratio_p90"] = pairs.ratio(0.9);
}

// A line of /proc/self/status.
double megabytes(std::string_view key) {
  std::ifstream status{"/proc/self/status"};
  for (std::string word; status >> word;) {
    if (double kibibytes = 0; word == key && status >> kibibytes) return kibibytes * 1024 / 1e6;
  }
  return 0;
}

// Returns the memory in use, from which the kernel's high-water mark then starts again.
double reset_peak_memory() {
  malloc_trim(0);
  std::ofstream{"/proc/self/clear_refs"} << 5;
  return megabytes("VmRSS:");
}

double consumer_cpu_milliseconds() {
  for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
    std::string name;
    double nanoseconds = 0;
    std::ifstream{task.path() / "comm"} >> name;
    if (name == "ringtap" && std::ifstream{task.path() / "schedstat"} >> nanoseconds)
      return nanoseconds / 1e6;
  }
  return 0;
}

// A server's series. Each has its own median, spread and traffic: 200 to 2,000 log-normal samples, which fill
// some 200 native buckets.
class Traffic {
 public:
  Traffic(std::size_t series, std::size_t timings) {
    sources_.reserve(series);
    for (std::size_t index = 0; index != series; ++index) {
      const Labels labels{{"route", "/v1/items/" + std::to_string(index % 100)},
                          {"shard", std::to_string(index / 100)}};
      sources_.push_back({Series{index < timings ? "latency_ms" : "depth", labels},
                          std::lognormal_distribution{between(1, 6), between(0.3, 1)}});
      record(sources_.back(), between(200, 2000));
    }
  }

  // So that no series is as it was at the last scrape.
  void go_on() {
    for (Source& source : sources_) record(source, between(1, 10));
  }

 private:
  struct Source {
    Series series;
    std::lognormal_distribution<> values;
  };

  double between(double low, double high) { return std::uniform_real_distribution{low, high}(random_); }

  void record(Source& source, double samples) {
    for (int left = static_cast<int>(samples); left != 0; --left)
      source.series.record(source.values(random_));
  }

  std::mt19937_64 random_{1};
  std::vector<Source> sources_;
};

// Of 10,000 series, of which so many are timings, and so have histograms. The time is to the last byte.
void scrape_series(benchmark::State& state, std::size_t timings, const std::string& headers) {
  Monitor monitor{Options{.overflow = Overflow::block, .prometheus = {.port = 0}}};
  Traffic traffic{10'000, timings};
  monitor.flush();
  const double memory_before = reset_peak_memory();
  std::size_t bytes = 0;
  double consumer_milliseconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    traffic.go_on();
    monitor.flush();
    consumer_milliseconds -= consumer_cpu_milliseconds();
    state.SetIterationTime(timing::seconds_for([&] { bytes = scrape(monitor, headers); }));
    consumer_milliseconds += consumer_cpu_milliseconds();
  }
  state.counters["MB"] = static_cast<double>(bytes) / 1e6;
  state.counters["consumer_ms"] = {consumer_milliseconds, benchmark::Counter::kAvgIterations};
  state.counters["process_peak_MB"] = megabytes("VmHWM:");
  state.counters["scrape_peak_MB"] = megabytes("VmHWM:") - memory_before;
}

void ten_scrapes(benchmark::internal::Benchmark* each) {
  each->Iterations(10)->UseManualTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK(emit_with_all_exporters)->Iterations(41)->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(scrape_series, native_gzip, 10'000, accept_native + accept_gzip)->Apply(ten_scrapes);
BENCHMARK_CAPTURE(scrape_series, native, 10'000, accept_native)->Apply(ten_scrapes);
BENCHMARK_CAPTURE(scrape_series, open_metrics_gzip, 10'000, accept_open_metrics + accept_gzip)
    ->Apply(ten_scrapes);
BENCHMARK_CAPTURE(scrape_series, text, 10'000, "")->Apply(ten_scrapes);
BENCHMARK_CAPTURE(scrape_series, text_of_no_histogram, 0, "")->Apply(ten_scrapes);

}  // namespace

BENCHMARK_MAIN();
