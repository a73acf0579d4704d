// What is known of a call: its operator, its work, and the sizes that its latency depends on.
#pragma once

#include <array>
#include <span>

#include <ringtap/operator_model.hpp>

namespace ringtap::opmodel {

enum class Kind : std::uint8_t { other, matmul, linear, convolution, attention, collective, view };

// A size that latency depends on.
struct Axis {
  const char* name;
  double tile = 1;              // matrix units work on whole tiles of it
  bool favours_powers = false;  // of two: other sizes fill the last tiles and waves less well
};

inline constexpr std::size_t max_axes = 4;
using Point = std::array<double, max_axes>;

// Where a call lies among others of its operator. Calls can be interpolated only within one form.
struct Place {
  std::string form;
  std::span<const Axis> axes;
  Point point{};
};

inline constexpr const char* unbatched = "unbatched";  // the form of a product with one matrix

struct Work {
  Kind kind = Kind::other;  // also for shapes that do not fit
  double flops = 0;
  double bytes = 0;
  Place place{};
  std::string misfit{};                    // why the shapes do not fit the operator, if they do not
  double (*sent)(double ranks) = nullptr;  // of a collective: how many times its input each rank sends
};

// Lower case, with no namespace or overload of PyTorch's, and one name for each known operator.
std::string canonical_name(std::string_view op);

Work work_of(std::string_view op, std::span<const op::Shape> inputs, double bytes_per_element);

struct Dtype {
  std::string_view name;
  double bytes;
};

// Takes any of its spellings. Throws std::invalid_argument.
Dtype parse_dtype(std::string_view text);

// "matmul bf16 128x4096;4096x1024", safe to print.
std::string describe(const op::Call& call);

using Facts = detail::CallFacts;

}  // namespace ringtap::opmodel

namespace ringtap::inline RINGTAP_ABI::detail {

// What a Call holds, all of it worked out once.
struct CallFacts {
  std::string op;
  std::string dtype;
  std::string shapes;
  std::vector<op::Shape> inputs;
  opmodel::Work work;
  std::string key;  // equal for equal calls
  std::uint64_t op_hash = 0;
  std::uint64_t shapes_hash = 0;  // with the operator, and without the dtype

  // Of a `linear`: its matmul, its add, and that add as it is more often measured, with nothing broadcast.
  std::vector<op::Call> kernels{};

  static const CallFacts& of(const op::Call& call) noexcept { return *call.facts_; }
};

}  // namespace ringtap::inline RINGTAP_ABI::detail
