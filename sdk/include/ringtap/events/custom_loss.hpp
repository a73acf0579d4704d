// The events of a loss that is computed with regularizers.
#pragma once

#include <ringtap/span.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace custom_loss {

struct Start {
  Int regularizer_count{};
  Flag track_grad_norms{};
  Int span{};

  static constexpr auto schema() {
    return describe("custom_loss.start", field::attribute<&Start::regularizer_count>("regularizer_count"),
                    field::attribute<&Start::track_grad_norms>("track_grad_norms"),
                    field::attribute<&Start::span>("span"))
        .logged(LogLevel::debug,
                "custom loss started[ with {regularizer_count} regularizers][ ({track_grad_norms})]");
  }
};

struct Stop {
  Duration duration{};
  Real loss_total{};
  Real regularizer_total{};  ///< the part of it that they contribute
  Int regularizer_count{};
  Int span{};

  static constexpr auto schema() {
    return describe("custom_loss.stop", field::measurement<&Stop::duration>("duration"),
                    field::measurement<&Stop::loss_total>("loss_total", "", Preset::loss),
                    field::measurement<&Stop::regularizer_total>("regularizer_total", "",
                                                                 SeriesRole::auxiliary_loss),
                    field::attribute<&Stop::regularizer_count>("regularizer_count"),
                    field::attribute<&Stop::span>("span"))
        .logged(LogLevel::info,
                "custom loss[ {loss_total}][, of which regularizers {regularizer_total}][, in {duration}]");
  }
};

struct Exception {
  Duration duration{};
  Text reason{};
  Int span{};

  static constexpr auto schema() {
    return describe("custom_loss.exception", field::attribute<&Exception::duration>("duration"),
                    field::attribute<&Exception::reason>("reason"),
                    field::attribute<&Exception::span>("span"))
        .logged(LogLevel::error, "custom loss failed[ after {duration}][: {reason}]");
  }
};

struct Computation {
  using Start = custom_loss::Start;
  using Stop = custom_loss::Stop;

  static constexpr Stop stop_of(const Start& start) noexcept { return {{}, {}, {}, start.regularizer_count}; }
  static constexpr Stop completed(const Stop& stop) noexcept { return stop; }
  static constexpr Exception failure_of(const Stop& /*stop*/, Text reason) noexcept { return {{}, reason}; }
};

/// One computation of the loss: emits Start, and then Stop or Exception.
using Span = BasicSpan<Computation>;

}  // namespace custom_loss
}  // namespace RINGTAP_ABI
}  // namespace ringtap
