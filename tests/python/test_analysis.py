import json
import math
import pickle
import random
import statistics
import subprocess
import time
from pathlib import Path

import numpy
import pandas
import pytest

import ringtap

NOISE = random.Random(1)
LOSSES = [9 if row == 700 else NOISE.gauss(2 if row else 3, 0.02) for row in range(1000)]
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
    with pytest.raises(ValueError, match="^[^/]*no column of numbers"):
        ringtap.analyze({"word": ["a", "b"]})
    Path("words.csv").write_text("word\na\nb\n")
    with pytest.raises(ValueError, match="^words.csv: .*no column of numbers"):
        ringtap.analyze("words.csv")
    with pytest.raises(ValueError, match="decimal is"):
        ringtap.analyze(LOSSES, decimal=";")
    with pytest.raises(ValueError, match="write each limit"):
        ringtap.analyze(LOSSES, limits=["value"])
    with pytest.raises(ValueError, match="is no time"):
        ringtap.read("words.csv", since="noon").to_numpy()
    with pytest.raises(ValueError, match="last is"):
        list(ringtap.read("words.csv", last=-1))
    with pytest.raises(FileNotFoundError):
        ringtap.read("missing")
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


def test_an_analyzer_takes_the_environment_and_then_its_own_options(monkeypatch):
    monkeypatch.setenv("RINGTAP_LIMITS", "depth>5")
    monkeypatch.setenv("RINGTAP_PRESETS", "*=loss")
    analyzer = ringtap.Analyzer(limits=["width>5"], rules=["width=zscore"])
    assert [each.series for each in analyzer.add({"depth": 6, "width": 6})] == ["depth", "width"]
    assert [each.preset for each in analyzer.snapshot().series] == ["loss", "zscore"]


def test_each_number_of_a_file_is_an_event(caplog):
    Path("log.csv").write_text("step,loss,rate\n1,2.5,0.1\n2,,0.2\n")
    assert [(each.name, each.fields, each.stream) for each in ringtap.read("log.csv", "rate")] == [
        ("user.value", {"series": "rate", "value": value, "step": step}, None)
        for step, value in ((1, 0.1), (2, 0.2))
    ]
    assert ringtap.read("log.csv").to_pandas().value.tolist() == [2.5, 0.1, 0.2]
    assert list(ringtap.read("log.csv", "accuracy")) == [] and "log.csv: no event matches" in caplog.text
    assert ringtap.read("log.csv").to_pandas().time.isna().all()


def test_a_file_takes_the_same_options_as_in_cpp():
    Path("log.csv").write_text("step;loss\n" + "".join(f"{step};1,234\n" for step in range(20)))
    assert set(ringtap.read("log.csv", decimal=",").to_numpy()["value"]) == {1.234}
    loss = ringtap.analyze("log.csv", decimal=".", window=5).find("loss")
    assert (loss.mean, loss.count, loss.recent.count) == (1234, 20, 5)


def test_a_process_can_read_its_own_recording_while_it_records():
    with ringtap.Monitor(directory="run") as monitor:
        for count in (1, 2):
            ringtap.value("depth", 1)
            monitor.flush()
            assert len(list(pickle.loads(pickle.dumps(ringtap.read("run", "depth"))))) == count
            assert ["still running" in note for note in ringtap.analyze("run").notes] == [True]
    assert [each.ending for each in ringtap.analyze("run").processes] == ["closed"]


def test_a_period_has_its_own_statistics_and_only_its_anomalies():
    table = {"time": range(10**9, 10**9 + 1000), "loss": LOSSES}
    report = ringtap.analyze(table, since=10**9 + 690, until=10**9 + 710)
    assert (report.find("loss").count, [each.row for each in report.anomalies]) == (20, [700])
    assert not ringtap.analyze(table, last=100).anomalies


def exported_rows(path):
    """The command's JSON Lines, with the columns' names."""
    command = [ringtap.prefix / "bin/ringtap", "export", "--to=jsonl", path]
    for line in map(json.loads, subprocess.check_output(command).splitlines()):
        own = {name: line.get(name) for name in ("time", "stream", "rank", "experiment", "event")}
        fields = line["fields"] | {name: float(text) for name, text in line.get("nonfinite", {}).items()}
        yield (
            own
            | {"time": numpy.datetime64(line["time"].removesuffix("Z"))}
            | {f"label.{key}": value for key, value in line.get("labels", {}).items()}
            | {f"field.{key}" if key in own else key: value for key, value in fields.items()}
        )


