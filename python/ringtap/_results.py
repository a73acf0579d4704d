"""What handlers and analysis give. But for Event, each is an object of the JSON report."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any


class Result(dict[str, Any]):
    """A dict whose keys are also attributes. What has no finite value is None."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no {key!r}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Anomaly(Result):
    series: str
    labels: dict[str, str]
    kind: str
    severity: str
    row: int
    step: int | None
    time: float | None
    value: float | None
    expected: list[float | None]
    confidence: float
    message: str
    incident: Result | None

    def __str__(self) -> str:
        return self.message


class Pattern(Result):
    series: str
    labels: dict[str, str]
    type: str
    direction: str
    magnitude: float
    confidence: float
    period: float | None
    score: float
    message: str

    def __str__(self) -> str:
        return self.message


class SeriesSummary(Result):
    name: str
    labels: dict[str, str]
    count: int
    nonfinite: int
    mean: float | None
    stddev: float | None
    min: float | None
    max: float | None
    p50: float | None
    p95: float | None
    p99: float | None


class Snapshot(Result):
    """All that is known of a run. `print` gives the readable report."""

    events: Result
    series: list[SeriesSummary]
    anomalies: list[Anomaly]
    patterns: list[Pattern]
    notes: list[str]
    text: str

    def find(self, name: str, /, **labels: str) -> SeriesSummary:
        """The series of this name that has these labels and the fewest others. Raises KeyError."""
        fitting = [
            each for each in self.series if each.name == name and labels.items() <= each.labels.items()
        ]
        fewest = min((len(each.labels) for each in fitting), default=0)
        closest = [each for each in fitting if len(each.labels) == fewest]
        if len(closest) != 1:
            raise KeyError(f"{len(closest)} series fit {name!r} with {labels}")
        return closest[0]

    def __str__(self) -> str:
        return self.text


def anomaly_from(text: str) -> Anomaly:
    return Anomaly(json.loads(text, object_hook=Result))


def snapshot_from(text: str | bytes) -> Snapshot:
    snapshot = Snapshot(json.loads(text, object_hook=Result))
    for key, kind in (("series", SeriesSummary), ("anomalies", Anomaly), ("patterns", Pattern)):
        snapshot[key] = [kind(each) for each in snapshot[key]]
    return snapshot


@dataclass(slots=True)
class Event:
    name: str
    time: float  #: Unix seconds
    fields: dict[str, Any]  #: those that were set; durations are in seconds
    labels: dict[str, str] = field(default_factory=dict)  #: of its Series
    experiment: str = ""
    rank: str | None = None  #: in a recording
    stream: str | None = None  #: in a recording: one for each process
