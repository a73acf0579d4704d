#include "detect/presets.hpp"

#include "detect/gauge.hpp"
#include "detect/memory_climb.hpp"
#include "detect/timing.hpp"

namespace ringtap::detect {
namespace {

// A plain value behind the interface.
template <class Model>
class Boxed final : public Detector {
 public:
  explicit Boxed(const Model& model) noexcept : model_{model} {}

  std::unique_ptr<Detector> clone() const override { return std::make_unique<Boxed>(*this); }
  void scan(std::span<const double> values, std::vector<Alarm>& alarms) override {
    model_.scan(values, alarms);
  }
  void restart() noexcept override {
    if constexpr (requires { model_.restart(); }) model_.restart();
  }
  void set_cadence([[maybe_unused]] const Cadence& cadence) noexcept override {
    if constexpr (requires { model_.set_cadence(cadence); }) model_.set_cadence(cadence);
  }
  std::size_t warm_up() const noexcept override { return Model::warm_up(); }

 private:
  Model model_;
};

template <class Model>
std::unique_ptr<Detector> boxed(const Model& model) {
  return std::make_unique<Boxed<Model>>(model);
}

}  // namespace

CurveKind loss_kind() noexcept {
  return {loss::least_area, loss::least_rise, loss::medium_rise, Course::must_fall};
}

std::optional<CurveKind> curve_kind_of(SeriesRole role) noexcept {
  switch (role) {
    case SeriesRole::loss: return loss_kind();
    case SeriesRole::validation_loss:
      return CurveKind{validation::least_area, loss::least_rise, validation::medium_rise,
                       Course::must_not_rise};
    case SeriesRole::auxiliary_loss:
      return CurveKind{auxiliary::least_area, auxiliary::least_rise, auxiliary::medium_rise,
                       Course::may_rise};
    case SeriesRole::gradient_norm:
      return CurveKind{norm::least_area, auxiliary::least_rise, auxiliary::medium_rise, Course::may_rise};
    case SeriesRole::error:
      return CurveKind{validation::least_area, metric::least_rise, metric::least_rise, Course::must_not_rise};
    case SeriesRole::accuracy:
      return CurveKind{metric::least_area, metric::least_rise, metric::least_rise, Course::must_not_fall};
    case SeriesRole::reward:
      return CurveKind{reward::least_area, reward::least_rise, reward::medium_rise, Course::must_not_fall,
                       false};
    default: return std::nullopt;
  }
}

std::unique_ptr<Detector> make_detector(SeriesRole role, const Settings& settings) {
  const auto [threshold, resolution, memory_limit, patience] = settings;
  if (const auto kind = curve_kind_of(role)) return boxed(Curve{*kind, threshold});
  switch (role) {
    case SeriesRole::duration: return boxed(Timing{TimingKind::duration, threshold, resolution, patience});
    case SeriesRole::latency: return boxed(Timing{TimingKind::latency, threshold, resolution});
    case SeriesRole::throughput: return boxed(Timing{TimingKind::throughput, threshold, 0});
    case SeriesRole::memory: return boxed(MemoryClimb{memory_limit, threshold});
    case SeriesRole::higher_is_worse: return boxed(Gauge{BadWay::up, threshold});
    case SeriesRole::lower_is_worse: return boxed(Gauge{BadWay::down, threshold});
    case SeriesRole::counter: return nullptr;
    default: return boxed(Gauge{BadWay::either, threshold});
  }
}

}  // namespace ringtap::detect
