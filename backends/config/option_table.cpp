// The table of options.
#include "config/options.hpp"
#include "core/catalogue.hpp"
#include "producer/ring_pool.hpp"

namespace ringtap {
namespace {

template <auto... members>
config::Member at(Options& options) {
  return &(options.*....*members);
}

// Of "9464", ":9464", "0.0.0.0:9464" or "[::1]:9464".
std::string_view port_in(std::string_view address) {
  return address.ends_with(':') ? address : address.substr(address.rfind(':') + 1);
}

std::string_view host_in(std::string_view address) {
  const std::string_view host = address.substr(0, address.rfind(':'));
  if (host == address) return {};
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

std::string_view otlp_switch(std::string_view value) {
  return value.empty() && config::is_otlp_in_environment() ? "on" : value;
}

// clang-format off
constexpr config::Option table[]{
  {"name", at<&Options::name>, "RINGTAP_NAME", "", "The experiment that events belong to, outside any other"},
  {"directory", at<&Options::directory>, "RINGTAP_DIR", "", "Where to record. It is made if need be",
   {.is_path = true, .property = "directory"}},
  {"overflow", at<&Options::overflow>, "RINGTAP_OVERFLOW", "drop", "What an emit does when its ring is full",
   {.choices = "drop, block"}},
  {"ring_bytes", at<&Options::ring_bytes>, "RINGTAP_RING_BYTES", "1048576",
   "Each thread's ring, rounded up to a power of two. A record takes 64 bytes", {.range = {4096, 0x1p30}}},
  {"max_nap", at<&Options::max_nap>, "RINGTAP_MAX_NAP_MS", "100",
   "The consumer's longest sleep, and so the longest wait for an alarm",
   {.range = {0.02, 60'000}, .unit = "ms"}},
  {"disabled_categories", at<&Options::disabled_categories>, "RINGTAP_DISABLED", "",
   "Categories that start switched off, as in `user,training`"},
  {"log_level", at<&Options::log_level>, "RINGTAP_LOG", "off", "Prints the events of at least this level",
   {.choices = "off, debug, info, warning, error"}},
  {"rules", at<&Options::rules>, "RINGTAP_PRESETS", "",
   "How series are watched, as in `reward=zscore:3,*.duration=none`", {.property = "rule."}},
  {"limits", at<&Options::limits>, "RINGTAP_LIMITS", "",
   "Bounds, as in `request.duration:p99>200ms for 5min,*:failures>1%,accuracy<0.5`", {.property = "limit."}},
  {"stall_floor", at<&Options::stall_floor>, "RINGTAP_STALL_SECONDS", "120",
   "No shorter silence is a stall. 0 raises none",
   {.range = {0, 1e6}, .unit = "s", .property = "stall_floor_ms"}},
  {"window", at<&Options::window>, "RINGTAP_WINDOW", "1000", "Samples in each series' rolling window",
   {.range = {5, 1e7}, .property = "window"}},
  {"history", at<&Options::history>, "RINGTAP_HISTORY", "1000",
   "Anomalies kept, and each experiment's steps, checkpoints and stages",
   {.range = {1, 1e7}, .property = "history"}},
  {"max_threads", at<&Options::max_threads>, "RINGTAP_MAX_THREADS", "1024",
   "Threads that can hold a ring at once. Further ones' events are dropped and counted",
   {.range = {1, core::RingPool::most_rings}}},
  {"max_series", at<&Options::max_series>, "RINGTAP_MAX_SERIES", "16384",
   "Series. Further ones count as `(other)`", {.range = {1, 1e7}, .property = "max_series"}},
  {"max_names", at<&Options::max_names>, "RINGTAP_MAX_NAMES", "65536",
   "Texts of labels and series. Further ones count as `(other)`", {.range = {1, core::most_names}}},
  {"max_experiments", at<&Options::max_experiments>, "RINGTAP_MAX_EXPERIMENTS", "16384",
   "Experiments. Further ones count as `(other)`", {.range = {1, core::most_experiments}}},
  {"max_recording_bytes", at<&Options::max_recording_bytes>, "RINGTAP_MAX_RECORDING_BYTES", "17179869184",
   "For each process. Past it, its oldest events are deleted",
   {.range = {0x1p20, 0x1p60}, .zero_is_no_limit = true}},
  {"shm_directory", at<&Options::shm_directory>, "RINGTAP_SHM_DIR", "/dev/shm",
   "A tmpfs, in which a recording's last events outlive a crash", {.is_path = true}},
  {"prometheus.port", at<&Options::prometheus, &PrometheusOptions::port>, "RINGTAP_PROMETHEUS", "",
   "Serves /metrics, as in `9464`. The local rank is added. 0 takes a free port",
   {.part = port_in}},
  {"prometheus.host", at<&Options::prometheus, &PrometheusOptions::host>, "RINGTAP_PROMETHEUS", "127.0.0.1",
   "The IP address to serve it on, as in `0.0.0.0:9464`", {.part = host_in}},
  {"prometheus.buckets_per_octave", at<&Options::prometheus, &PrometheusOptions::buckets_per_octave>,
   "RINGTAP_PROMETHEUS_BUCKETS", "4", "Of histograms. The same in all processes that are added up",
   {.choices = "1, 2, 4, 8, 16, 32, 64"}},
  {"otlp.endpoint", at<&Options::otlp, &OtlpOptions::endpoint>, "", "",
   "A collector, as in `http://localhost:4318`. It switches OTLP on"},
  {"otlp.is_enabled", at<&Options::otlp, &OtlpOptions::is_enabled>, "RINGTAP_OTLP", "off",
   "It is on by itself if an `OTEL_` variable names an endpoint",
   {.choices = "off, on", .part = otlp_switch}},
  {"otlp.headers", at<&Options::otlp, &OtlpOptions::headers>, "", "",
   "Added to those of the `OTEL_` variables"},
  {"otlp.interval", at<&Options::otlp, &OtlpOptions::interval>, "", "",
   "Between exports of the metrics, in place of `OTEL_METRIC_EXPORT_INTERVAL`"},
  {"otlp.log_level", at<&Options::otlp, &OtlpOptions::log_level>, "RINGTAP_OTLP_LOG", "error",
   "Sends requests' events of at least this level as log records",
   {.choices = "off, debug, info, warning, error"}},
  {"otlp.max_request_bytes", at<&Options::otlp, &OtlpOptions::max_request_bytes>,
   "RINGTAP_OTLP_MAX_REQUEST_BYTES", "1000000", "Before compression. A larger export takes several requests",
   {.range = {16'384, 0x1p30}}},
  {"otlp.gen_ai_operation", at<&Options::otlp, &OtlpOptions::gen_ai_operation>, "RINGTAP_GEN_AI_OPERATION",
   "inference", "The attribute `gen_ai.operation.name`"},
  {"otlp.gen_ai_provider", at<&Options::otlp, &OtlpOptions::gen_ai_provider>, "RINGTAP_GEN_AI_PROVIDER",
   "self_hosted", "The attribute `gen_ai.provider.name`"},
  {"webhook.url", at<&Options::webhook, &WebhookOptions::url>, "RINGTAP_WEBHOOK", "",
   "Where to post anomalies. It is never logged or recorded"},
  {"webhook.format", at<&Options::webhook, &WebhookOptions::format>, "RINGTAP_WEBHOOK_FORMAT", "slack",
   "The body of a post", {.choices = "slack, json"}},
  {"webhook.least_severity", at<&Options::webhook, &WebhookOptions::least_severity>,
   "RINGTAP_WEBHOOK_SEVERITY", "medium", "Milder anomalies are not posted",
   {.choices = "low, medium, high, critical"}},
  {"webhook.messages_per_minute", at<&Options::webhook, &WebhookOptions::messages_per_minute>,
   "RINGTAP_WEBHOOK_PER_MINUTE", "6", "Anomalies that come faster share a message", {.range = {0.001, 6000}}},
  {"tensorboard_directory", at<&Options::tensorboard_directory>, "RINGTAP_TENSORBOARD", "",
   "Where to write TensorBoard's event files", {.is_path = true}},
  {"system_interval", at<&Options::system_interval>, "RINGTAP_SYSTEM_SECONDS", "0",
   "Between samples of CPU, memory and GPUs. 0 takes none",
   {.range = {0, 1e6}, .unit = "s", .is_parents_own = true}},
  {"rank", at<&Options::rank>, "RINGTAP_RANK", "",
   "This process's, in place of what its launcher says", {.property = "rank"}},
  {"operator_table", at<&Options::operator_table>, "RINGTAP_OPERATOR_TABLE", "",
   "A CSV file of measured operators. One that runs much slower is an anomaly",
   {.is_path = true, .property = "operator_table"}},
  {"config", at<&Options::config>, "RINGTAP_CONFIG", "",
   "The run's settings, as in `lr=3e-4,batch=32`, by which runs are compared", {.property = "config."}},
  {"consumer_cpu", at<&Options::consumer_cpu>, "RINGTAP_CONSUMER_CPU", "",
   "Pins the consumer thread to this CPU", {.is_parents_own = true}},
};
// clang-format on

}  // namespace

std::span<const config::Option> detail::option_table() noexcept { return table; }

}  // namespace ringtap
