"""The rules by which alarms are scored on other people's training runs and service metrics.

An alarm on an event's own series finds it, from 2 rows before its first to 5 after its last. In a healthy
run every alarm is false, but for those in a stretch that is labelled grey. A failed run is silent if it has
no alarm above `low`. In a service metric, labelled rows up to 7 apart are one event.
"""

import collections
import csv
import functools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

Analyze = Callable[[Path], Any]  # gives a file's anomalies

EARLY = 2
LATE = 5


class Run(NamedTuple):
    source: str  # its repository
    path: Path
    labels: dict[str, Any]


class Metric(NamedTuple):
    source: str  # its service
    path: Path
    events: list[list[int]]  # the first and the last row of each


@functools.cache
def runs_in(corpus: Path) -> list[Run]:
    folder = corpus / "training"
    labelled = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    return [Run(labels["repo"], folder / labels["file"], labels) for labels in labelled]


@functools.cache
def metrics_in(corpus: Path) -> list[Metric]:
    metrics = []
    for path in sorted(corpus.glob("service/*/*.csv")):
        events: list[list[int]] = []
        with open(path, newline="", encoding="utf-8-sig") as file:
            labels = [cells["Label"] for cells in csv.DictReader(file) if cells["Value"]]
        for row in (row for row, label in enumerate(labels) if label == "1"):
            if events and row - events[-1][1] <= EARLY + LATE:
                events[-1][1] = row
            else:
                events.append([row, row])
        metrics.append(Metric(path.parent.name, path, events))
    return metrics


def is_grey(alarm: dict[str, Any], labels: dict[str, Any]) -> bool:
    at = alarm[labels["clock"]]
    return at is not None and any(
        grey["series"] in ("*", alarm["series"]) and grey["first_step"] <= at <= grey["last_step"]
        for grey in labels["grey"]
    )


def score_runs(anomalies: Analyze, runs: Iterable[Run]) -> dict[str, Any]:
    keys = "healthy false_alarms medium_runs high_runs grey_alarms events caught rows_late failed silent"
    total = collections.Counter(dict.fromkeys(keys.split(), 0))
    for _, path, labels in runs:
        alarms = anomalies(path)
        for event in labels["events"]:
            first, last = event["first_row"] - EARLY, event["last_row"] + LATE
            rows = [a["row"] for a in alarms if a["series"] == event["series"] and first <= a["row"] <= last]
            total.update(events=1, caught=bool(rows), rows_late=min(rows) - event["first_row"] if rows else 0)
        if labels["status"] == "failed":
            total.update(failed=1, silent=all(a["severity"] == "low" for a in alarms))
        elif labels["status"] == "healthy":
            false = [a["severity"] for a in alarms if not is_grey(a, labels)]
            total.update(
                healthy=1,
                false_alarms=len(false),
                medium_runs=bool(set(false) - {"low"}),
                high_runs=bool(set(false) - {"low", "medium"}),
                grey_alarms=len(alarms) - len(false),
            )
    return dict(total)


def score_metrics(anomalies: Analyze, metrics: Iterable[Metric]) -> dict[str, Any]:
    total: collections.Counter[str] = collections.Counter()
    for _, path, events in metrics:
        rows = [a["row"] for a in anomalies(path) if a["series"] == "Value"]
        hits = [{row for row in rows if first - EARLY <= row <= last + LATE} for first, last in events]
        right = sum(any(row in each for each in hits) for row in rows)
        total.update(events=len(events), caught=sum(map(bool, hits)), alarms=len(rows), right=right)
    recall, precision = total["caught"] / total["events"], total["right"] / max(total["alarms"], 1)
    f1 = 2 * recall * precision / (recall + precision) if recall else 0
    return {**total, "recall": round(recall, 3), "precision": round(precision, 3), "f1": round(f1, 3)}
