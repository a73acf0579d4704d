// A Monitor's settings. What the code leaves unset comes from the environment, and otherwise has its default:
// docs/options.md lists each one's variable, default and range.
#pragma once

#include <ringtap/anomaly.hpp>
#include <ringtap/overflow.hpp>
#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

/// Overrides how series are watched. Of several rules that set the same thing, the last wins.
struct SeriesRule {
  std::string series{};  ///< a name, in which `*` stands for any text
  Preset preset = Preset::automatic;
  /// For `zscore`, the standard deviations (2). For the others, a factor (1) on an alarm's evidence.
  std::optional<double> threshold{};
  /// Declares it a ratio, which has the pattern `threshold` at or over this.
  std::optional<double> ratio_limit{};
  SeriesRole role = SeriesRole::automatic;  ///< what the series is; that chooses its preset too
};

/// What a Limit bounds.
enum class Measure : std::uint8_t {
  value,          ///< each sample of the series, or with `quantile`, that quantile of them
  mean,           ///< of its samples
  rate,           ///< its samples, or the total of a RINGTAP_COUNT, for each second
  failures,       ///< the share of a model's requests that failed, from 0 to 1
  cancellations,  ///< the share that were cancelled
};

/// Raises an anomaly when a series passes a bound. docs/analysis.md has the rules, and each one's text.
///
///     {.series = "accuracy", .below = 0.5}
///     {.series = "request.duration", .quantile = 0.99, .above = 0.2, .lasting = 5min}
///     {.series = "*", .above = 0.01, .measure = Measure::failures, .window = 10min}
///     {.series = "heartbeat", .below = 1, .unit = "/min", .measure = Measure::rate}
struct Limit {
  std::string series{};              ///< as in a SeriesRule; for failures and cancellations, the model
  std::optional<double> quantile{};  ///< of `window`; if no time is set, of the last Options::window samples
  std::optional<double> above{};
  std::optional<double> below{};
  /// Of the bounds: "ns", "us", "ms", "s", "min" or "h", and with none, the series' own. For a rate, "/s"
  /// (as with none), "/min" or "/h". For a share, "%" or none.
  std::string unit{};
  Severity severity = Severity::high;
  Measure measure = Measure::value;
  /// The time that a quantile, a mean, a rate or a share is taken over. Zero chooses it, mostly as a minute.
  std::chrono::seconds window{0};
  /// How long the bound must stay passed before that is an anomaly.
  std::chrono::seconds lasting{0};
};

enum class WebhookFormat : std::uint8_t { slack, json };

namespace detail {

using OptionMember =
    std::variant<std::string*, bool*, int*, double*, std::size_t*, std::optional<std::uint16_t>*,
                 std::optional<std::uint32_t>*, Overflow*, WebhookFormat*, Severity*,
                 std::optional<LogLevel>*, std::chrono::microseconds*, std::chrono::milliseconds*,
                 std::optional<std::chrono::milliseconds>*, std::vector<std::string>*,
                 std::vector<SeriesRule>*, std::vector<Limit>*, Labels*>;

// Sets it to its variable's value, or else its default. Throws std::invalid_argument for a bad value.
RINGTAP_API void read_option(const char* name, OptionMember member);

template <class T>
T option(const char* name) {
  T value{};
  read_option(name, &value);
  return value;
}

}  // namespace detail

struct PrometheusOptions {
  /// Serves /metrics. A launcher's local rank is added to the port, and 0 takes a free one.
  std::optional<std::uint16_t> port = detail::option<decltype(port)>("prometheus.port");
  std::string host = detail::option<std::string>("prometheus.host");  ///< an IP address
  /// It must be the same in all processes that are added up.
  int buckets_per_octave = detail::option<int>("prometheus.buckets_per_octave");
};

/// What is not set here comes from OpenTelemetry's OTEL_* variables.
struct OtlpOptions {
  std::string endpoint{};  ///< as in "http://localhost:4318"; to set it switches OTLP on
  bool is_enabled = detail::option<bool>("otlp.is_enabled");  ///< it is if a variable names an endpoint
  Labels headers{};
  std::optional<std::chrono::milliseconds> interval{};  ///< between exports of the metrics
  /// Requests' events of at least this level are sent as log records. Anomalies are sent regardless.
  std::optional<LogLevel> log_level = detail::option<decltype(log_level)>("otlp.log_level");
  /// The attributes that the GenAI metrics require.
  std::string gen_ai_operation = detail::option<std::string>("otlp.gen_ai_operation");
  std::string gen_ai_provider = detail::option<std::string>("otlp.gen_ai_provider");
  std::size_t max_request_bytes = detail::option<std::size_t>("otlp.max_request_bytes");
};

