#include "producer/runtime.hpp"

#include <pthread.h>

#include <stdexcept>

#include "core/text.hpp"
#include "producer/thread_state.hpp"

namespace ringtap {

std::atomic<detail::Gate> detail::gates[detail::max_event_types];

namespace core {

using detail::Gate;

namespace {
__thread bool wants_lock __attribute__((tls_model("initial-exec")));  // or holds it
}

void require_category(std::string_view category) {
  if (detail::is_name(category, false)) return;
  throw std::invalid_argument{
      "ringtap: " + quote(category) +
      " is no category; that is the first part of an event's name, such as \"training\""};
}

Runtime& Runtime::instance() {
  static auto* const runtime = new Runtime;
  return *runtime;
}

Runtime::Runtime() {
  watch_thread_exits();
  pthread_atfork([] { instance().lock(); }, [] { instance().unlock(); }, [] { instance().forget_parent(); });
}

void Runtime::lock() noexcept {
  const std::uint32_t tag = detail::producer.tag;
  wants_lock = true;
  detail::set_busy(true);
  mutex_.lock();
  holders_tag_ = tag;
}

void Runtime::unlock() noexcept {
  const std::uint32_t tag = holders_tag_;
  mutex_.unlock();
  detail::set_tag(tag);
  wants_lock = false;
}

bool Runtime::is_locked_by_this_thread() noexcept { return wants_lock; }

EventId Runtime::add_event(const Schema& schema) {
  const Lock lock{*this};
  const std::size_t known = catalogue_.event_count();
  const EventId event = catalogue_.add_event(schema);
  set_gates(known);
  return event;
}

void Runtime::begin_run(boost::intrusive_ptr<RingPool> pool, const NameLimits& limits,
                        const std::vector<std::string>& disabled_categories) {
  const Lock lock{*this};
  if (pool_)
    throw std::logic_error{"ringtap: a Monitor already exists; share it, or end it before making another"};
  disabled_ = {disabled_categories.begin(), disabled_categories.end()};
  catalogue_.set_limits(limits);
  pool_ = std::move(pool);
  set_gates();
}

void Runtime::end_run() noexcept {
  const Lock lock{*this};
  const boost::intrusive_ptr<RingPool> pool = std::move(pool_);
  set_gates();
  if (pool) pool->close();
}

boost::intrusive_ptr<RingPool> Runtime::pool() noexcept {
  const Lock lock{*this};
  return pool_;
}

void Runtime::set_enabled(std::string_view category, bool enabled) {
  require_category(category);
  const Lock lock{*this};
  if (enabled) {
    disabled_.erase(std::string{category});
  } else {
    disabled_.emplace(category);
  }
  set_gates();
}

bool Runtime::is_enabled(std::string_view category) {
  const Lock lock{*this};
  return !disabled_.contains(category);
}

Gate Runtime::gate_for(EventId event) const noexcept {
  if (!pool_) return Gate::closed;
  if (event == detail::unregistered_event || event == detail::refused_event) return Gate::ask;
  return disabled_.contains(catalogue_.event(event).category()) ? Gate::closed : Gate::open;
}

void Runtime::set_gates(std::size_t first) noexcept {
  for (std::size_t event = first; event != catalogue_.event_count(); ++event) {
    // Release: pairs with the acquire in gate_of(), and publishes the choice of clock.
    detail::gates[event].store(gate_for(static_cast<EventId>(event)), std::memory_order_release);
  }
}

// The child has neither the consumer nor the rings. It starts with no run, and frees nothing of the
// parent's: other threads were using that at the moment of the fork.
void Runtime::forget_parent() noexcept {
  ++forks_;
  pool_.detach();
  abandon_ring();
  set_gates();
  unlock();
}

}  // namespace core
}  // namespace ringtap
