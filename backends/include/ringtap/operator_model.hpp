// The operator model: an operator's latency from measurements, or else from analysis. It needs no Monitor.
//
//   namespace op = ringtap::op;
//   op::Model model{std::make_shared<op::Table>(op::Table::read("table.csv")),
//                   std::make_shared<op::Roofline>(op::Device::named("h200"))};
//   const op::Prediction p = model.predict({"matmul", "bf16", "300x4096;4096x4096"});
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ringtap/summaries.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

namespace detail {
struct CallFacts;
}

namespace op {

using Shape = std::vector<std::int64_t>;

/// An operator, its dtype and the shapes of its inputs. It is immutable, and cheap to copy.
class RINGTAP_API Call {
 public:
  /// As in {"matmul", "bf16", "128x4096;4096x1024"}. Throws std::invalid_argument for no name, an unknown
  /// dtype, or shapes that cannot be read.
  Call(std::string_view op, std::string_view dtype, std::string_view shapes);

  /// In one spelling: "aten::mm" is "matmul", and "bfloat16" is "bf16".
  const std::string& op() const noexcept;
  const std::string& dtype() const noexcept;
  const std::string& shapes() const noexcept;
  const std::vector<Shape>& inputs() const noexcept;

  /// Its floating-point operations, and the bytes that it moves.
  /// An operator that is not known has only bytes, and a view has neither.
  double flops() const noexcept;
  double bytes() const noexcept;

 private:
  friend struct detail::CallFacts;
  std::shared_ptr<const detail::CallFacts> facts_;
};

enum class Source : std::uint8_t {
  measured,      ///< a hit
  interpolated,  ///< a hit, between measured shapes
  partial,       ///< only some of its kernels are known
  analytic,      ///< none of its kernels is known
};

enum class MissReason : std::uint8_t {
  unmapped,
  shape_mismatch,
  dtype_mismatch,
  input_count_mismatch,
  out_of_range
};

enum class Bound : std::uint8_t { compute, memory, communication };

/// What a data source knows of a call. A default one is a miss.
struct Lookup {
  Source source = Source::analytic;
  double latency_us = 0;                    ///< of the kernels that are known
  double confidence = 0;                    ///< in [0, 1]; for `partial`, the share of those
  std::optional<MissReason> miss_reason{};  ///< unless it is a hit
  std::string details{};                    ///< for people
  std::vector<Call> missing{};              ///< for `partial`, the other kernels

  bool is_hit() const noexcept { return source == Source::measured || source == Source::interpolated; }
};

/// Implement it to give a Model your own measurements.
class RINGTAP_API DataSource {
 public:
  virtual ~DataSource() = default;
  /// Called by Model::predict(), on its caller's thread. Returns a default Lookup for an unknown call.
  virtual Lookup look_up(const Call& call) const = 0;
};

struct Measurement {
  Call call;
  double latency_us = 0;
};

/// Measurements of one device. It never changes, so threads can share it.
class RINGTAP_API Table final : public DataSource {
 public:
  /// Keeps the median of several measurements of one call. Throws std::invalid_argument for a latency that is
  /// not positive, and for shapes that do not fit their operator.
  explicit Table(const std::vector<Measurement>& measurements = {});

  /// The medians of Snapshot::operators. Leaves out those that were not timed, or cannot be read.
  static Table of(const std::vector<OperatorSummary>& operators);

  /// From CSV with the columns op, dtype, shapes and latency_us. Throws std::runtime_error, with the line.
  static Table read(const std::string& path);

  /// The text that read() takes.
  std::string to_csv() const;

  /// One for each call, in order of appearance.
  const std::vector<Measurement>& measurements() const noexcept;

  /// The measurement, or an interpolation between measured shapes, or else a miss. It never extrapolates.
  Lookup look_up(const Call& call) const override;

 private:
  struct Index;
  std::shared_ptr<const Index> index_;
};

struct Estimate {
  double latency_us = 0;
  Bound bound = Bound::memory;
};

/// Implement it to estimate what a DataSource misses.
class RINGTAP_API Fallback {
 public:
  virtual ~Fallback() = default;
  /// Called by Model::predict() for every call, on its caller's thread. A latency of 0 marks a free call.
  virtual Estimate estimate(const Call& call) const = 0;
};

struct Device {
  std::string name{};
  std::map<std::string, double> tflops{};  ///< the dense peak, by dtype
  double memory_gb_per_s = 0;
  double link_gb_per_s = 0;  ///< to its peers, in one direction; 0 if that is through its memory
  double ranks = 8;          ///< in a collective
  /// The shares of those peaks that good kernels reach.
  double compute_efficiency = 0.7;
  double memory_efficiency = 0.8;
  double link_efficiency = 0.8;
  double launch_us = 3;

  /// "a100", "h100" or "h200", in any case; or the path of a JSON file with these keys. Throws
  /// std::runtime_error for an unknown name, or a file that cannot be read or has a bad figure.
  RINGTAP_API static Device named(const std::string& name_or_path);
};

/// max(flops / peak, bytes / bandwidth) + launch cost. A view costs nothing. Threads can share it.
class RINGTAP_API Roofline final : public Fallback {
 public:
  /// Throws std::invalid_argument for a figure that is missing or out of range.
  explicit Roofline(Device device);
  Estimate estimate(const Call& call) const override;

 private:
  Device device_;
};

struct Prediction {
  Call call;
  Lookup lookup;
  Estimate analytic;
  double latency_us = 0;  ///< the lookup's, with what that misses filled in analytically
  double confidence = 0;  ///< the lookup's; 1 for what costs nothing
};

/// Each is a share of hits, and 0 where there is nothing to count.
struct Coverage {
  double m1 = 0;  ///< of calls
  double m2 = 0;  ///< of distinct operators, those that never missed
  double m3 = 0;  ///< the same without those that cost nothing
  double m4 = 0;  ///< of distinct pairs of operator and shapes, without those that cost nothing
  double m5 = 0;  ///< of analytic latency
};

/// It is for one thread, and its memory is bounded.
class RINGTAP_API Model {
 public:
  /// With no `source` all is analytic. It keeps the last `history` predictions. Throws std::invalid_argument
  /// if there is no `fallback`.
  Model(std::shared_ptr<const DataSource> source, std::shared_ptr<const Fallback> fallback,
        std::size_t history = 1000);
  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  /// Predicts one call, which coverage() counts `count` times. Throws what the source or the fallback throws.
  Prediction predict(const Call& call, std::uint64_t count = 1);

  /// The last `history` predictions, oldest first.
  std::vector<Prediction> records() const;

  /// Of all calls so far. Past 65,536 distinct ones, m2 to m4 come from a sample.
  Coverage coverage() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The name of the enumerator.
RINGTAP_API std::string_view to_string(Source source) noexcept;
RINGTAP_API std::string_view to_string(MissReason reason) noexcept;
RINGTAP_API std::string_view to_string(Bound bound) noexcept;

}  // namespace op
}  // namespace RINGTAP_ABI
}  // namespace ringtap
