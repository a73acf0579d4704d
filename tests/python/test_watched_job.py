"""The example's faults: each is told once, with its cause."""

import os
import runpy
import sys
from pathlib import Path

import pytest

import ringtap

EXAMPLE = Path(os.path.abspath(__file__)).parents[2] / "examples" / "watched_job.py"


def anomalies_with(monkeypatch, *arguments):
    monkeypatch.setenv("RINGTAP_GC", "on")
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *arguments])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    return ringtap.analyze("runs/watched").anomalies


def is_the_machines(anomaly):
    """Beside other tests, any part of a step can get slower by a time slice, but for garbage collection."""
    causes = [each for each in anomaly.evidence if each.kind == "scope"][:1]
    is_injected = any(
        "gc" in each.name.split(".") or (each.name.endswith("data") and each["before"] < 0.04 <= each["now"])
        for each in causes
    )
    return anomaly.series.startswith(("training.step_time", "training.parts.")) and not is_injected


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("loader", "With it, training.parts.data rose to"),
        ("gc", "keeps stalling"),
        ("nan", 'first not finite in the layer "block.2"'),
        ("frozen", "The optimiser never steps"),
        ("leak", "training.memory.host_bytes keeps climbing"),
    ],
)
def test_a_fault_is_told_once_with_its_cause(monkeypatch, fault, words):
    steps = 1200 if fault == "leak" else 500
    found = anomalies_with(monkeypatch, f"--fault={fault}", f"--steps={steps}")
    (anomaly,) = (each for each in found if not is_the_machines(each))
    assert words in anomaly.message
    if fault == "gc":
        assert anomaly.evidence[0].name in ("training.parts.gc", "gc.duration")


def test_two_thousand_healthy_steps_with_evaluations_and_checkpoints_are_quiet(monkeypatch):
    found = anomalies_with(monkeypatch, "--steps=2000")
    assert [each.message for each in found if not is_the_machines(each)] == []
    report = ringtap.analyze("runs/watched")
    assert (report.training[0].steps, report.find("eval_loss").count) == (2000, 20)