struct WebhookOptions {
  std::string url = detail::option<std::string>("webhook.url");  ///< it is never logged or recorded
  WebhookFormat format = detail::option<WebhookFormat>("webhook.format");
  Severity least_severity = detail::option<Severity>("webhook.least_severity");
  /// Anomalies that come faster share a message.
  double messages_per_minute = detail::option<double>("webhook.messages_per_minute");
};

/// Making one reads the environment, and throws std::invalid_argument if a variable has a bad value.
struct Options {
  /// The experiment that events belong to, outside an ExperimentScope.
  std::string name = detail::option<std::string>("name");
  std::string directory = detail::option<std::string>("directory");  ///< to record in; empty records nothing
  Overflow overflow = detail::option<Overflow>("overflow");
  std::size_t ring_bytes = detail::option<std::size_t>("ring_bytes");  ///< for each thread that emits
  /// The consumer's longest sleep, and so the longest wait for an alarm.
  std::chrono::microseconds max_nap = detail::option<decltype(max_nap)>("max_nap");

  std::vector<std::string> disabled_categories = detail::option<EventPatterns>("disabled_categories");
  std::optional<LogLevel> log_level = detail::option<decltype(log_level)>("log_level");  ///< of the event log
  /// Those of RINGTAP_PRESETS and RINGTAP_LIMITS apply too, and come before these.
  std::vector<SeriesRule> rules = detail::option<decltype(rules)>("rules");
  std::vector<Limit> limits = detail::option<decltype(limits)>("limits");
  /// No shorter silence is a `stall`. Zero raises none.
  std::chrono::milliseconds stall_floor = detail::option<decltype(stall_floor)>("stall_floor");

  std::size_t window = detail::option<std::size_t>("window");    ///< samples in each series' rolling window
  std::size_t history = detail::option<std::size_t>("history");  ///< anomalies, steps and checkpoints kept
  std::size_t max_threads = detail::option<std::size_t>("max_threads");  ///< further ones' events are dropped
  /// Past these three, further ones count as "(other)". Names are the texts of Label and Series.
  std::size_t max_series = detail::option<std::size_t>("max_series");
  std::size_t max_names = detail::option<std::size_t>("max_names");
  std::size_t max_experiments = detail::option<std::size_t>("max_experiments");

  /// For each process. Past it, its oldest events are deleted. 0 is no limit.
  std::size_t max_recording_bytes = detail::option<std::size_t>("max_recording_bytes");
  /// A tmpfs, in which a recording's last events outlive a crash.
  std::string shm_directory = detail::option<std::string>("shm_directory");

  PrometheusOptions prometheus{};
  OtlpOptions otlp{};
  WebhookOptions webhook{};
  std::string tensorboard_directory = detail::option<std::string>("tensorboard_directory");
  /// Between samples of CPU, memory and GPUs. Zero takes none.
  std::chrono::milliseconds system_interval = detail::option<decltype(system_interval)>("system_interval");

  /// This process's, in place of what its launcher says.
  std::optional<std::uint32_t> rank = detail::option<decltype(rank)>("rank");
  /// A CSV file of measured operators. One that runs much slower than that is an anomaly.
  std::string operator_table = detail::option<std::string>("operator_table");
  /// Pins the consumer thread, to keep it off the cores that your own threads need.
  std::optional<std::uint32_t> consumer_cpu = detail::option<decltype(consumer_cpu)>("consumer_cpu");
  /// The run's settings, by which `ringtap compare` tells runs apart. A value is left out if its key ends in
  /// a word such as `token` or `password`.
  Labels config = detail::option<Labels>("config");

  bool adds_environment_rules = true;  ///< false leaves out RINGTAP_PRESETS and RINGTAP_LIMITS

  /// The same as Options{}.
  static Options from_environment() { return {}; }

  /// The defaults alone, which no variable changes: for tests, and for a library inside another's program.
  RINGTAP_API static Options defaults();
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