def test_columns_have_what_the_command_exports_whatever_the_types_and_gaps():
    first = ringtap.declare_event(
        "columns.first",
        {"count": "integer", "number": "integer", "any": "integer", "time": "duration", "is_on": "flag"},
    )
    second = ringtap.declare_event(
        "columns.second",
        {
            "count": "integer",
            "number": "real",
            "any": "text",
            "rank": "label",
            "note": "text",
            "is_on": "flag",
        },
    )
    third = ringtap.declare_event("columns.third", {"any": "flag"})
    for rank in (None, 1):
        with ringtap.Monitor(directory="run", rank=rank, overflow="block", rules=["*=none"]):
            for row in range(600):  # more texts than a byte has codes
                first(count=2**62 + row, number=row, any=row or None, time=row / 8, is_on=True)
                with ringtap.experiment("inner"):
                    second(count=-row, number=0.5, any=f"t{row}", rank="a", note=f"é{row}", is_on=False)
            third(any=True)
            ringtap.Series("depth", {"gpu": "0"}).record(-math.inf)

    rows = list(exported_rows("run"))
    arrays, frame = ringtap.read("run").to_numpy(), ringtap.read("run").to_pandas()
    assert list(arrays) == list(frame) == list(dict.fromkeys(name for row in rows for name in row))
    for name, array in arrays.items():
        expected = [row.get(name) for row in rows]
        if array.dtype == object:
            assert [(type(cell), cell) for cell in array] == [(type(cell), cell) for cell in expected], name
        else:
            numpy.testing.assert_array_equal(array, numpy.array(expected, array.dtype), name)
        assert frame[name].isna().tolist() == pandas.isna(array).tolist()
        assert (frame[name].dropna().to_numpy() == array[~pandas.isna(array)]).all()
    kinds = {name: str(frame[name].dtype) for name in ("count", "number", "any", "is_on", "note", "rank")}
    assert list(kinds.values()) == ["float64", "float64", "object", "object", "category", "category"]

    whole = ringtap.read("run", ["columns.first", "columns.second"]).to_numpy()
    assert (whole["count"].dtype, whole["count"].max(), whole["is_on"].dtype) == ("int64", 2**62 + 599, bool)


@pytest.mark.parametrize("has_own_rows", [True, False])
def test_the_gaps_of_a_data_frame_are_no_nan_but_a_nan_is(has_own_rows):
    def nonfinite(**broken_from):
        def cell(name, step):
            return float("nan") if step >= broken_from.get(name, 9999) else 2 + 300 / (100 + step)

        rows = [{"step": 0, "batch_size": 8}]
        for step in range(10, 1001, 10):
            rows.append(
                {"step": step, "loss": cell("loss", step), "grad_norm": cell("loss", step), "lr": 1e-3}
            )
            if step % 100 == 0:
                rows += [{"step": step}] * has_own_rows
                rows[-1] |= {"eval_loss": cell("eval_loss", step), "eval_runtime": 1.5}
        rows.append({"step": 1000, "train_loss": 2.5})
        anomalies = ringtap.analyze(pandas.DataFrame(rows)).anomalies
        return [(each.series, each.step) for each in anomalies if each.kind == "nonfinite"]

    assert nonfinite() == []
    assert nonfinite(loss=750) == [("loss", 750), ("grad_norm", 780)]
    assert nonfinite(eval_loss=800) == [("eval_loss", 800)]


def test_a_column_that_one_run_never_logged_is_no_nan_but_its_only_loss_is():
    whole = pandas.DataFrame({"step": range(50), "loss": 2.0, "val_loss": 3.0, "accuracy": 0.5, "run": "a"})
    sparse = whole[["step", "loss"]].assign(run="b")
    broken = whole.assign(loss=math.nan, val_loss=math.nan, run="c")
    anomalies = ringtap.analyze(pandas.concat([whole, sparse, broken])).anomalies
    assert sorted((each.series, each.labels["run"]) for each in anomalies) == [
        ("loss", "c"),
        ("val_loss", "c"),
    ]


def test_a_role_comes_from_a_series_a_field_or_a_rule():
    played = ringtap.declare_event("test.played", {"elo": ringtap.Field("real", series_role="reward")})
    with ringtap.Monitor(rules=["bits=role:error"]) as monitor:
        played(elo=1500)
        pickle.loads(pickle.dumps(ringtap.Series("held", role="memory"))).record(1)
        ringtap.value("bits", 1)
        roles = {each.name: each.role for each in monitor.snapshot().series}
    assert roles == {"test.played.elo": "reward", "held": "memory", "bits": "error"}
    with pytest.raises(ValueError, match="accuracy, reward"):
        ringtap.Series("elo", role="score")
