#!/usr/bin/env python3
"""Score `ringtap analyze`, with its shipped defaults.

    RINGTAP_TEST_DATA=FOLDER perf/score_detection.py RINGTAP [field|service|nab|training|made]...

field and service: other people's runs and service metrics; the rules are in field_score.py.

made: noise, slowdowns and growing tails, from fixed seeds.

NAB: every anomaly on the `value` column is a detection; the rule is in nab_score.py.

Training, on the `loss` column:
* A spike is caught within 15 steps of its first step, an injected fault within 6,
  a drift within 2,500.
* A false alarm is any anomaly before a run's first labelled event, or anywhere in a run that
  has none. Grey ranges (10 steps before to 100 after) and a run's first 50 rows are not judged.
On the other columns of runs with no labelled event, every anomaly counts as noise.
"""

import csv
import functools
import itertools
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import field_score
import nab_score
from field_score import Analyze

DATA = Path(os.environ.get("RINGTAP_TEST_DATA", ""))
DEADLINES = {"spikes": 15, "faults": 6, "drifts": 2500}
WARM_UP = 50
FAULT_AT = 5000  # in each of 100 made series


def analyzer(ringtap: str, variables: Mapping[str, str] | None = None) -> Analyze:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RINGTAP_")}
    environment.update(variables or {})

    def anomalies(path: Path) -> Any:
        done = subprocess.run([ringtap, "analyze", str(path), "--json"], capture_output=True, env=environment)
        if done.returncode != 0:
            sys.exit(f"{path.name}: exit {done.returncode}: {done.stderr.decode().strip()}")
        return json.loads(done.stdout)["anomalies"]

    return anomalies


@functools.cache
def column(path: Path, name: str) -> list[str]:
    with open(path, newline="") as f:
        return [row[name] for row in csv.DictReader(f)]


def score_nab(anomalies: Analyze, folder: Path = DATA / "nab" / "data") -> dict[str, Any]:
    files = []
    for name, windows in json.loads((DATA / "nab" / "combined_windows.json").read_text()).items():
        times = column(folder / name, "timestamp")
        flagged = {a["row"] for a in anomalies(folder / name) if a["series"] == "value"}
        scores = [float(row in flagged) for row in range(len(times))]
        files.append((scores, nab_score.window_rows(times, windows)))
    result = nab_score.score(files, threshold=0.5)
    return {"score": round(result.score, 1), "hits": result.hits, "false_positives": result.false_positives}


def score_training(anomalies: Analyze, folder: Path = DATA / "training") -> dict[str, Any]:
    total: dict[str, Any] = {"caught": 0, "events": 0, "false_alarms": 0, "quiet_steps": 0, "delays": []}
    other_alarms = other_steps = 0
    for name, labels in json.loads((folder / "labels.json").read_text()).items():
        path = folder / f"{name}.csv"
        steps = [int(step) for step in column(path, "step")]
        found = anomalies(path)
        alarms = [steps[a["row"]] for a in found if a["series"] == "loss"]
        events = [(first, within) for kind, within in DEADLINES.items() for first, _ in labels.get(kind, [])]
        for first, within in events:
            total["events"] += 1
            delays = [alarm - first for alarm in alarms if first - 10 <= alarm <= first + within]
            total["caught"] += bool(delays)
            total["delays"].append(min(delays, default=None))
        end = min((first - 10 for first, _ in events), default=steps[-1] + 1)
        grey = labels.get("grey", [])
        quiet = {s for s in steps[WARM_UP:] if s < end and not any(a - 10 <= s <= b + 100 for a, b in grey)}
        total["quiet_steps"] += len(quiet)
        total["false_alarms"] += sum(alarm in quiet for alarm in alarms)
        if not events and path.read_text().partition("\n")[0] != "step,loss":
            other_alarms += len(found) - len(alarms)
            other_steps += len(steps)
    total["other_columns_per_10k"] = round(1e4 * other_alarms / other_steps, 1)
    total["false_alarms_per_10k"] = round(1e4 * total["false_alarms"] / total["quiet_steps"], 3)
    return total


