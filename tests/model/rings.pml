/* A Spin model of the rings: their protocol, their passing from thread to thread, whose each event is, and the
 * consumer's wake-up.
 *
 * Each statement is one access to shared memory, and the names are those of the code. Spin assumes sequential
 * consistency, so the memory orders rest on ThreadSanitizer and on their comments.
 *
 * The consumer's nap has no timer here. So a lost wake-up, which the real timer would hide, is a deadlock.
 *
 * Defining one of the BREAK_ names makes a mistake on purpose; test_model.py checks that each is found.
 */

#define THREADS 2
#ifndef RINGS
#define RINGS 1                /* with one, the threads inherit it; with two, they emit at once */
#endif
#define CAPACITY (2 / RINGS)   /* which keeps the search to seconds */
#define EVENTS (CAPACITY + 1)  /* of each thread */
#define WRITERS (RINGS == 1)   /* whose each event is matters where a ring is inherited */
#define CURSOR (CAPACITY > 1)  /* the event that opens a cursor fills a smaller ring */

#define EMPTY 0     /* a slot of a ring whose pages were given back */
#define EVENT(thread, number) (1 + (thread) * EVENTS + (number))
#define WRAPPED 128 /* added to an event that names its thread; a wrapper and its event are published as one */
#define SLOT(ring, position) slots[(ring) * CAPACITY + (position) % CAPACITY]

byte slots[RINGS * CAPACITY];
byte head[RINGS], tail[RINGS];
byte writer[RINGS], writer_since[RINGS];

/* RingPool */
chan free = [RINGS] of { byte };
chan cold = [RINGS] of { byte };
bool warm[RINGS];
byte reserved;
bool closed;

/* Switches::run */
bit run_number;

/* Doorbell. A short nap ends by its timer, and is left out. */
mtype = { awake, rung, long_nap };
mtype bell = awake;
bool in_futex;

/* Consumer */
bool requested, finished;

/* For the assertions alone. */
byte published[THREADS], delivered[THREADS];
bool close_has_returned;
byte ended;

inline ring_bell(before) {
  atomic { before = bell; bell = rung };
  if
  :: before == long_nap -> in_futex = false
  :: else
  fi;
  before = 0
}

inline nudge() {
  if
  :: atomic { bell == awake -> bell = rung }
  :: atomic { bell == long_nap -> bell = rung }; in_futex = false
  :: bell == rung
  fi
}

inline nap(before) {
#ifdef BREAK_NAP_OVERWRITES_THE_BELL
  before = bell; bell = long_nap;
#else
  atomic { before = bell; bell = long_nap };
#endif
  if
  :: before != rung -> in_futex = (bell == long_nap); !in_futex
  :: else
  fi;
  atomic { bell = awake; before = 0 }
}

/* Where the code finds no ring, it drops the event. The model waits, so as to reach more. */
inline acquire(ring) {
  if
  :: free ? ring
  :: cold ? ring;
#ifndef BREAK_A_COLD_RING_STAYS_COLD
     warm[ring] = true
#endif
  :: atomic { reserved < RINGS -> ring = reserved; reserved++ }; warm[ring] = true
  fi
}

/* Introduction::introduce() */
inline introduce(ring) {
  if
#ifndef BREAK_WRITER_SET_OVER_A_BACKLOG
  :: is_new && tail[ring] == head[ring] ->
#else
  :: is_new ->
#endif
    writer[ring] = thread; writer_since[ring] = head[ring]; is_new = false
  :: else
  fi
}

inline publish(ring, event) {
#ifdef BREAK_HEAD_BEFORE_RECORD
  atomic { head[ring]++; published[thread]++ };
  SLOT(ring, head[ring] - 1) = event
#else
  SLOT(ring, head[ring]) = event;
  atomic { head[ring]++; published[thread]++ }
#endif
}

