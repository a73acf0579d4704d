import gc
import json
import logging
import math
import threading
import time
import typing
import urllib.request

import pytest

import ringtap
from ringtap._options import Options


def train(steps=1000):
    for step in range(steps):
        ringtap.training.step(step=step, loss=9 if step == 700 else 2 + step % 8 / 64)


def test_leaving_the_block_delivers_every_callback_and_an_anomaly_is_its_json():
    found = []
    with ringtap.Monitor(directory="run") as monitor:
        monitor.on_anomaly(lambda anomaly: (time.sleep(0.2), found.append(anomaly)))
        gc.collect()
        train()
    (anomaly,) = found
    assert [json.loads(json.dumps(anomaly))] == ringtap.analyze("run").anomalies
    assert (anomaly.step, anomaly.kind, str(anomaly)) == (700, "spike", anomaly["message"])
    assert set(anomaly) == set(typing.get_type_hints(ringtap.Anomaly))
    assert monitor.counts() == (1000, 1000, 0, 0, 0)
    assert "spiked to 9 at step 700" in str(monitor.snapshot())


def test_a_callback_that_raises_is_reported_and_stays(monitor, caplog):
    calls = []
    monitor.attach("user", lambda event: (calls.append("bad"), exit(1)))
    monitor.attach("user", lambda event: calls.append("good"))
    for _ in range(3):
        ringtap.value("depth", 1)
    assert monitor.flush() == "ok"
    assert calls == ["bad", "good"] * 3
    assert caplog.text.count("SystemExit") == 1


def test_each_tenfold_failure_is_logged_and_is_an_event_by_the_next_flush(caplog, monkeypatch):
    # To caplog alone: pytest's report cannot carry a surrogate from one process to another.
    monkeypatch.setattr(logging.getLogger("ringtap"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("ringtap"), "propagate", False)
    failures = []
    with ringtap.Monitor(directory="run") as monitor:
        monitor.attach("ringtap.handler_failure", lambda event: failures.append(event.fields))
        monitor.attach("user", lambda event: 1 / 0, id="divider")
        for _ in range(100):
            ringtap.value("depth", 1)
        assert monitor.flush() == "ok"
        reason = "ZeroDivisionError: division by zero"
        assert failures == [{"handler": "divider", "event": "user.value", "reason": reason}] * 3
        alarm = monitor.on_anomaly(lambda anomaly: exit("\udcff"))
        ringtap.training.step(loss=math.nan)
    assert (failures[3]["handler"], failures[3]["event"]) == (alarm.id, "ringtap.anomaly")
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError] * 3 + [SystemExit]
    assert [event.fields for event in ringtap.read("run", "ringtap.handler_failure")] == failures


def test_a_handler_that_fails_on_failures_or_after_the_end_holds_nothing_up(caplog):
    resume, names = threading.Event(), []
    with ringtap.Monitor(log_level="error") as monitor:
        monitor.attach("*", lambda event: (resume.wait(), names.append(event.name), 1 / 0))
        ringtap.value("depth", 1)
        assert monitor.stop(0.2) == "timed_out"
        resume.set()
    assert monitor.flush() == "ok"
    assert (names, len(caplog.records)) == (["user.value", "ringtap.handler_failure"], 1)


def test_a_handler_gets_just_what_is_emitted_while_it_is_attached(monitor):
    values = []
    ringtap.value("depth", 1)
    with monitor.attach("user.value", lambda event: values.append(event.fields["value"]), id="mine"):
        ringtap.value("depth", 2)
        assert monitor.handlers("user") == {"mine": ["user.value"]}
        with pytest.raises(ValueError, match="this id"):
            monitor.attach("*", print, id="mine")
    assert values == [2]
    ringtap.value("depth", 3)
    monitor.flush()
    assert (values, monitor.detach("mine")) == ([2], False)


def test_a_callback_can_use_the_monitor_and_its_events_arrive():
    results = []
    with ringtap.Monitor() as monitor:

        def react(anomaly):
            ringtap.value("alarms", 1)
            results.extend([monitor.flush(), len(monitor.snapshot().anomalies)])
            subscription.detach()

        subscription = monitor.on_anomaly(react)
        ringtap.value("depth", math.nan)
    assert (results, monitor.snapshot().find("alarms").count) == (["in_handler", 1], 1)


