// The Monitor that ringtap_start() makes, and the calls on it.
#include <pthread.h>

#include <algorithm>
#include <cstring>

#include <ringtap/monitor.hpp>

#include "c/callback.hpp"
#include "c/errors.hpp"
#include "producer/runtime.hpp"

namespace ringtap::c {
namespace {

struct Started {
  std::shared_ptr<Monitor> monitor;  // shared with the calls in progress, which a stop does not wait for
  std::vector<Subscription> callbacks;
};

struct State {
  Started running;
  std::optional<Counts> when_stopped;

  // Never destroyed: exit() ends a run in its own way.
  static State& instance() {
    static auto* const state = new State;
    return *state;
  }
};

// Calls `use` under the runtime's lock, which is safe across a fork(). The consumer takes that lock too, so
// `use` must not wait for it, nor end a Monitor or a subscription.
template <class Use>
auto with_state(Use use) {
  return core::Runtime::instance().locked([&] { return use(State::instance()); });
}

std::shared_ptr<Monitor> running_monitor() {
  return with_state([](const State& state) { return state.running.monitor; });
}

// As guarded(), for a call that waits. pthread_cancel() would unwind it from there, which is an exception.
template <class Call>
int guarded_wait(Call call) noexcept {
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const int code = guarded(call);
  pthread_setcancelstate(cancel_state, nullptr);
  return code;
}

int not_started() noexcept {
  return fail(RINGTAP_NOT_STARTED, "ringtap: no Monitor from ringtap_start() is running");
}

int in_callback() noexcept {
  return fail(RINGTAP_IN_CALLBACK,
              "ringtap: a callback cannot start, flush or stop the Monitor; leave that to another thread");
}

int code_of(Status flushed) noexcept {
  switch (flushed) {
    case Status::ok: return RINGTAP_OK;
    case Status::in_handler: return in_callback();
    case Status::write_failed:
      return fail(RINGTAP_WRITE_FAILED,
                  "ringtap: the recording or an exporter is failing; a warning says why");
    default: return fail(RINGTAP_TIMED_OUT, "ringtap: a callback, the disk or an exporter took over 10 s");
  }
}

int start_monitor() try {
  Started started{std::make_shared<Monitor>(), {}};
  with_state([&](State& state) { std::swap(state.running, started); });
  return RINGTAP_OK;  // in a forked child, `started` is now the inherited one, and ends here
} catch (const std::invalid_argument&) {
  throw;  // a bad option, which is a logic_error too
} catch (const std::logic_error& error) {
  return fail(RINGTAP_ALREADY_STARTED, error);
}

int flush_monitor() {
  const std::shared_ptr<Monitor> monitor = running_monitor();
  return monitor ? code_of(monitor->flush()) : not_started();
}

int stop_monitor() {
  // Its subscriptions end as this returns, and wait for their callbacks.
  const Started stopping = with_state([](State& state) {
    if (state.running.monitor) state.when_stopped = state.running.monitor->counts();
    return std::exchange(state.running, {});
  });
  if (!stopping.monitor) return not_started();
  const Status status = stopping.monitor->stop();
  with_state([&](State& state) { state.when_stopped = stopping.monitor->counts(); });
  return code_of(status);
}

int copy_counts(ringtap_counts* to, std::size_t size) {
  const std::optional<Counts> counts = with_state([](const State& state) {
    return state.running.monitor ? state.running.monitor->counts() : state.when_stopped;
  });
  if (!counts) return not_started();
  const ringtap_counts known{counts->emitted, counts->delivered, counts->dropped, counts->unrecorded};
  std::memset(to, 0, size);
  std::memcpy(to, &known, std::min(size, sizeof known));
  return RINGTAP_OK;
}

int subscribe(decltype(&Monitor::on_anomaly) attach, Callback callback) {
  if (callback.function == nullptr) return refuse("ringtap: the callback is null");
  const std::shared_ptr<Monitor> monitor = running_monitor();
  if (!monitor) return not_started();
  Subscription subscription = ((*monitor).*attach)(callback);
  return with_state([&](State& state) -> int {
    if (state.running.monitor != monitor) return not_started();  // another thread has stopped it meanwhile
    state.running.callbacks.push_back(std::move(subscription));
    return RINGTAP_OK;
  });
}

}  // namespace
}  // namespace ringtap::c

using namespace ringtap;
using namespace ringtap::c;

int ringtap_start() { return is_callback_thread() ? in_callback() : guarded_wait(start_monitor); }

int ringtap_flush() { return is_callback_thread() ? in_callback() : guarded_wait(flush_monitor); }

int ringtap_stop() { return is_callback_thread() ? in_callback() : guarded_wait(stop_monitor); }

int ringtap_get_counts(ringtap_counts* counts, std::size_t size) {
  constexpr std::size_t first_size = 32;  // of the struct in the first release that had it
  if (counts == nullptr || size < first_size) return refuse("ringtap: the counts are null, or too small");
  return guarded([&] { return copy_counts(counts, size); });
}

int ringtap_on_anomaly(ringtap_callback callback, void* context) {
  return guarded_wait([&] { return subscribe(&Monitor::on_anomaly, {callback, context}); });
}

int ringtap_on_recovery(ringtap_callback callback, void* context) {
  return guarded_wait([&] { return subscribe(&Monitor::on_recovery, {callback, context}); });
}
