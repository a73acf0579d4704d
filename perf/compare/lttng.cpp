// LTTng-UST as a subject: a tracepoint of four numbers, in the session that lttng_session.sh runs it in.
#include <cstdio>

#include <lttng/ust-thread.h>

#include "harness.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): with it, the tracepoint's RCU lock is inlined
#define _LGPL_SOURCE
// NOLINTEND(bugprone-reserved-identifier)
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.hpp"

namespace {

using namespace ringtap;

struct Lttng {
  explicit Lttng(const perf::Setup& /*setup*/) {
    if (!lttng_ust_tracepoint_enabled(bench, step)) throw std::runtime_error{"no session records its events"};
  }

  static void prepare_thread() { lttng_ust_init_thread(); }
  static void emit(std::int64_t step, double x) { lttng_ust_tracepoint(bench, step, step, 1, x, x); }

  // Only `lttng stop` waits for the consumer, and it polls too slowly to be timed. The channel blocks, so the
  // consumer is at most 1 MiB behind.
  static void finish() {}

  // The events in the trace that the consumer has written, which LTTng's own reader counts.
  static std::uint64_t handled() {
    // NOLINTNEXTLINE(bugprone-command-processor)
    std::FILE* counts = popen(
        "lttng --no-sessiond --quiet stop && "
        "babeltrace2 \"$LTTNG_HOME/trace\" --component=sink.utils.counter --params=step=+0 | "
        "grep 'Event message'",
        "r");
    if (counts == nullptr) throw std::runtime_error{"the trace cannot be read"};
    std::array<char, 64> line{};
    const bool has_count = std::fgets(line.data(), line.size(), counts) != nullptr;
    if (pclose(counts) != 0 || !has_count) throw std::runtime_error{"the trace cannot be read"};
    return std::stoull(line.data());
  }
};

}  // namespace

int main(int argc, char** argv) { return perf::run<Lttng>(argc, argv); }
