// What a Call holds, all of it worked out once.
#pragma once

#include "opmodel/operators.hpp"

namespace ringtap::inline RINGTAP_ABI::detail {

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

namespace ringtap::opmodel {

using Facts = detail::CallFacts;

struct Dtype {
  std::string_view name;
  double bytes;
};

// Takes any of its spellings. Throws std::invalid_argument.
Dtype parse_dtype(std::string_view text);

// "matmul bf16 128x4096;4096x1024", safe to print.
std::string describe(const op::Call& call);

}  // namespace ringtap::opmodel