/* Each full ring either drops or blocks, so both policies are covered. */
active [THREADS] proctype producer() {
  byte thread = _pid, ring, tried, seen_tail;
  byte limit;  /* the cursor, with own_run; its copy of the head is the ring's, which nobody else writes here */
  bit own_run;
  mtype before;
  bool is_late, is_new = WRITERS;

  acquire(ring);
#ifdef BREAK_THE_CURSOR_STARTS_OPEN
  limit = tail[ring] + CAPACITY;
#endif
  do
  :: tried == EVENTS -> break
  :: else ->
    atomic { tried++; is_late = close_has_returned };
    if
#if CURSOR
#ifdef BREAK_THE_CURSOR_SURVIVES_CLOSE
    :: head[ring] < limit ->
#else
    :: head[ring] < limit && own_run == run_number ->  /* write(), the hot path */
#endif
      assert(!is_late);
      publish(ring, EVENT(thread, published[thread]))
#endif
    :: else ->                                  /* write_beyond_limit() */
      limit = 0;
      do
      ::
#if CURSOR && !defined(BREAK_THE_RUN_IS_READ_LAST)
        own_run = run_number;                   /* join_run() */
#endif
        if :: closed -> break :: else fi;
#ifdef BREAK_THE_RUN_IS_READ_LAST
        own_run = run_number;
#endif
        assert(!is_late);
#if WRITERS
        introduce(ring);
#endif
        seen_tail = tail[ring];
        if :: nudge() :: skip fi;               /* a thread may opt out */
        if
        :: head[ring] - seen_tail < CAPACITY ->
#ifdef BREAK_LIMIT_ONE_TOO_HIGH
          seen_tail++;
#endif
          publish(ring, EVENT(thread, published[thread]) + (is_new -> WRAPPED : 0));
          atomic { limit = (CURSOR -> seen_tail + CAPACITY : 0); is_new = false; seen_tail = 0 };
          break
        :: atomic { head[ring] - seen_tail >= CAPACITY -> seen_tail = 0 }; break
        :: atomic { head[ring] - seen_tail >= CAPACITY -> seen_tail = 0 };
#ifndef BREAK_WAIT_WITHOUT_RINGING
          ring_bell(before);
#endif
          head[ring] - tail[ring] < CAPACITY || closed
        fi
      od
    fi
  od;
  atomic { free ! ring; ended++; limit = 0; own_run = 0; is_late = false }
}

inline drain() {
  for (ring : 0 .. RINGS - 1) {
    if
    :: warm[ring] ->
      atomic { end = head[ring]; position = tail[ring] };
#if WRITERS
      if
      :: position < end && writer_since[ring] == position -> cursors_writer[ring] = writer[ring]
      :: else
      fi;
#endif
#ifdef BREAK_TAIL_BEFORE_READING
      tail[ring] = end;
#endif
      do
      :: position < end ->
        d_step {
          event = SLOT(ring, position);
          assert(event != EMPTY);
#if WRITERS
          if
          :: event > WRAPPED -> event = event - WRAPPED; cursors_writer[ring] = (event - 1) / EVENTS
          :: else
          fi;
          assert(cursors_writer[ring] == (event - 1) / EVENTS);
#endif
          assert(event == EVENT((event - 1) / EVENTS, delivered[(event - 1) / EVENTS]));  /* in order, once */
          delivered[(event - 1) / EVENTS]++;
          position++;
          event = 0
        }
      :: else -> break
      od;
      atomic { tail[ring] = end; end = 0; position = 0 }
    :: else
    fi
  }
}

inline trim() {
  free ? ring;
  if
#ifndef BREAK_TRIM_BEFORE_DRAINED
  :: head[ring] != tail[ring] -> free ! ring
  :: else ->
#else
  ::
#endif
    warm[ring] = false;
    atomic { SLOT(ring, 0) = EMPTY; SLOT(ring, CAPACITY - 1) = EMPTY };
    cold ! ring
  fi
}

active proctype consumer() {
  byte ring, position, end, event, cursors_writer[RINGS];
  mtype before;
  bool has_request, is_last;

  do
  ::
#ifdef BREAK_DRAIN_BEFORE_REQUESTS
    drain();
    has_request = requested; is_last = finished;
#else
    has_request = requested; is_last = finished;
    drain();
#endif
    if :: trim() :: skip fi;
    if :: has_request -> requested = false :: else fi;
    if :: is_last -> break :: else fi;
    nap(before)
  od
}

/* A flush at any moment, and then the Monitor's end: with the producers quiet, or in their midst. */
active proctype monitor() {
  byte due[THREADS];
  mtype before;
  bool were_quiet;

  atomic { due[0] = published[0]; due[1] = published[1] };
#ifdef BREAK_RING_BEFORE_REQUEST
  ring_bell(before); requested = true;
#else
  requested = true; ring_bell(before);
#endif
  atomic {
    !requested;
    assert(delivered[0] >= due[0] && delivered[1] >= due[1]);
    due[0] = 0; due[1] = 0
  };

  if :: true -> ended == THREADS; were_quiet = true :: true fi;
  closed = true;
  run_number = 1;
  close_has_returned = true;
  finished = true;
  ring_bell(before);

  timeout;  /* until nothing else can move */
  assert(!were_quiet || (delivered[0] == published[0] && delivered[1] == published[1]))
}
