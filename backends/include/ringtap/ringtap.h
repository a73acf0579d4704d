// ringtap for C99, and for any language that can call C. docs/c.md is the guide.
//
// These rules hold for every call:
//
// - Any thread may make it, at any time. No exception leaves it, and it does not change errno.
// - It returns RINGTAP_OK or an error code. After an error, ringtap_last_error() has the reason.
// - A null pointer is RINGTAP_BAD_ARGUMENT, unless the call allows one.
// - A text ends with a zero byte, and should be UTF-8. It is read only during the call.
#ifndef RINGTAP_RINGTAP_H
#define RINGTAP_RINGTAP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C

// ---- Errors

/// What the calls return. The numbers never change, and later releases may add more.
enum {
  RINGTAP_OK = 0,
  RINGTAP_BAD_ARGUMENT = 1,     ///< or a bad RINGTAP_* variable
  RINGTAP_ALREADY_STARTED = 2,  ///< the process has a Monitor, from C, C++ or Python
  RINGTAP_NOT_STARTED = 3,      ///< no Monitor from ringtap_start() is running
  RINGTAP_IN_CALLBACK = 4,      ///< a callback may not make this call
  RINGTAP_TIMED_OUT = 5,        ///< ten seconds have passed; the work goes on
  RINGTAP_WRITE_FAILED = 6,     ///< all was analysed, but the recording or an exporter is failing
  RINGTAP_SYSTEM_ERROR = 7      ///< memory, a thread, a file or a library was not to be had
};

/// Why the calling thread's latest failed call failed, or "" if none has. Never null. The text lasts until
/// the thread's next failure, or its end.
const char* ringtap_last_error(void);

// ---- The Monitor

/// Starts a Monitor, with the options of the RINGTAP_* variables. A process has one at a time, so this
/// returns RINGTAP_ALREADY_STARTED if it has one, and emits then go to that one. In the child of a fork(),
/// it replaces the Monitor that the child has inherited.
int ringtap_start(void);

/// Waits until all that was emitted so far is analysed and written, and the callbacks have had its
/// anomalies. Returns RINGTAP_TIMED_OUT or RINGTAP_WRITE_FAILED if that fails.
int ringtap_flush(void);

/// Flushes, and ends the Monitor, even if the flush fails. It then waits for the callbacks, however long
/// they take, so their contexts can be freed once it returns. Of several calls, all but the first return
/// RINGTAP_NOT_STARTED at once. Without this call, exit() writes all events, but calls no callback.
int ringtap_stop(void);

/// After a flush, if no thread is emitting, emitted = delivered + dropped.
typedef struct ringtap_counts {
  uint64_t emitted;
  uint64_t delivered;
  uint64_t dropped;
  uint64_t unrecorded;  ///< delivered, but missing from the recording
} ringtap_counts;

/// Gives the events of the latest Monitor from ringtap_start(), also once it has stopped. `size` is
/// `sizeof *counts`, so that the struct can grow. A member that this library does not know becomes 0.
int ringtap_get_counts(ringtap_counts* counts, size_t size);

// ---- Anomalies

/// A label of a series, or a tag of a request. It will never have more members.
typedef struct ringtap_pair {
  const char* key;
  const char* value;
} ringtap_pair;

enum { RINGTAP_SEVERITY_LOW, RINGTAP_SEVERITY_MEDIUM, RINGTAP_SEVERITY_HIGH, RINGTAP_SEVERITY_CRITICAL };

/// Something that stood out when an anomaly was raised. Later releases may add members at the end.
typedef struct ringtap_evidence {
  const char* kind;  ///< such as "tag", "reason", "series", "scope" or "request"
  const char* text;  ///< safe to print
  const char* name;  ///< the tag's key, the reason, the series' name or the request's id
} ringtap_evidence;

