// The events of one regularizer of a loss.
#pragma once

#include <ringtap/span.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace regularizer {

struct ComputeStart {
  Label name{};
  Real weight{};
  Flag async{};
  Int span{};

  static constexpr auto schema() {
    return describe("regularizer.compute.start", field::label<&ComputeStart::name>("name"),
                    field::attribute<&ComputeStart::weight>("weight"),
                    field::attribute<&ComputeStart::async>("async"),
                    field::attribute<&ComputeStart::span>("span"))
        .logged(LogLevel::debug, "regularizer[ {name}] started[ with weight {weight}][ ({async})]");
  }
};

struct ComputeStop {
  Label name{};
  Real weight{};
  Flag async{};
  Duration duration{};
  Real value{};
  Real contribution{};  ///< weight times value, which a span fills in
  Real grad_norm{};
  Int span{};

  static constexpr auto schema() {
    return describe("regularizer.compute.stop", field::label<&ComputeStop::name>("name"),
                    field::attribute<&ComputeStop::weight>("weight"),
                    field::attribute<&ComputeStop::async>("async"),
                    field::measurement<&ComputeStop::duration>("duration"),
                    field::measurement<&ComputeStop::value>("value"),
                    field::measurement<&ComputeStop::contribution>("contribution", "", Preset::none),
                    field::measurement<&ComputeStop::grad_norm>("grad_norm"),
                    field::attribute<&ComputeStop::span>("span"))
        .logged(LogLevel::info,
                "regularizer[ {name}][: value {value}][, contribution {contribution}][, grad_norm "
                "{grad_norm}][, in {duration}][ ({async})]");
  }
};

struct ComputeException {
  Label name{};
  Real weight{};
  Duration duration{};
  Text reason{};
  Int span{};

  static constexpr auto schema() {
    return describe("regularizer.compute.exception", field::label<&ComputeException::name>("name"),
                    field::attribute<&ComputeException::weight>("weight"),
                    field::attribute<&ComputeException::duration>("duration"),
                    field::attribute<&ComputeException::reason>("reason"),
                    field::attribute<&ComputeException::span>("span"))
        .logged(LogLevel::error, "regularizer[ {name}] failed[ after {duration}][: {reason}]");
  }
};

struct Computation {
  using Start = ComputeStart;
  using Stop = ComputeStop;

  static constexpr Stop stop_of(const Start& start) noexcept {
    return {start.name, start.weight, start.async};
  }
  static constexpr Stop completed(Stop stop) noexcept {
    if (!stop.contribution.has_value() && stop.weight.has_value() && stop.value.has_value())
      stop.contribution = stop.weight.value() * stop.value.value();
    return stop;
  }
  static constexpr ComputeException failure_of(const Stop& stop, Text reason) noexcept {
    return {stop.name, stop.weight, {}, reason};
  }
};

/// One computation of a regularizer: emits ComputeStart, and then ComputeStop or ComputeException.
using Span = BasicSpan<Computation>;

}  // namespace regularizer
}  // namespace RINGTAP_ABI
}  // namespace ringtap
