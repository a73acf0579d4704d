// The tracepoint of lttng.cpp. LTTng's headers read this file several times, each with other macros.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_events.hpp"

#if !defined(RINGTAP_LTTNG_EVENTS) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define RINGTAP_LTTNG_EVENTS

#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(bench, step,
    LTTNG_UST_TP_ARGS(int64_t, step, int32_t, epoch, double, loss, double, grad_norm),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(int64_t, step, step)
        lttng_ust_field_integer(int32_t, epoch, epoch)
        lttng_ust_field_float(double, loss, loss)
        lttng_ust_field_float(double, grad_norm, grad_norm)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
