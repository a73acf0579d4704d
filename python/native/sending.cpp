#include "sending.hpp"

#include <chrono>
#include <deque>
#include <thread>
#include <unordered_map>

#include <ringtap/span.hpp>

#include "whereabouts.hpp"

namespace ringtap::python {
namespace {

constexpr std::size_t most_held = 65'536;  // of some 600 bytes

struct Held {
  EventBuilder builder;
  std::thread::id thread;
};

struct Backlog {
  std::deque<Held> events;
  std::unordered_map<std::thread::id, std::size_t> by_thread;
  std::uint64_t passed = 0;  // events that have left it

  void pop() {
    if (--by_thread[events.front().thread] == 0) by_thread.erase(events.front().thread);
    events.pop_front();
    ++passed;
  }
};

// Never destroyed: by then there is no interpreter for its objects.
Backlog& backlog = *new Backlog;
bool awaits_first_emit = true;
bool uses_experiments = false;

enum class Space : std::uint8_t { enough, none, unknown };

// With the thread's cursor closed, as at its first emit or with the system's clock, it is never known to be
// enough.
Space space_for(const EventBuilder& builder) noexcept {
  const std::uint64_t records = builder.most_records();
  if (!detail::is_past_limit(detail::producer.head + records - 1)) return Space::enough;
  const detail::Ring* ring = detail::producer.ring;
  if (ring == nullptr || detail::producer.run != detail::switches.run.load() || ring->spill.load() != 0)
    return Space::unknown;
  if (ring->head.load() + records - ring->tail.load() > ring->capacity()) return Space::none;
  return detail::producer.limit != 0 ? Space::enough : Space::unknown;
}

bool is_on(const EventBuilder& builder) noexcept {
  return detail::gate_of(builder.event()) != detail::Gate::closed;
}

template <class Condition>
void wait_until(const EventBuilder& builder, Condition is_met) {
  using namespace std::chrono_literals;
  for (auto nap = 20us; !is_met() && is_on(builder); nap = std::min(2 * nap, 1000us)) {
    if (PyErr_CheckSignals() != 0) {
      detail::count_stray_drop();
      throw nb::python_error{};
    }
    const WithoutGil released;
    std::this_thread::sleep_for(nap);
  }
}

void write_blocking(EventBuilder& builder) {
  wait_until(builder, [&] { return space_for(builder) != Space::none; });
  if (space_for(builder) == Space::enough || builder.has_promises()) return builder.write();
  const WithoutGil released;
  builder.write();
}

// Returns whether it was held, or dropped. What it was to wait for may have come during a wait for room.
bool hold(EventBuilder& builder) {
  const std::thread::id thread = std::this_thread::get_id();
  const auto must_wait = [&] { return !builder.is_settled() || backlog.by_thread.contains(thread); };
  if (builder.stamp == detail::stamp_now || builder.stamp == detail::no_stamp)
    builder.stamp = detail::read_clock();
  if (is_blocking) wait_until(builder, [&] { return backlog.events.size() < most_held || !must_wait(); });
  if (!must_wait()) return false;
  if (backlog.events.size() >= most_held) {
    detail::count_stray_drop();
    return true;
  }
  builder.experiment = builder.experiment.value_or(detail::current_experiment());
  backlog.events.push_back({std::move(builder), thread});
  ++backlog.by_thread[thread];
  return true;
}

// Returns whether it stopped for want of room in this thread's ring, which is no reason to lose any.
bool release() {
  for (; !backlog.events.empty() && backlog.events.front().builder.is_settled(); backlog.pop()) {
    EventBuilder& builder = backlog.events.front().builder;
    if (space_for(builder) == Space::none) return true;
    builder.write();
  }
  return false;
}

// Returns how many count as dropped.
std::uint64_t abandon() {
  std::uint64_t lost = 0;
  for (; !backlog.events.empty(); backlog.pop()) {
    EventBuilder& builder = backlog.events.front().builder;
    lost += builder.is_settled() ? 0 : 1;
    builder.is_settled() ? builder.write() : detail::count_stray_drop();
  }
  return lost;
}

}  // namespace

void prepare_to_emit() {
  if (RINGTAP_UNLIKELY(awaits_first_emit)) awaits_first_emit = nb::cast<bool>(call(hooks.first_emit));
}

detail::EventId admit(EventKind& kind) {
  prepare_to_emit();
  const detail::EventId event = kind.id.load(std::memory_order_relaxed);
  const detail::Gate gate = detail::gate_of(event);
  if (RINGTAP_LIKELY(gate == detail::Gate::open)) return event;
  return gate == detail::Gate::closed ? detail::EventId{0} : detail::admit_event(kind.id, kind.schema);
}

void send(EventBuilder& builder) {
  if (builder.event() == 0) return;
  note_if_step(builder.kind());
  if (uses_experiments && !builder.experiment) builder.experiment = context_experiment();
  // Held events go through another thread's ring, and only a stamp puts this one after them.
  if (backlog.passed != 0 && builder.stamp == detail::no_stamp) builder.stamp = detail::stamp_now;
  if ((builder.has_promises() || !backlog.events.empty()) && hold(builder)) return;
  is_blocking ? write_blocking(builder) : builder.write();
}

bool can_hold() noexcept { return is_blocking || backlog.events.size() < most_held; }

detail::ExperimentId context_experiment() {
  if (!uses_experiments) return detail::current_experiment();
  const nb::object id = context_value(hooks.experiment);
  return id.is_none() ? detail::current_experiment() : nb::cast<detail::ExperimentId>(id);
}

nb::object make_function(FastCall body, std::string name, std::string doc, nb::handle self) {
  struct Definition {
    std::string name;
    std::string doc;
    PyMethodDef method{};
  };
  static auto* const definitions = new std::deque<Definition>;
  Definition& kept = definitions->emplace_back(Definition{std::move(name), std::move(doc)});
  kept.method = {kept.name.c_str(), reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(body)),
                 METH_FASTCALL | METH_KEYWORDS, kept.doc.c_str()};
  return checked(PyCFunction_NewEx(&kept.method, self.ptr(), nb::str("ringtap").ptr()));
}

void bind_sending(nb::module_& module) {
  nb::class_<Promise>(module, "Promise")
      .def(nb::init<>())
      .def("settle", [](Promise& promise, std::optional<double> value) {
        promise = Promise{true, value};
      });
  module.def("release_held", release);
  module.def("abandon_held", abandon);
  module.def("can_hold", can_hold);
  module.def("held", [] { return backlog.events.size(); });
  module.def("passed", [] { return backlog.passed; });
  module.def("next_span_id", [] { return detail::next_span_id(); });
  module.def("context_experiment", context_experiment);
  module.def("intern_experiment", [](std::string_view name) {
    uses_experiments = true;
    return detail::intern_experiment(name);
  });
  module.def("after_fork", [] {  // what is held is the parent's
    while (!backlog.events.empty()) backlog.pop();
    awaits_first_emit = true;
  });
}

}  // namespace ringtap::python
