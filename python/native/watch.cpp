// What a Watch does in every step. By then the step has emptied the caches, and each call of a Python
// function or a tensor's method costs microseconds.
#include <nanobind/ndarray.h>

#include <array>
#include <cmath>

#include "sending.hpp"
#include "whereabouts.hpp"

namespace ringtap::python {
namespace {

// The fields of training::Parts.
enum Part : std::uint8_t {
  data_part,
  forward_part,
  backward_part,
  optimizer_part,
  gc_part,
  other_part,
  parts
};

// The parts' times by the host's clock. The present one is shown as an open scope.
class PartClock {
 public:
  PartClock() {
    for (std::size_t part = 0; part != parts; ++part)
      names_.at(part) = name_id(FieldType::series, kind_.keywords[part]);
  }

  // Begins the part `next`; `other` is shown as none. If no part was under way, that time was `between`'s.
  void turn(std::size_t next, std::size_t between) {
    const Clock::time_point now = Clock::now();
    const Clock::duration length = now - std::exchange(turned_, now);
    const Clock::duration collecting =
        std::min(all_collections - std::exchange(collected_, all_collections), length);
    times_.at(gc_part) += collecting;
    times_.at(part == other_part ? between : part) += length - collecting;
    part = next;
    shown_.show(next == other_part ? 0 : names_.at(next));
  }

  // Up to the last turn. `seen` has a bit for each part that could be told from the others.
  void emit(nb::handle step, unsigned seen) {
    EventBuilder builder{kind_, admit(kind_)};
    for (std::size_t each = 0; each != parts; ++each) {
      const std::chrono::nanoseconds time = std::exchange(times_.at(each), {});
      if ((seen >> each & 1U) != 0) builder.put(each, static_cast<std::uint64_t>(time.count()));
    }
    builder.set(parts, step.ptr());
    send(builder);
  }

  std::size_t part = other_part;

 private:
  using Clock = std::chrono::steady_clock;

  EventKind& kind_ = EventKind::named("training.parts");
  std::array<detail::NameId, parts> names_{};
  std::array<Clock::duration, parts> times_{};
  Clock::time_point turned_ = Clock::now();
  Clock::duration collected_ = all_collections;
  ShownScope shown_;
};

// In lanes that vectorise, which are added up before they lose precision.
double norm_of(const float* values, std::size_t count) noexcept {
  constexpr std::size_t lanes = 16;
  constexpr std::size_t block = 256 * lanes;
  double sum = 0;
  for (std::size_t length = 0; count >= lanes; values += length, count -= length) {
    length = std::min(count - count % lanes, block);
    std::array<float, lanes> sums{};
    for (std::size_t at = 0; at != length; at += lanes) {
      for (std::size_t lane = 0; lane != lanes; ++lane) sums[lane] += values[at + lane] * values[at + lane];
    }
    for (const float each : sums) sum += each;
  }
  for (; count != 0; ++values, --count) sum += double{*values} * *values;
  return std::sqrt(sum);
}

// Of a DLPack capsule. Nothing unless that is of contiguous 32-bit floats on the host.
std::optional<double> norm_on_host(nb::handle capsule) {
  nb::ndarray<const float, nb::c_contig, nb::device::cpu> array;
  if (!nb::try_cast(capsule, array, false)) return std::nullopt;
  return norm_of(array.data(), array.size());
}

}  // namespace

void bind_watch(nb::module_& module) {
  nb::class_<PartClock>(module, "PartClock")
      .def(nb::init<>())
      .def_ro("part", &PartClock::part)
      .def("turn", &PartClock::turn)
      .def("emit", &PartClock::emit, nb::arg().none(), nb::arg());
  module.def("norm_on_host", norm_on_host);
}

}  // namespace ringtap::python