/// No text in it is null. Later releases may add members at the end.
typedef struct ringtap_anomaly {
  const char* message;  ///< what happened, and what to look at; safe to print
  const char* series;
  const char* kind;  ///< such as "spike", "shift", "nonfinite", "stall" or "limit"
  int32_t severity;  ///< one of RINGTAP_SEVERITY_*, which rise from 0
  int32_t has_step;
  int64_t step;
  int64_t time;  ///< in nanoseconds since 1970, or 0 if it has none
  double value;
  double expected_low;  ///< both ends are NaN for "nonfinite", and an open end is infinite
  double expected_high;
  double confidence;  ///< from 0 to 1
  const ringtap_pair* labels;
  size_t label_count;
  const ringtap_evidence* const* evidence;  ///< the most telling first
  size_t evidence_count;
} ringtap_anomaly;

/// Callbacks run one at a time, on a thread of ringtap's, and may be slow. The anomaly and all that it
/// points to last until the callback returns. It may make any call but ringtap_start(), ringtap_flush() and
/// ringtap_stop(), which do nothing there and return RINGTAP_IN_CALLBACK. It may exit(), but not longjmp().
typedef void (*ringtap_callback)(const ringtap_anomaly* anomaly, void* context);

/// Adds a callback for each anomaly from now until ringtap_stop(). `context` is passed on, and may be null.
int ringtap_on_anomaly(ringtap_callback callback, void* context);

/// The same for the end of each incident: it gets the anomaly again, with a message that says it is over.
int ringtap_on_recovery(ringtap_callback callback, void* context);

// ---- Emits
//
// They go to the process's Monitor, whichever language made it. With none, they only check their arguments.
// A thread's first emit, and the first use of a name or a set of tags, may lock and allocate. After that an
// emit does neither, and waits only under RINGTAP_OVERFLOW=block. An event that finds no room is no error:
// it is counted as dropped. A `name` has 1 to 1,024 bytes.

/// Adds a number to the series `name`. A NaN or an infinity is no error, but an anomaly.
int ringtap_value(const char* name, double value);

/// Says that something happened `amount` more times. The series are `name.count` and `name.rate`.
int ringtap_count(const char* name, double amount);

/// Emits `training.step`. A step that goes back is a rollback.
int ringtap_training_step(int64_t step, double loss);

/// Room for a scope or a request, which the caller provides, and need not initialise or free. The sizes never
/// change. One thread uses it at a time. It may be moved, and may end on another thread. Calls on one that
/// has ended, has failed to begin, or is all zeros do nothing, and return RINGTAP_OK.
typedef struct ringtap_scope {
  uint64_t opaque[8];
} ringtap_scope;
typedef struct ringtap_request {
  uint64_t opaque[64];
} ringtap_request;

/// Starts timing, for the series `name.duration`. A stall names the scopes that each thread is in.
int ringtap_scope_begin(ringtap_scope* scope, const char* name);

/// Ends the scope, and emits its duration. Scopes may end in any order.
int ringtap_scope_end(ringtap_scope* scope);

/// Emits `inference.start`, and starts timing. `model` has up to 1,024 bytes, and gets series of its own.
/// `id` is only copied, so each request can have its own. Either may be "" for none. There can be up to eight
/// `tags`, whose keys are distinct and not empty. With a `tag_count` of 0, `tags` may be null.
int ringtap_request_begin(ringtap_request* request, const char* model, const char* id,
                          const ringtap_pair* tags, size_t tag_count);

/// Sets the length of the request's prompt, which is not negative.
int ringtap_request_set_input_tokens(ringtap_request* request, int64_t count);

/// Sets how long the request waited for its turn, which is finite and not negative.
int ringtap_request_set_queue_time(ringtap_request* request, double seconds);

/// Marks the time to the first token. Only the first call counts.
int ringtap_request_first_token(ringtap_request* request);

/// Says that `count` more tokens were just made, which is not negative. The first of them is also
/// ringtap_request_first_token().
int ringtap_request_add_tokens(ringtap_request* request, int64_t count);

