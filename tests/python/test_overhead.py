"""`ringtap overhead -- COMMAND`, on a Python program."""

import json
import subprocess
import sys

import ringtap

SCRIPT = """
import time, ringtap
with ringtap.Monitor(directory="run"):
    for step in range(200):
        with ringtap.scope("work"):
            time.sleep(0.001)
        ringtap.training.step(step=step, loss=1.0)
"""


def test_half_of_a_loops_steps_and_scopes_are_left_out():
    command = [ringtap.prefix / "bin" / "ringtap", "overhead", "--json", "--", sys.executable, "-c", SCRIPT]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (report["unit"], report["monitors"]) == ("step", 1)
    counts = {series.name: series.count for series in ringtap.analyze("run").series}
    assert 90 < counts["training.step.loss"] < 120
    assert abs(counts["work.duration"] - counts["training.step.loss"]) <= 1
