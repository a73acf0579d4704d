// A C99 program, whose argument names a scene. It checks the codes, and test_c.py what it has recorded.
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ringtap/ringtap.h>

#define CHECK(condition) check(condition, __LINE__)
#define SUCCEEDS(call) CHECK((call) == RINGTAP_OK)
#define REFUSES(call, reason) CHECK((call) == RINGTAP_BAD_ARGUMENT && strstr(ringtap_last_error(), reason))

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d failed; the last error is \"%s\"\n", line, ringtap_last_error());
  _Exit(1);
}

static uint64_t emitted(void) {
  ringtap_counts counts;
  SUCCEEDS(ringtap_get_counts(&counts, sizeof counts));
  return counts.emitted;
}

static void count_call(const ringtap_anomaly* anomaly, void* calls) {
  (void)anomaly;
  ++*(int*)calls;
}

static void emit_each_kind(void) {
  const ringtap_pair tags[] = {{"worker", "3"}, {"tenant", "acme"}};
  ringtap_scope scope;
  ringtap_request request;
  ringtap_request moved;
  SUCCEEDS(ringtap_scope_begin(&scope, "load"));
  SUCCEEDS(ringtap_training_step(7, 2.5));
  SUCCEEDS(ringtap_value("depth", 4));
  SUCCEEDS(ringtap_count("miss", 3));
  SUCCEEDS(ringtap_scope_end(&scope));
  SUCCEEDS(ringtap_scope_end(&scope));

  SUCCEEDS(ringtap_request_begin(&request, "llama", "req-1", tags, 2));
  SUCCEEDS(ringtap_request_set_input_tokens(&request, 200));
  SUCCEEDS(ringtap_request_set_queue_time(&request, 0.25));
  SUCCEEDS(ringtap_request_add_tokens(&request, 2));
  moved = request;
  memset(&request, 0xff, sizeof request);
  SUCCEEDS(ringtap_request_add_tokens(&moved, 3));
  SUCCEEDS(ringtap_request_end(&moved));

  SUCCEEDS(ringtap_request_begin(&request, "llama", "req-2", NULL, 0));
  SUCCEEDS(ringtap_request_first_token(&request));
  SUCCEEDS(ringtap_request_fail(&request, "out of memory"));
  SUCCEEDS(ringtap_request_end(&request));

  SUCCEEDS(ringtap_request_begin(&request, "", "", NULL, 0));
  SUCCEEDS(ringtap_request_cancel(&request));
}

static void events(void) {
  emit_each_kind();
  SUCCEEDS(ringtap_start());
  emit_each_kind();
  SUCCEEDS(ringtap_stop());
  emit_each_kind();
  printf("%d emitted\n", (int)emitted());
}

static void lifetime(void) {
  int calls = 0;
  ringtap_scope scope;
  ringtap_counts grown[2];
  CHECK(ringtap_flush() == RINGTAP_NOT_STARTED && ringtap_stop() == RINGTAP_NOT_STARTED);
  CHECK(ringtap_on_anomaly(count_call, &calls) == RINGTAP_NOT_STARTED);
  CHECK(ringtap_get_counts(grown, sizeof grown) == RINGTAP_NOT_STARTED);

  errno = EDOM;
  SUCCEEDS(ringtap_start());
  CHECK(ringtap_start() == RINGTAP_ALREADY_STARTED && strstr(ringtap_last_error(), "already exists"));
  SUCCEEDS(ringtap_on_anomaly(count_call, &calls));
  SUCCEEDS(ringtap_on_anomaly(count_call, &calls));
  SUCCEEDS(ringtap_scope_begin(&scope, "outlives its Monitor"));
  SUCCEEDS(ringtap_training_step(1, NAN));
  SUCCEEDS(ringtap_flush());
  CHECK(calls == 2);
  SUCCEEDS(ringtap_stop());
  CHECK(errno == EDOM && ringtap_stop() == RINGTAP_NOT_STARTED);
  SUCCEEDS(ringtap_scope_end(&scope));

  memset(grown, 0xff, sizeof grown);
  SUCCEEDS(ringtap_get_counts(grown, sizeof grown));
  CHECK(grown[0].emitted == 1 && grown[0].delivered == 1 && grown[0].dropped == 0 && grown[1].emitted == 0);

  SUCCEEDS(ringtap_start());
  CHECK(emitted() == 0);
  SUCCEEDS(ringtap_training_step(1, NAN));
  SUCCEEDS(ringtap_stop());
  CHECK(calls == 2);
}

