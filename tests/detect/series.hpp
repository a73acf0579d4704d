// Series made for a purpose, and what is found in them.
#pragma once

#include <cmath>
#include <random>

#include "support/support.hpp"

namespace ringtap::test {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Le;
using testing::SizeIs;

using Values = std::vector<double>;

// value(i) for each row i.
inline Values made(std::size_t count, const std::function<double(double)>& value) {
  Values values(count);
  for (std::size_t i = 0; i != count; ++i) values[i] = value(static_cast<double>(i));
  return values;
}

// With Gaussian noise of this share of each value.
inline Values noisy(Values values, double share, std::uint64_t seed = 1) {
  if (share == 0) return values;
  const Values noise = gaussian(values.size(), seed, 1, share);
  std::ranges::transform(values, noise, values.begin(), std::multiplies{});
  return values;
}

inline Values raised(Values values, std::size_t first, std::size_t count, double by) {
  for (double& value : std::span{values}.subspan(first).first(std::min(count, values.size() - first)))
    value += by;
  return values;
}

inline Values scaled(Values values, std::size_t first, std::size_t count, double by) {
  for (double& value : std::span{values}.subspan(first).first(std::min(count, values.size() - first)))
    value *= by;
  return values;
}

inline constexpr std::size_t for_ever = ~std::size_t{0};

// Of a series that is watched by its name. With `steps_apart`, its samples have steps.
inline std::vector<Anomaly> anomalies_in(const Values& values, std::string_view name,
                                         std::size_t steps_apart = 0) {
  Replay replay{{.history = 100'000}};
  for (std::size_t i = 0; i != values.size(); ++i)
    replay.value(name, values[i], steps_apart != 0 ? Int{i * steps_apart} : Int{});
  return replay.snapshot().anomalies;
}

inline std::vector<Anomaly> anomalies_in(const Values& values, Preset preset) {
  Replay replay{{.rules = {{"*", preset}}, .history = 100'000}};
  replay.values("v", values);
  return replay.snapshot().anomalies;
}

inline auto within(std::uint64_t first_row, std::uint64_t last_row) {
  return Field("row", &Anomaly::row, AllOf(Ge(first_row), Le(last_row)));
}

inline auto is(AnomalyKind kind, std::uint64_t first_row, std::uint64_t last_row) {
  return AllOf(Field("kind", &Anomaly::kind, kind), within(first_row, last_row));
}

inline auto is(Severity severity, std::uint64_t first_row, std::uint64_t last_row) {
  return AllOf(Field("severity", &Anomaly::severity, severity), within(first_row, last_row));
}

inline auto says(const char* words) { return Field("message", &Anomaly::message, HasSubstr(words)); }

}  // namespace ringtap::test
