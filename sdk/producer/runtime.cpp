#include "producer/runtime.hpp"

#include <pthread.h>

#include <stdexcept>

#include "core/diagnostics.hpp"
#include "core/text.hpp"
#include "core/thread.hpp"
#include "producer/thread_state.hpp"

namespace ringtap {

detail::Switches detail::switches;

namespace core {

using detail::Gate;

namespace {

__thread unsigned lock_depth __attribute__((tls_model("initial-exec")));  // counts a wait for it too

// So the fork handlers are there before any thread can be halfway through making the runtime.
__attribute__((constructor)) void make_runtime_at_load() { Runtime::instance(); }

}  // namespace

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
  prepare_warnings();
  const auto in_parent = [] {
    instance().children_.fetch_add(1, std::memory_order_relaxed);
    instance().unlock();
  };
  pthread_atfork([] { instance().lock(); }, in_parent, [] { instance().forget_parent(); });
}

// The holder may write to shared memory, and pthread_cancel() must not unwind it from that call.
void Runtime::lock() noexcept {
  if (lock_depth != 0) {
    ++lock_depth;
    return;
  }
  const std::uint32_t tag = detail::producer.tag;
  detail::set_busy(true);
  lock_depth = 1;
  mutex_.lock();
  holders_tag_ = tag;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holders_cancel_state_);
}

void Runtime::unlock() noexcept {
  if (lock_depth != 1) {
    --lock_depth;
    return;
  }
  const std::uint32_t tag = holders_tag_;
  pthread_setcancelstate(holders_cancel_state_, nullptr);
  mutex_.unlock();
  lock_depth = 0;
  detail::set_tag(tag);
}

bool Runtime::is_locked_by_this_thread() noexcept { return lock_depth != 0; }

EventId Runtime::add_event(const Schema& schema) {
  const Lock lock{*this};
  const std::size_t known = catalogue_.event_count();
  const EventId event = add_name([&](Catalogue& catalogue) { return catalogue.add_event(schema); });
  set_gates(known);
  return event;
}

std::vector<std::string> Runtime::take_warnings() {
  const Lock lock{*this};
  return catalogue_.take_warnings();
}

void Runtime::require_no_run() {
  const Lock lock{*this};
  if (pool_)
    throw std::logic_error{"ringtap: a Monitor already exists; share it, or end it before making another"};
}

void Runtime::begin_run(boost::intrusive_ptr<RingPool> pool, const NameLimits& limits,
                        const std::vector<std::string>& disabled_categories, void (*resume)() noexcept) {
  const Lock lock{*this};
  require_no_run();
  disabled_ = {disabled_categories.begin(), disabled_categories.end()};
  catalogue_.set_limits(limits);
  pool_ = std::move(pool);
  pool_->memory().save_names(catalogue_);
  resume_ = resume;
  set_gates();
}

void Runtime::end_run() noexcept {
  const Lock lock{*this};
  const boost::intrusive_ptr<RingPool> pool = std::move(pool_);
  resume_ = nullptr;
  filter_ = nullptr;
  set_gates();
  if (!pool) return;
  pool->close();
  ++detail::switches.run;  // after that: see join_run()
  pool->memory().close();
}

boost::intrusive_ptr<RingPool> Runtime::pool() noexcept {
  const Lock lock{*this};
  if (!pool_ && resume_ != nullptr) {
    resume_();
    if (!pool_) end_run();
  }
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
  switches_.fetch_add(1, std::memory_order_relaxed);
  set_gates();
}

bool Runtime::is_enabled(std::string_view category) {
  const Lock lock{*this};
  return !disabled_.contains(category);
}

std::vector<std::string> Runtime::disabled_categories() {
  const Lock lock{*this};
  return {disabled_.begin(), disabled_.end()};
}

void Runtime::apply_filter(EmitFilter& filter) noexcept {
  const Lock lock{*this};
  if (!pool_) return;
  filter_ = &filter;
  set_gates();
}

Gate Runtime::gate_for(EventId event) const noexcept {
  if (resume_ == nullptr) return Gate::closed;
  if (event == detail::unregistered_event || event == detail::refused_event) return Gate::ask;
  const Schema& schema = catalogue_.event(event);
  if (disabled_.contains(schema.category())) return Gate::closed;
  return filter() != nullptr ? filter()->gate_for(event, schema) : Gate::open;
}

void Runtime::set_gates(std::size_t first) noexcept {
  for (std::size_t event = first; event != catalogue_.event_count(); ++event) {
    // Release: pairs with the acquire in gate_of(), and publishes the choice of clock.
    detail::switches.gates[event].store(gate_for(static_cast<EventId>(event)), std::memory_order_release);
  }
}

// The child has neither the consumer nor the rings, which are not mapped in it. It frees nothing of the
// parent's: other threads were using that at the moment of the fork.
void Runtime::forget_parent() noexcept {
  ++forks_;
  if (RingPool* parents = pool_.detach()) parents->memory().close();
  abandon_ring();
  forget_parents_threads();
  if (filter_.exchange(nullptr) != nullptr) set_gates();
  unlock();
}

}  // namespace core
}  // namespace ringtap
