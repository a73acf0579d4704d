import asyncio
import gc
import sys
import threading
import time
import weakref

import pytest

import ringtap

NAP = 0.02


def durations(events):
    return [event.fields["duration"] for event in events if "duration" in event.fields]


def test_a_request_has_its_start_its_first_token_and_its_stop(monitor, seen):
    began = time.perf_counter()
    with ringtap.inference.span("small", input_tokens=3) as request:
        time.sleep(NAP)
        request.first_token()
        request.first_token()
        request.tokens = 5
    elapsed = time.perf_counter() - began
    start, first, stop = seen()
    assert start.fields["span"] == first.fields["span"] == stop.fields["span"]
    assert 0.99 * NAP < first.fields["elapsed"] <= stop.fields["duration"] < 1.01 * elapsed
    assert stop.fields["time_to_first_token"] == pytest.approx(first.fields["elapsed"], rel=0.01)
    (summary,) = monitor.snapshot().inference
    assert (summary.model, summary.requests, summary.tokens, summary.input_tokens) == ("small", 1, 5, 3)


@pytest.mark.parametrize(
    ("span", "name", "field", "value"),
    [
        (ringtap.inference.span, "inference.exception", "reason", "KeyError: 'x'"),
        (ringtap.harness.span, "harness.stage_error", "error", "KeyError: 'x'"),
        (ringtap.custom_loss.span, "custom_loss.exception", "reason", "KeyError: 'x'"),
        (ringtap.regularizer.span, "regularizer.compute.exception", "reason", "KeyError: 'x'"),
        (ringtap.tinkex.optim_step_span, "tinkex.optim_step_stop", "failed", True),
    ],
)
def test_an_exception_passes_through_and_is_the_failure(seen, span, name, field, value):
    with pytest.raises(KeyError), span():
        raise KeyError("x")
    _, failure = seen()
    assert (failure.name, failure.fields[field]) == (name, value)


def test_a_span_ends_once_on_any_thread_in_the_experiment_that_it_began_in(seen):
    with ringtap.experiment("first"):
        span = ringtap.regularizer.span("l2", weight=0.5).start()
    span.value = 3
    thread = threading.Thread(target=span.stop)
    thread.start()
    thread.join()
    span.fail(KeyError("too late"))
    _, stop = seen()
    assert (stop.experiment, stop.fields["contribution"]) == ("first", 1.5)
    with pytest.raises(RuntimeError, match="once"):
        span.start()


def test_tasks_that_interleave_keep_their_own_times_and_experiments(seen):
    shared = ringtap.scope("shared")

    @ringtap.inference.span("small")
    @ringtap.scope("decorated")
    async def serve(naps):
        with shared:
            await asyncio.sleep(naps * NAP)

    async def client(name, wait, naps):
        await asyncio.sleep(wait * NAP)
        with ringtap.experiment(name):
            began = time.perf_counter()
            await serve(naps)
            return name, (naps * NAP, time.perf_counter() - began)

    async def main():
        return dict(await asyncio.gather(client("a", 0, 4), client("b", 1, 8), client("c", 2, 5)))

    for name, (least, most) in asyncio.run(main()).items():
        own = durations(event for event in seen() if event.experiment == name)
        assert len(own) == 3 and all(0.9 * least < each < 1.01 * most for each in own)


def test_an_experiment_decorates_a_coroutine_and_nests(seen):
    @ringtap.experiment("outer")
    async def work():
        with ringtap.experiment("inner"):
            ringtap.value("depth", 1)
        ringtap.value("depth", 2)

    asyncio.run(work())
    ringtap.value("depth", 3)
    assert [event.experiment for event in seen()] == ["inner", "outer", ""]


def test_a_cancelled_task_and_a_closed_stream_cancel_their_requests(monitor):
    @ringtap.inference.span("small")
    async def hang():
        await asyncio.Event().wait()

    @ringtap.inference.span("small")
    async def stream():
        assert (yield 1) == "sent"
        yield 2

    async def main():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(hang(), NAP)
        tokens = stream()
        assert [await anext(tokens), await tokens.asend("sent")] == [1, 2]
        await tokens.aclose()

    asyncio.run(main())
    (summary,) = monitor.snapshot().inference
    assert (summary.cancellations, summary.failures, summary.in_flight) == (2, 0, 0)