def test_a_stuck_callback_holds_nothing_up_and_what_it_misses_is_counted(monitor, caplog):
    resume, calls, alarms = threading.Event(), [], []
    monitor.attach("user", lambda event: (resume.wait(), calls.append(None)))
    monitor.on_anomaly(alarms.append)
    for _ in range(300_000):
        ringtap.value("depth", 1)
    ringtap.training.step(loss=math.inf)
    assert monitor.snapshot().find("depth").count == 300_000
    assert monitor.flush(0.05) == "timed_out"
    resume.set()
    assert monitor.flush(60) == "ok"
    assert len(calls) + monitor.counts().unhandled == 300_000 > len(calls)
    assert len(alarms) == 1 and "cannot keep up" in caplog.text


@pytest.mark.parametrize("overflow", ["drop", "block"])
def test_threads_with_small_rings_lose_nothing_uncounted(overflow):
    with ringtap.Monitor(overflow=overflow, ring_bytes=4096) as monitor:
        threads = [threading.Thread(target=train, args=(5000,)) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    counts = monitor.counts()
    assert counts.emitted == counts.delivered + counts.dropped == 20_000
    assert overflow == "drop" or counts.dropped == 0


def test_options_come_over_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("RINGTAP_NAME", "other")
    monkeypatch.setenv("RINGTAP_LIMITS", "depth>5")
    options = {"limits": "width>5", "rules": ["depth=zscore:3"], "disabled_categories": ["training"]}
    with ringtap.Monitor(name="mine", directory=tmp_path / "run", prometheus_port=0, **options) as monitor:
        train()
        ringtap.value("depth", 6)
        ringtap.value("width", 6)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{monitor.prometheus_port()}/metrics") as reply:
            assert b'ringtap_depth{experiment="mine"} 6' in reply.read()
        with pytest.raises(RuntimeError, match="lives already"):
            ringtap.Monitor()
    report = ringtap.analyze("run")
    assert [(each.series, each.kind) for each in report.anomalies] == [("depth", "limit"), ("width", "limit")]
    assert (report.events.emitted, report.find("depth").preset) == (2, "zscore")


@pytest.mark.parametrize("option", Options.__annotations__)
def test_each_typed_option_exists_and_names_itself_when_it_is_wrong(option):
    with pytest.raises(TypeError, match=f"^{option} must be"):
        ringtap.Monitor(**{option: object()})


def test_keywords_are_in_seconds_and_paths_keep_their_bytes():
    with ringtap.Monitor(directory="r\udcffn", stall_floor=1.5, log_level="off", otlp_is_enabled=False):
        ringtap.value("depth", 1)
    assert ringtap.analyze("r\udcffn").processes[0].properties.stall_floor_ms == "1500"
    assert len(list(ringtap.read("r\udcffn"))) == 1


def test_bad_options_say_why():
    with pytest.raises(ValueError, match="window.*5 to 10,000,000"):
        ringtap.Monitor(window=1)
    with pytest.raises(TypeError, match="otlp_headers must be a dict of str, not list$"):
        ringtap.Monitor(otlp_headers=["a secret"])
    with pytest.raises(TypeError, match="no option dir"):
        ringtap.Monitor(dir="run")
    with pytest.raises(ValueError, match="overflow: use one of drop, block"):
        ringtap.Monitor(overflow="wait")
    with pytest.raises(ValueError, match="prometheus"):
        ringtap.Monitor(prometheus_port=1, prometheus_host="no address")
    assert ringtap.Monitor.current() is None


def test_a_hedger_learns_its_delay_and_keeps_its_budget(monitor):
    hedger = ringtap.Hedger(monitor, "replicas", quantile=0.9, budget=0.1)
    hedges = 0
    for request in range(1000):
        hedger.begin()
        hedges += hedger.try_hedge()
        hedger.finish(0, (request % 100 + 1) / 1000)
    (summary,) = monitor.snapshot().hedging
    assert (hedges, summary.requests, summary.hedged) == (100, 1000, 100)
    assert hedger.delay() == pytest.approx(0.09, rel=0.05)


def test_the_guard_skips_a_spike_and_nan():
    guard = ringtap.LossGuard()
    losses = [{700: 9, 900: math.nan}.get(step, 2 + step % 8 / 64) for step in range(1000)]
    verdicts = list(map(guard.check, losses))
    assert [(step, each.kind) for step, each in enumerate(verdicts) if each.skip] == [
        (700, "spike"),
        (900, "nonfinite"),
    ]
    with pytest.raises(TypeError, match="loss must be"):
        guard.check("2")
    with pytest.raises(TypeError, match="skip"):
        bool(verdicts[0])
