"""These tests are of the package that is installed."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import ringtap

# A shell's background job ignores Ctrl-C, and the tests' scripts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# PyTorch is installed without bytecode, and each script that imports it would compile it anew.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(Path(__file__).parents[2] / "build" / "pycache")
# The models are tiny, so more threads would only spin.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def own_place(tmp_path, monkeypatch):
    (tmp_path / "shm").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RINGTAP_SHM_DIR", str(tmp_path / "shm"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("RINGTAP_GC", "off")  # tests count events, and a collection may come at any time
    yield
    if monitor := ringtap.Monitor.current():
        monitor.stop()


@pytest.fixture
def monitor():
    return ringtap.Monitor(overflow="block")


@pytest.fixture
def seen(monitor):
    """Flushes, and gives the program's events so far."""
    events = []
    monitor.attach("*", events.append)

    def flushed():
        assert monitor.flush() == "ok"
        return [event for event in events if not event.name.startswith("ringtap.")]

    return flushed


@pytest.fixture
def burst_of_failures():
    """Writes events.jsonl, in which half the requests fail for a minute. Returns the time of its start."""
    start = 1_800_000_000
    with open("events.jsonl", "w") as lines:
        for span in range(1, 4500):
            when, fields = start + span / 5, {"model": "small", "span": span}
            end = "inference.stop", {"duration": 0.1}
            if 400 <= when - start < 460 and span % 2:
                end = "inference.exception", {"duration": 0.1, "reason": f"no room for {span} tokens"}
            for later, (event, more) in ((0, ("inference.start", {})), (0.1, end)):
                print(json.dumps({"time": when + later, "event": event, "fields": fields | more}), file=lines)
    return start


@pytest.fixture
def script(tmp_path):
    def run(text, *arguments, status=0, python=sys.executable, **environment):
        (tmp_path / "script.py").write_text(textwrap.dedent(text))
        done = subprocess.run(
            [python, "script.py", *arguments],
            capture_output=True,
            text=True,
            timeout=240,
            env=os.environ | environment,
        )
        assert done.returncode == status, done.stderr
        return done

    return run
