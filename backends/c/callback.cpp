#include "c/callback.hpp"

#include <chrono>

namespace ringtap::c {
namespace {

static_assert(static_cast<int>(Severity::low) == RINGTAP_SEVERITY_LOW &&
              static_cast<int>(Severity::critical) == RINGTAP_SEVERITY_CRITICAL);

thread_local bool calls_callbacks = false;

// The names of enumerators are string literals, so each ends with a zero byte.
template <class Enum>
const char* c_name_of(Enum value) noexcept {
  return to_string(value).data();
}

}  // namespace

void Callback::operator()(const Anomaly& anomaly) const {
  std::vector<ringtap_pair> labels;
  labels.reserve(anomaly.labels.size());
  for (const auto& [key, value] : anomaly.labels) labels.push_back({key.c_str(), value.c_str()});

  // The caller gets pointers, so that ringtap_evidence can grow.
  std::vector<ringtap_evidence> evidence(anomaly.evidence.size());
  std::vector<const ringtap_evidence*> pointers(evidence.size());
  for (std::size_t i = 0; i != evidence.size(); ++i) {
    const Evidence& each = anomaly.evidence[i];
    evidence[i] = {c_name_of(each.kind), each.text.c_str(), each.name.c_str()};
    pointers[i] = &evidence[i];
  }

  const ringtap_anomaly view{
      .message = anomaly.message.c_str(),
      .series = anomaly.series.c_str(),
      .kind = c_name_of(anomaly.kind),
      .severity = static_cast<std::int32_t>(anomaly.severity),
      .has_step = anomaly.step ? 1 : 0,
      .step = anomaly.step.value_or(0),
      .time = std::chrono::nanoseconds{anomaly.time.value_or(Time{}).time_since_epoch()}.count(),
      .value = anomaly.value,
      .expected_low = anomaly.expected.low,
      .expected_high = anomaly.expected.high,
      .confidence = anomaly.confidence,
      .labels = labels.data(),
      .label_count = labels.size(),
      .evidence = pointers.data(),
      .evidence_count = pointers.size(),
  };
  calls_callbacks = true;
  function(&view, context);
}

bool is_callback_thread() noexcept { return calls_callbacks; }

}  // namespace ringtap::c
