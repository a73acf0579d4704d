"""Python's garbage collections as the scope `gc`."""

import gc
import time

import pytest

import ringtap


@pytest.fixture(autouse=True)
def only_the_tests_collections(own_place, monkeypatch):
    monkeypatch.delenv("RINGTAP_GC")
    gc.freeze()  # PyTorch's objects would make each take a long time
    gc.disable()
    yield
    gc.enable()
    gc.unfreeze()


class SlowToFree:
    def __init__(self, seconds):
        self.seconds, self.cycle = seconds, self

    def __del__(self):
        ringtap.value("freed", 1)
        time.sleep(self.seconds)


def test_a_full_collection_and_a_long_young_one_are_scopes_of_no_experiment(seen):
    with ringtap.experiment("trial"):
        gc.collect()
        began = time.perf_counter()
        SlowToFree(0.02)
        gc.collect(0)
        elapsed = time.perf_counter() - began
    full, freed, young = seen()
    assert [each.fields["series"] for each in (full, freed, young)] == ["gc", "freed", "gc"]
    assert (full.name, full.experiment, young.experiment) == ("user.scope", "", "")
    assert 0.0198 < young.fields["duration"] < 1.01 * elapsed


def test_short_young_collections_are_left_out(seen):
    for _ in range(10_000):
        gc.collect(0)
    assert all(each.fields["duration"] > 0.0009 for each in seen())  # a busy machine may stretch a few


def test_rare_long_collections_among_short_ones_are_no_anomaly(monitor):
    for number in range(600):
        SlowToFree(0.05 if number in (400, 401, 402) or number > 590 else 0)
        gc.collect()
    snapshot = monitor.snapshot()
    assert (snapshot.find("gc.duration").count, snapshot.anomalies) == (600, [])


@pytest.mark.parametrize(
    ("variable", "keyword", "emitted"), [("", None, 1), ("off", None, 0), ("off", True, 1), ("on", False, 0)]
)
def test_it_can_be_switched_off_and_ends_with_the_monitor(variable, keyword, emitted, monkeypatch):
    monkeypatch.setenv("RINGTAP_GC", variable)
    before = list(gc.callbacks)
    with ringtap.Monitor(time_gc=keyword) as monitor:
        gc.collect()
    assert (monitor.counts().emitted, gc.callbacks) == (emitted, before)


def test_a_bad_switch_says_why(monkeypatch):
    monkeypatch.setenv("RINGTAP_GC", "never")
    with pytest.raises(ValueError, match="RINGTAP_GC is 'never': use on or off"):
        ringtap.Monitor()


def test_a_forked_child_is_timed_only_once_it_has_emitted(script):
    script("""
        import gc, os, ringtap
        gc.disable()
        with ringtap.Monitor(directory="run") as monitor:
            if (child := os.fork()) == 0:
                gc.collect()
                assert len(os.listdir("/proc/self/task")) == 1
                ringtap.value("depth", 1)
                gc.collect()
            else:
                assert os.waitpid(child, 0)[1] == 0
    """)
    assert [each.fields["series"] for each in ringtap.read("run", "user")] == ["depth", "gc"]


def test_collections_inside_every_call_on_every_thread_and_at_exit_lose_nothing(script):
    done = script("""
        import gc, threading, ringtap
        gc.freeze()

        def work():
            for _ in range(100):
                with ringtap.inference.span(tags={"tenant": "a"}) as request:
                    request.add_tokens(1)
                    gc.collect()

        monitor = ringtap.Monitor(directory="run", overflow="block", ring_bytes=4096)
        gc.set_threshold(1, 1, 1)
        monitor.attach("inference", lambda event: gc.collect())
        threads = [threading.Thread(target=work) for _ in range(3)]
        [each.start() for each in threads], [each.join() for each in threads]
        threading.Thread(target=lambda: [gc.collect() for _ in iter(int, 1)], daemon=True).start()
    """)
    report = ringtap.analyze("run")
    assert (report.inference[0].tokens, report.events.dropped, done.stderr) == (300, 0, "")
    assert report.find("gc.duration").count > 0
