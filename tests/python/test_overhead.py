"""`ringtap overhead -- COMMAND`, on a Python program."""

import json
import subprocess
import sys

import ringtap

LOOP = """
import time, ringtap
with ringtap.Monitor(directory="run"):
    for step in range(200):
        with ringtap.scope("work"):
            time.sleep(0.001)
        ringtap.training.step(step=step, loss=1.0)
"""

SERVER = """
import time, ringtap
with ringtap.Monitor(directory="run"):
    for _ in range(2000):
        with ringtap.inference.span(model="m"):
            time.sleep(0.0007)
"""

FAILING_SERVER = """
import contextlib, time, ringtap
with ringtap.Monitor(directory="run"):
    began = time.monotonic()
    while time.monotonic() < began + 2.5:
        with contextlib.suppress(MemoryError), ringtap.inference.span(model="m"):
            time.sleep(0.0007)
            raise MemoryError
"""


def measure(script):
    command = [ringtap.prefix / "bin" / "ringtap", "overhead", "--json", "--", sys.executable, "-c", script]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return report["unit"], {series.name: series.count for series in ringtap.analyze("run").series}


def test_half_of_a_loops_steps_and_scopes_are_left_out():
    unit, counts = measure(LOOP)
    assert unit == "step"
    assert 90 < counts["training.step.loss"] < 120
    assert abs(counts["work.duration"] - counts["training.step.loss"]) <= 1


def test_half_of_the_requests_are_left_out():
    """A span that asked its gate twice would count twice while on, and only a third would be."""
    unit, counts = measure(SERVER)
    assert unit == "request"
    assert 900 < counts["inference.stop.duration"] < 1100


def test_requests_that_fail_still_raise_an_alarm():
    measure(FAILING_SERVER)
    assert "inference.exception" in {anomaly.series for anomaly in ringtap.analyze("run").anomalies}