/// Ends the request as a success, and emits `inference.stop`.
int ringtap_request_end(ringtap_request* request);

/// Ends the request as a failure, and emits `inference.exception`. Failures are grouped by `reason`.
int ringtap_request_fail(ringtap_request* request, const char* reason);

/// Ends the request as neither: its client has left, or it is a hedge that lost. Its tokens still count.
int ringtap_request_cancel(ringtap_request* request);

#pragma GCC visibility pop

// ---- With RINGTAP_DISABLE defined, every call does nothing and succeeds, and needs no library. Its
// arguments are still compiled and count as used, but are not evaluated, except that counts, and a scope or a
// request that begins, are set to zeros.
#ifdef RINGTAP_DISABLE

static inline int ringtap_detail_result(int status) { return status; }

static inline int ringtap_detail_clear(void* memory, size_t size) {
  if (memory) __builtin_memset(memory, 0, size);
  return RINGTAP_OK;
}

#define RINGTAP_DETAIL_SKIP(call) ringtap_detail_result(0 ? call : 0)

#define ringtap_last_error() ""
#define ringtap_start() RINGTAP_DETAIL_SKIP(ringtap_start())
#define ringtap_flush() RINGTAP_DETAIL_SKIP(ringtap_flush())
#define ringtap_stop() RINGTAP_DETAIL_SKIP(ringtap_stop())
#define ringtap_get_counts(...) ringtap_detail_clear(__VA_ARGS__)
#define ringtap_on_anomaly(...) RINGTAP_DETAIL_SKIP(ringtap_on_anomaly(__VA_ARGS__))
#define ringtap_on_recovery(...) RINGTAP_DETAIL_SKIP(ringtap_on_recovery(__VA_ARGS__))
#define ringtap_value(...) RINGTAP_DETAIL_SKIP(ringtap_value(__VA_ARGS__))
#define ringtap_count(...) RINGTAP_DETAIL_SKIP(ringtap_count(__VA_ARGS__))
#define ringtap_training_step(...) RINGTAP_DETAIL_SKIP(ringtap_training_step(__VA_ARGS__))
#define ringtap_scope_begin(scope, ...)                \
  (ringtap_detail_clear(scope, sizeof(ringtap_scope)), \
   RINGTAP_DETAIL_SKIP(ringtap_scope_begin(scope, __VA_ARGS__)))
#define ringtap_scope_end(...) RINGTAP_DETAIL_SKIP(ringtap_scope_end(__VA_ARGS__))
#define ringtap_request_begin(request, ...)                \
  (ringtap_detail_clear(request, sizeof(ringtap_request)), \
   RINGTAP_DETAIL_SKIP(ringtap_request_begin(request, __VA_ARGS__)))
#define ringtap_request_set_input_tokens(...) \
  RINGTAP_DETAIL_SKIP(ringtap_request_set_input_tokens(__VA_ARGS__))
#define ringtap_request_set_queue_time(...) RINGTAP_DETAIL_SKIP(ringtap_request_set_queue_time(__VA_ARGS__))
#define ringtap_request_first_token(...) RINGTAP_DETAIL_SKIP(ringtap_request_first_token(__VA_ARGS__))
#define ringtap_request_add_tokens(...) RINGTAP_DETAIL_SKIP(ringtap_request_add_tokens(__VA_ARGS__))
#define ringtap_request_end(...) RINGTAP_DETAIL_SKIP(ringtap_request_end(__VA_ARGS__))
#define ringtap_request_fail(...) RINGTAP_DETAIL_SKIP(ringtap_request_fail(__VA_ARGS__))
#define ringtap_request_cancel(...) RINGTAP_DETAIL_SKIP(ringtap_request_cancel(__VA_ARGS__))

#endif

// NOLINTEND(modernize-*, readability-identifier-naming)
#ifdef __cplusplus
}
#endif

#endif
