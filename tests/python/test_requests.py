"""Who a request was for, its tokens as they are made, counts, and what an incident tells."""

import pickle
import threading
import types
from pathlib import Path

import pytest

import ringtap


def test_a_requests_start_has_its_id_and_tags_live_and_in_the_recording():
    tags = {"tenant": "007", "worker": "größe=1, b"}
    live = []
    with ringtap.Monitor(directory="run") as monitor:
        monitor.attach("inference", live.append)
        for given in (
            tags | {"plan": None},
            types.MappingProxyType(tags),
            pickle.loads(pickle.dumps(ringtap.Tags(tags))),
        ):
            ringtap.inference.span("small", request_id="1e3", tags=given).start().stop()
        ringtap.inference.start(tags={})
        ringtap.inference.start(tags={"file": "\udcff"})
    for events in (live, list(ringtap.read("run", "inference"))):
        assert [each.tags for each in events] == [tags, {}] * 3 + [{}, {"file": "\\udcff"}]
        assert events[0].fields.items() >= {"request_id": "1e3", "tags": tags}.items()
    columns = ringtap.read("run", "inference.start").to_numpy()
    assert columns["tag.tenant"].tolist() == ["007"] * 3 + [None] * 2 and "tags" not in columns


@pytest.mark.parametrize(
    ("tags", "error", "message"),
    [
        ("tenant=a", TypeError, "tags must be a dict of str, or a ringtap.Tags, not str"),
        (3, TypeError, "tags must be a dict"),
        ({"worker": 3}, TypeError, "the value of the tag 'worker' must be a str, not int"),
        ({3: "a"}, TypeError, "the key of the tag 3 must be a str, not int"),
        ({"": "a"}, ValueError, "needs a key"),
        ({str(number): "a" for number in range(20)}, ValueError, "eight|8"),
    ],
)
def test_bad_tags_say_why(tags, error, message):
    for call in (ringtap.inference.span, ringtap.inference.start):
        with pytest.raises(error, match=message):
            call(tags=tags)


def test_an_own_event_can_have_tags(seen):
    ringtap.declare_event("db.query", {"rows": "integer", "who": "tags"})(3, who={"tenant": "a"})
    assert (seen()[0].tags, seen()[0].fields) == ({"tenant": "a"}, {"rows": 3, "who": {"tenant": "a"}})
    with pytest.raises(ValueError, match="one field of tags"):
        ringtap.declare_event("db.join", {"left": "tags", "right": "tags"})


@pytest.mark.parametrize(("own", "end", "total"), [(None, "stop", 5), (None, "cancel", 5), (7, "stop", 7)])
def test_added_tokens_are_events_and_their_sum_is_the_stops(seen, own, end, total):
    request = ringtap.inference.span("small", tokens=own).start()
    for count in (0, 2, -1, 3):
        request.add_tokens(count)
    getattr(request, end)()
    request.add_tokens(1)
    start, first, *added, stop = seen()
    assert (first.name, stop.fields["tokens"]) == ("inference.first_token", total)
    assert [each.fields for each in added] == [start.fields | {"count": count} for count in (2, 3)]


def test_counts_are_a_series_of_amounts(monitor):
    ringtap.count("cache_miss")
    ringtap.count("cache_miss", 4)
    ringtap.count("cache_miss", None)
    ringtap.Series("bytes", {"disk": "a"}).count(0.5)
    snapshot = monitor.snapshot()
    misses = snapshot.find("cache_miss.count")
    assert (misses.count, misses.mean, snapshot.find("bytes.count", disk="a").mean) == (2, 2.5, 0.5)
    with pytest.raises(TypeError, match="must be a number, not str"):
        ringtap.count("cache_miss", "4")


def test_a_hedgers_budget_can_be_in_cost(monitor):
    hedger = ringtap.Hedger(monitor, "replicas", budget=0.1)
    for _ in range(10):
        hedger.begin(cost=100)
    assert [hedger.try_hedge(cost=cost) for cost in (101, 60, 60, 40)] == [False, True, False, True]


def test_an_event_knows_its_thread_live_and_in_the_recording():
    live, expected = [], []

    def emit(name):
        if name:
            Path("/proc/thread-self/comm").write_text(name)
        expected.append((threading.get_native_id(), Path("/proc/thread-self/comm").read_text().strip()))
        ringtap.value("depth", 1)

    with ringtap.Monitor(directory="run") as monitor:
        monitor.attach("user", live.append)
        emit(None)
        (thread := threading.Thread(target=emit, args=["loader"])).start()
        thread.join()
    for events in (live, ringtap.read("run", "user")):
        assert [(each.thread.id, each.thread.name) for each in events] == expected


def test_a_burst_of_failures_has_its_reason_its_beginning_and_its_end(burst_of_failures):
    start = burst_of_failures
    report = ringtap.analyze("events.jsonl")
    (anomaly,), (reason,) = report.anomalies, report.inference[0].failure_reasons
    assert start + 390 < anomaly.began <= anomaly.time < start + 460 <= anomaly.ended + 1
    assert anomaly.evidence[0].kind == "reason" and "no room for" in str(anomaly.evidence[0])
    assert reason == {"reason": "no room for # tokens", "count": 150}

    assert ringtap.analyze("events.jsonl", until=start + 300).anomalies == []
    middle = ringtap.analyze("events.jsonl", since=start + 429.95, until=start + 500)
    assert (len(middle.anomalies), middle.inference[0].failures) == (1, 75)
    assert ringtap.analyze("events.jsonl", last=10.05).inference[0].requests in (50, 51)
    with pytest.raises(ValueError, match="last is a number of seconds"):
        ringtap.analyze("events.jsonl", last=-1)


def test_the_end_of_an_incident_reaches_its_own_callbacks_after_the_anomaly():
    told, has_ended = [], threading.Event()
    with ringtap.Monitor(limits=["burst:rate>0 over 1s"]) as monitor:
        monitor.on_anomaly(lambda anomaly: told.append(("anomaly", anomaly)))
        monitor.on_recovery(lambda anomaly: told.append(("recovery", anomaly)))
        monitor.on_recovery(lambda _: has_ended.set())
        ringtap.value("burst", 1)
        assert has_ended.wait(60)
    assert [(how, each.series, each.ended is None) for how, each in told] == [
        ("anomaly", "burst", True),
        ("recovery", "burst", False),
    ]