static void make_each_mistake(void) {
  const ringtap_pair tags[9] = {{"a", "1"}, {"a", "2"}, {"", "3"}, {"b", NULL}, {NULL, "5"}};
  char too_long[1026] = "";
  ringtap_scope scope;
  ringtap_request request;
  ringtap_counts counts;
  memset(too_long, 'x', sizeof too_long - 1);
  REFUSES(ringtap_get_counts(NULL, sizeof counts), "null");
  REFUSES(ringtap_get_counts(&counts, sizeof counts.emitted), "too small");
  REFUSES(ringtap_on_anomaly(NULL, NULL), "callback");
  REFUSES(ringtap_on_recovery(NULL, NULL), "callback");
  REFUSES(ringtap_value(NULL, 1), "null");
  REFUSES(ringtap_value("", 1), "1,024");
  REFUSES(ringtap_count(NULL, 1), "null");
  REFUSES(ringtap_count(too_long, 1), "1,024");

  memset(&scope, 0xab, sizeof scope);
  REFUSES(ringtap_scope_end(&scope), "never begun");
  REFUSES(ringtap_scope_end(NULL), "null");
  REFUSES(ringtap_scope_begin(&scope, ""), "1,024");
  REFUSES(ringtap_scope_begin(NULL, "load"), "null");
  SUCCEEDS(ringtap_scope_end(&scope));

  memset(&request, 0xab, sizeof request);
  REFUSES(ringtap_request_add_tokens(&request, 1), "never begun");
  REFUSES(ringtap_request_begin(NULL, "", "", NULL, 0), "request is null");
  REFUSES(ringtap_request_begin(&request, NULL, "", NULL, 0), "model");
  REFUSES(ringtap_request_begin(&request, too_long, "", NULL, 0), "1,024");
  REFUSES(ringtap_request_begin(&request, "", NULL, NULL, 0), "id");
  REFUSES(ringtap_request_begin(&request, "", "", NULL, 1), "tags are null");
  REFUSES(ringtap_request_begin(&request, "", "", tags, 9), "8 tags");
  REFUSES(ringtap_request_begin(&request, "", "", tags, 2), "twice");
  REFUSES(ringtap_request_begin(&request, "", "", tags + 2, 1), "key");
  REFUSES(ringtap_request_begin(&request, "", "", tags + 3, 1), "null");
  REFUSES(ringtap_request_begin(&request, "", "", tags + 4, 1), "null");
  REFUSES(ringtap_request_add_tokens(&request, -1), "negative");
  REFUSES(ringtap_request_set_queue_time(&request, NAN), "finite");
  REFUSES(ringtap_request_set_input_tokens(&request, -1), "input tokens");
  REFUSES(ringtap_request_set_queue_time(&request, -1), "queue time");
  REFUSES(ringtap_request_fail(&request, NULL), "reason");
  REFUSES(ringtap_request_first_token(NULL), "request is null");
  REFUSES(ringtap_request_cancel(NULL), "request is null");
  REFUSES(ringtap_request_end(NULL), "request is null");
  SUCCEEDS(ringtap_request_end(&request));
  SUCCEEDS(ringtap_value(too_long + 1, 1));
}

static void mistakes(void) {
  make_each_mistake();
  SUCCEEDS(ringtap_start());
  make_each_mistake();
  SUCCEEDS(ringtap_stop());
  CHECK(emitted() == 1);
}

static void call_back_in(const ringtap_anomaly* anomaly, void* calls) {
  CHECK(ringtap_start() == RINGTAP_IN_CALLBACK && ringtap_flush() == RINGTAP_IN_CALLBACK);
  CHECK(ringtap_stop() == RINGTAP_IN_CALLBACK && emitted() == 1);
  SUCCEEDS(ringtap_on_anomaly(count_call, calls));
  SUCCEEDS(ringtap_value("from_the_callback", (double)anomaly->step));
}

static void callback(void) {
  int calls = 0;
  SUCCEEDS(ringtap_start());
  SUCCEEDS(ringtap_on_anomaly(call_back_in, &calls));
  SUCCEEDS(ringtap_training_step(9, NAN));
  SUCCEEDS(ringtap_flush());
  SUCCEEDS(ringtap_stop());
}

static void forks(void) {
  int calls = 0;
  SUCCEEDS(ringtap_start());
  SUCCEEDS(ringtap_on_anomaly(count_call, &calls));
  SUCCEEDS(ringtap_value("process", 0));
  for (int child = 1; child <= 2; ++child) {
    int status = -1;
    if (fork() == 0) {
      if (child == 2) SUCCEEDS(ringtap_start());
      SUCCEEDS(ringtap_value("process", child));
      SUCCEEDS(ringtap_training_step(1, NAN));
      SUCCEEDS(ringtap_stop());
      CHECK(calls == 0 && emitted() == 2);
      _Exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
  }
  SUCCEEDS(ringtap_stop());
  CHECK(emitted() == 1);
}

static void emit_at_exit(void) { SUCCEEDS(ringtap_value("at_exit", 2)); }

static void no_stop(void) {
  SUCCEEDS(ringtap_start());
  CHECK(atexit(emit_at_exit) == 0);
  SUCCEEDS(ringtap_value("in_main", 1));
}

static void failing_disk(void) {
  SUCCEEDS(ringtap_start());
  SUCCEEDS(ringtap_value("depth", 1));
  CHECK(ringtap_flush() == RINGTAP_WRITE_FAILED && ringtap_stop() == RINGTAP_WRITE_FAILED);
  CHECK(ringtap_stop() == RINGTAP_NOT_STARTED);
}

static void failing_start(void) {
  const int code = ringtap_start();
  CHECK(ringtap_stop() == RINGTAP_NOT_STARTED && code == RINGTAP_SYSTEM_ERROR);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*play)(void);
  } scenes[] = {{"events", events},
                {"lifetime", lifetime},
                {"mistakes", mistakes},
                {"callback", callback},
                {"forks", forks},
                {"no_stop", no_stop},
                {"failing_disk", failing_disk},
                {"failing_start", failing_start}};
  for (size_t i = 0; argc == 2 && i != sizeof scenes / sizeof *scenes; ++i) {
    if (strcmp(argv[1], scenes[i].name) != 0) continue;
    scenes[i].play();
    return 0;
  }
  return 2;
}