def test_a_generator_is_timed_until_it_has_finished(seen):
    @ringtap.scope("load")
    def batches():
        """Its own."""
        yield 1
        time.sleep(NAP)

    assert (list(batches()), batches.__doc__) == ([1], "Its own.")
    (duration,) = durations(seen())
    assert duration > 0.99 * NAP


def test_a_span_of_own_events(seen):
    start = ringtap.declare_event("db.begin", {"table": "label", "span": "integer"})
    stop = ringtap.declare_event("db.end", {"table": "label", "duration": "duration", "span": "integer"})
    with ringtap.declare_span(start, stop)("users"):
        pass
    assert [(event.name, event.fields["table"]) for event in seen()] == [
        ("db.begin", "users"),
        ("db.end", "users"),
    ]
    with pytest.raises(ValueError, match="db.begin needs the field duration"):
        ringtap.declare_span(start, start)


def test_a_failure_of_own_events_has_the_fields_that_it_shares_and_the_reason(seen):
    last = {"duration": "duration", "span": "integer"}
    span = ringtap.declare_span(
        ringtap.declare_event("job.begin", {"queue": "label", "span": "integer", "owner": "text"}),
        ringtap.declare_event("job.end", {"rows": "integer", "stop": "flag"} | last),
        ringtap.declare_event("job.lost", {"why": "text", "owner": "text", "rows": "integer"} | last),
    )
    job = span("nightly", owner="größe \udcff", rows=3, stop=True).start()
    job.fail(reason=404)
    job.stop()
    start, failure = (each.fields for each in seen())
    assert failure.pop("duration") >= 0 and failure.pop("span") == start.pop("span")
    assert start == {"queue": "nightly", "owner": "größe \\udcff"}
    assert failure == {"why": "404", "owner": start["owner"], "rows": 3}


def test_the_stops_fields_are_attributes_and_a_time_of_the_users_own_wins(seen):
    built = "".join(["queue", "_time"])  # a keyword that is not interned
    with ringtap.inference.span("small", input_tokens=3, **{built: 0.5}) as request:
        assert (request.model, request.input_tokens, request.tokens) == ("small", 3, None)
        request.input_tokens = None
        request.duration, request.time_to_first_token = 2.0, 1.0
        request.add_tokens(count=4)
        with pytest.raises(TypeError, match="inference.stop: tokens must be an integer"):
            request.tokens = "many"
        with pytest.raises(AttributeError):
            request.tokns = 1
    start, *_, stop = seen()
    own = {"duration": 2.0, "time_to_first_token": 1.0, "queue_time": 0.5, "tokens": 4}
    assert (stop.fields, request.tokens) == (start.fields | own, 4)
    assert isinstance(request, ringtap.Request) and isinstance(request, ringtap.Span)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("span('small', 'req-1')", "by name"),
        ("span(tokns=1)", "inference.stop has no field 'tokns'"),
        ("span().add_tokens(1.5)", "integer"),
        ("span().add_tokens(n=1)", "count"),
        ("span().start().add_tokens(2**63)", "does not fit"),
        ("span().fail()", "reason"),
        ("span().__exit__()", "traceback"),
        ("span()()", "one function"),
        ("type(span())()", "cannot create"),
    ],
)
def test_a_wrong_call_of_a_span_says_why(monitor, call, message):
    with pytest.raises(TypeError, match=message):
        eval(call, {"span": ringtap.inference.span})


def test_a_span_whose_start_was_off_emits_nothing(monitor, seen):
    monitor.set_enabled("inference", False)
    with ringtap.inference.span("small") as request:
        monitor.set_enabled("inference", True)
        request.add_tokens(1)
    assert seen() == []


def test_a_span_lets_go_of_its_fields_also_in_a_cycle(monitor):
    class Count:
        def __index__(self):
            return 1

    count, text = Count(), "request " * 3
    before = sys.getrefcount(count), sys.getrefcount(text)
    for _ in range(100):
        ringtap.inference.span(request_id=text, tokens=count)(lambda: None)()
    assert (sys.getrefcount(count), sys.getrefcount(text)) == before
    count.request = ringtap.inference.span(tokens=count)
    reference = weakref.ref(count)
    del count
    gc.collect()
    assert reference() is None