def latencies(source: random.Random, stalls: Callable[[int], float], sigma: float = 0.3) -> Iterator[float]:
    for row in itertools.count():
        is_stalled = source.random() < stalls(row)
        yield source.uniform(200, 1000) if is_stalled else source.lognormvariate(1.6, sigma)


def wandering(source: random.Random, values: Iterator[float]) -> Iterator[float]:
    level = 0.0
    for value in values:
        level = 0.98 * level + source.gauss(0, 0.02)
        yield value * math.exp(level)


def slowed(values: Iterator[float], factor: float) -> Iterator[float]:
    return (value * (factor if row >= FAULT_AT else 1) for row, value in enumerate(values))


@functools.cache
def made_files() -> tempfile.TemporaryDirectory[str]:
    source = random.Random(1)
    folder = tempfile.TemporaryDirectory()

    def write(name: str, rows: int, columns: dict[str, Iterator[float]]) -> None:
        cells = itertools.islice(zip(*columns.values(), strict=True), rows)
        lines = (",".join(f"{value:.6g}" for value in row) + "\n" for row in cells)
        Path(folder.name, name).write_text(",".join(columns) + "\n" + "".join(lines))

    def usual() -> Iterator[float]:
        return latencies(source, lambda _: 0.01)

    def tail(n: int) -> Iterator[float]:
        share = (0, 0.01, 0.03)[n % 3]
        return latencies(source, lambda row: share if row < FAULT_AT else 0.04 + 4 * share, 0.2 + n / 200)

    gaussian = (source.gauss(0, 1) for _ in itertools.count())
    write(
        "noise", 1_000_000, {"gaussian": gaussian, "lognormal": map(math.exp, gaussian), "latency": usual()}
    )
    write("slowdown", FAULT_AT + 1000, {f"latency_{n}": slowed(usual(), 1.2) for n in range(100)})
    write(
        "wandering",
        FAULT_AT + 1000,
        {f"latency_{n}": slowed(wandering(source, usual()), 1.5) for n in range(100)},
    )
    write("tail", FAULT_AT + 1000, {f"latency_{n}": tail(n) for n in range(100)})
    return folder


def score_made(anomalies: Analyze) -> dict[str, Any]:
    folder = Path(made_files().name)
    noise = [alarm["series"] for alarm in anomalies(folder / "noise")]
    scores: dict[str, Any] = {
        "noise": {name: noise.count(name) for name in ("gaussian", "lognormal", "latency")}
    }
    for fault in ("slowdown", "wandering", "tail"):
        alarms = anomalies(folder / fault)
        delays = {a["series"]: a["row"] - FAULT_AT for a in reversed(alarms) if a["row"] >= FAULT_AT}.values()
        scores[fault] = {
            "found": len(delays),
            "mean_delay": round(statistics.fmean(delays or [0]), 1),
            "worst_delay": max(delays, default=0),
            "false_alarms": sum(a["row"] < FAULT_AT for a in alarms),
        }
    return scores


def score_field(anomalies: Analyze) -> dict[str, Any]:
    return field_score.score_runs(anomalies, field_score.runs_in(DATA / "field"))


def score_service(anomalies: Analyze) -> dict[str, Any]:
    return field_score.score_metrics(anomalies, field_score.metrics_in(DATA / "field"))


# The quickest first.
SUITES: dict[str, Callable[[Analyze], dict[str, Any]]] = {
    "service": score_service,
    "field": score_field,
    "nab": score_nab,
    "training": score_training,
    "made": score_made,
}

if __name__ == "__main__":
    if not (DATA / "training").is_dir() or len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(SUITES):
        sys.exit(__doc__)
    for suite in sys.argv[2:] or SUITES:
        print(suite, json.dumps(SUITES[suite](analyzer(sys.argv[1]))))
