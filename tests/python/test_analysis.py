import math
import random
import statistics
import time
from pathlib import Path

import numpy
import pandas
import pytest

import ringtap

NOISE = random.Random(1)
LOSSES = [9 if row == 700 else NOISE.gauss(2, 0.02) for row in range(1000)]
STEPS = range(0, 10_000, 10)
FRAME = pandas.DataFrame({"step": STEPS, "loss": LOSSES})


@pytest.mark.parametrize(
    "source",
    [
        {"step": STEPS, "loss": LOSSES},
        {"step": numpy.array(STEPS), "loss": numpy.array(LOSSES)},
        FRAME,
        FRAME.set_index("step").loss,
        FRAME.assign(date=pandas.date_range("2026-01-01", periods=1000, freq="s")),
        FRAME.to_dict("records"),
        Path("-a file.csv"),
    ],
)
def test_every_form_of_a_table_gives_the_same(source):
    FRAME.to_csv("-a file.csv", index=False)
    report = ringtap.analyze(source)
    assert [(each.series, each.row, each.step) for each in report.anomalies] == [("loss", 700, 7000)]
    assert [each.mean for each in report.series] == [pytest.approx(statistics.fmean(LOSSES), rel=1e-14)]
    assert str(report).startswith("1 anomaly")


def test_a_bare_array_with_settings():
    report = ringtap.analyze(numpy.array([*LOSSES, math.nan]), preset="loss", limits="value>8")
    assert sorted((each.row, each.kind) for each in report.anomalies) == [
        (700, "limit"),
        (700, "spike"),
        (1000, "nonfinite"),
    ]


def test_bad_input_says_why():
    with pytest.raises(FileNotFoundError):
        ringtap.analyze("missing.csv")
    with pytest.raises(ValueError, match="no column of numbers"):
        ringtap.analyze({"word": ["a", "b"]})
    with pytest.raises(ValueError, match="no recording"):
        list(ringtap.read("."))


def test_an_analyzer_previews_without_adding():
    analyzer = ringtap.Analyzer("loss")
    assert [each for loss in LOSSES[:700] for each in analyzer.add({"x": loss})] == []
    assert analyzer.preview({"x": 9}, step=7).anomalies == analyzer.add({"x": 9}, step=7) != []
    assert analyzer.snapshot().find("x").count == 701


def test_a_recording_reads_back_as_events_and_as_columns():
    live = []
    with ringtap.Monitor(directory="run", rank=2) as monitor:
        monitor.attach(["training", "user"], live.append)
        for step, loss in enumerate([*LOSSES[:9], -math.inf]):
            ringtap.training.step(step=step, loss=loss)
        ringtap.Series("=depth", {"gpu": "0"}).record(3)
    recording = ringtap.read("run", ["training", "user"])
    assert [(each.name, each.fields, each.labels) for each in recording] == [
        (each.name, each.fields, each.labels) for each in live
    ]
    assert [each.time for each in recording] == pytest.approx([each.time for each in live], abs=1e-6)

    steps = ringtap.read("run", "training.step").to_numpy()
    assert (steps["step"].dtype, steps["loss"].tolist()) == (numpy.int64, [*LOSSES[:9], -math.inf])
    last = recording.to_pandas().iloc[-1]
    assert (last["series"], last["label.gpu"], last["rank"], math.isnan(last["loss"])) == (
        "=depth",
        "0",
        "2",
        True,
    )
    assert last["time"].timestamp() == pytest.approx(live[-1].time, abs=1e-3)
    assert ringtap.read("run", since=time.time() + 60, last=1).to_pandas().empty
