#include "monitor/lookout.hpp"

#include <algorithm>

#include "core/encode.hpp"
#include "core/thread.hpp"
#include "producer/runtime.hpp"

namespace ringtap {
namespace {

// Nanoseconds. A look takes a cache line from each thread, and a program that is at work has left a younger
// scope by the time that anybody reads of it.
constexpr std::int64_t between_looks = 1'000'000'000;
constexpr std::int64_t youngest_scope = 200'000'000;

std::atomic<detail::StackReader> stack_reader{nullptr};

template <class E>
core::EventId id_of_own() {
  return core::Runtime::instance().add_event(detail::EventType<E>::schema);
}

}  // namespace

void detail::set_stack_reader(StackReader reader) noexcept { stack_reader = reader; }

namespace monitor {

struct Lookout::Answer {
  std::optional<detail::PythonStack> stack;
  std::atomic<bool> is_given{false};  // set after `stack`, which it hands over
  bool is_stale = false;              // the consumer's own: work has come since it asked
};

std::vector<core::Record> Lookout::look(const core::RingPool& pool, const core::Drain& drain, bool is_silent,
                                        bool is_due) {
  std::vector<core::Record> out;
  const bool was_silent = std::exchange(is_silent_, is_silent);
  if (!is_silent) {
    frames_.clear();
    if (answer_) answer_->is_stale = true;
  }
  if (answer_ && answer_->is_given) take_stack(drain.time(), out);
  if (drain.time() < next_look_ && is_silent == was_silent && !is_due) return out;
  next_look_ = drain.time() + between_looks;
  look_at_scopes(pool, drain, out);
  if (is_silent && !answer_) ask_for_stack();
  return out;
}

void Lookout::look_at_scopes(const core::RingPool& pool, const core::Drain& drain,
                             std::vector<core::Record>& out) {
  std::vector<core::SeenScope> seen;
  pool.for_each_warm([&](core::RingIndex /*index*/, const core::Ring& ring) {
    core::read_open_scopes(ring.scopes, drain.ticks(), drain.nanoseconds_per_tick(), seen);
  });
  if (!is_silent_) std::erase_if(seen, [](const auto& each) { return each.nanoseconds < youngest_scope; });
  if (std::ranges::equal(seen, slots_, {}, &core::SeenScope::slot)) return;
  slots_.resize(seen.size());
  std::ranges::transform(seen, slots_.begin(), &core::SeenScope::slot);
  const core::EventId event = id_of_own<core::OpenScope>();
  if (event == detail::refused_event) return;
  std::ranges::copy(core::encode_look(seen, core::Runtime::instance().catalogue(), event, drain.time()),
                    std::back_inserter(out));
}

// On a thread of its own, as the reader waits for the GIL, which a hung thread may hold for ever.
void Lookout::ask_for_stack() try {
  const detail::StackReader reader = stack_reader;
  if (reader == nullptr) return;
  auto answer = std::make_shared<Answer>();
  core::start_thread("ringtap-stack", [answer, reader] {
    answer->stack = reader();
    answer->is_given = true;
  }).detach();
  answer_ = std::move(answer);
} catch (const std::system_error&) {  // no thread can be had now; the next look tries again
}

void Lookout::take_stack(std::int64_t time, std::vector<core::Record>& out) {
  const std::shared_ptr<Answer> answer = std::move(answer_);
  const std::optional<detail::PythonStack>& stack = answer->stack;
  if (answer->is_stale || !stack || stack->frames == frames_) return;
  frames_ = stack->frames;
  auto event = core::EncodedEvent::of(
      id_of_own<core::Stack>(),
      core::Stack{stack->thread_id, stack->is_in_collective, stack->line, stack->frames});
  event.front().time = static_cast<std::uint64_t>(time);
  if (event.front().event != detail::refused_event)
    std::ranges::copy(event.records(), std::back_inserter(out));
}

}  // namespace monitor
}  // namespace ringtap
