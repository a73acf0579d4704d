// The anomalies that a receiver has been told, so that it hears the end of no other.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <string>

#include <ringtap/anomaly.hpp>

#include "core/catalogue.hpp"

namespace ringtap::sinks {

// Not thread-safe.
class ToldAnomalies {
 public:
  // Most anomalies have no end, so the oldest are forgotten. Each severity has room of its own, of 32 kB.
  static constexpr std::size_t most_kept = 4096;

  // What an anomaly and its end have in common.
  struct Key {
    Key(std::string_view series, std::string_view kind, Severity its_severity, std::uint64_t row = 0)
        : hash{std::hash<std::string>{}(std::string{series}.append(kind) + std::to_string(row))},
          severity{its_severity},
          can_end{kind != to_string(AnomalyKind::outlier)} {}

    Key(const Anomaly& anomaly)
        : Key{core::display_name(anomaly.series, anomaly.labels), to_string(anomaly.kind), anomaly.severity,
              anomaly.row} {}

    std::size_t hash;
    Severity severity;
    bool can_end;  // `zscore` raises thousands a second that cannot
  };

  void add(const Key& key) {
    if (!key.can_end) return;
    Lane& lane = lanes_[static_cast<std::size_t>(key.severity)];
    if (lane.size() == most_kept) lane.pop_front();
    lane.push_back(key.hash);
  }

  bool contains(const Key& key) const noexcept { return lane_of(key).has_value(); }

  // Forgets it, and returns whether it was there.
  bool take(const Key& key) {
    const std::optional<std::size_t> lane = lane_of(key);
    if (lane) lanes_[*lane].erase(std::ranges::find(lanes_[*lane], key.hash));
    return lane.has_value();
  }

 private:
  using Lane = std::deque<std::size_t>;

  // An incident ends with the worst severity that it has had, which its last anomaly's may be under.
  std::optional<std::size_t> lane_of(const Key& key) const noexcept {
    for (std::size_t lane = static_cast<std::size_t>(key.severity) + 1; lane-- != 0;) {
      if (std::ranges::count(lanes_[lane], key.hash) != 0) return lane;
    }
    return std::nullopt;
  }

  std::array<Lane, static_cast<std::size_t>(Severity::critical) + 1> lanes_;
};

// From the text that the event of an anomaly, or of its end, has for it.
inline Severity severity_named(std::string_view name) noexcept {
  for (const Severity severity : {Severity::critical, Severity::high, Severity::medium}) {
    if (name == to_string(severity)) return severity;
  }
  return Severity::low;
}

}  // namespace ringtap::sinks
