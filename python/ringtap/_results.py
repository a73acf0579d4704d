"""What handlers and analysis give. But for Event, each is an object of the JSON report."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Result(dict[str, Any]):
    """A dict whose keys are also attributes. What has no finite value is None."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no {key!r}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Finding(Result):
    series: str
    labels: dict[str, str]
    confidence: float
    message: str

    def __str__(self) -> str:
        return self.message


class Evidence(Result):
    """Something that stood out when an anomaly was raised. `print` gives its text."""

    kind: str
    text: str  #: safe to print
    name: str  #: the reason, the tag's key, the series' name or the request's id, as it was given

    @property
    def labels(self) -> dict[str, str]:
        """Of the series; or the tag itself."""
        return dict(self.get("labels", {}))

    @property
    def figures(self) -> dict[str, float | None]:
        """Such as `before` and `now`. Each is also a key of its own."""
        return {key: value for key, value in self.items() if key not in ("kind", "text", "name", "labels")}

    def __str__(self) -> str:
        return self.text


class Anomaly(Finding):
    """One incident of one series. `print` gives its sentence."""

    kind: str
    severity: str
    row: int
    step: int | None
    time: float | None
    value: float | None
    expected: list[float | None]
    incident: Result | None
    evidence: list[Evidence]  #: at most five, the most telling first
    began: float | None  #: of a fault that lasts, an estimate
    ended: float | None  #: once such a fault is over


class Pattern(Finding):
    """A trend, period or correlation in a series' window. `print` gives its sentence."""

    type: str
    direction: str
    magnitude: float
    period: float | None
    score: float


class SeriesSummary(Result):
    """A series' statistics: of the whole run, which are also its `total`, and of its `recent` window."""

    name: str
    labels: dict[str, str]
    role: str
    count: int
    nonfinite: int
    mean: float | None
    stddev: float | None
    min: float | None
    max: float | None
    p50: float | None
    p95: float | None
    p99: float | None
    last: float | None
    best: float | None  #: the lowest or the highest, by its role
    total: Result
    recent: Result


class Snapshot(Result):
    """All that is known of a run, with every part of the C++ Snapshot. `print` gives the readable report."""

    events: Result
    series: list[SeriesSummary]
    anomalies: list[Anomaly]
    patterns: list[Pattern]
    config: dict[str, str]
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

    def experiment(self, name: str) -> Result:
        """The tracker's summary of this experiment: a `pending` one if it has had no stage."""
        lists: dict[str, Any] = {key: [] for key in ("stages", "active", "finished", "timeline")}
        pending = Result(experiment=name, status="pending", stages_finished=0, **lists)
        return next((each for each in self.experiments if each.experiment == name), pending)

    def __str__(self) -> str:
        return self.text


class Forecast(Result):
    """What a workload will take. `print` gives the readable report."""

    ops: list[Result]
    total_us: float
    coverage: Result
    measure_next: list[Result]
    notes: list[str]
    text: str

    def __str__(self) -> str:
        return self.text


def _as_anomaly(parts: Result) -> Anomaly:
    return Anomaly(parts, evidence=[Evidence(each) for each in parts.evidence])


def anomaly_from(text: str) -> Anomaly:
    return _as_anomaly(json.loads(text, object_hook=Result))


def snapshot_from(text: str) -> Snapshot:
    snapshot = Snapshot(json.loads(text, object_hook=Result))
    for key, kind in (("series", SeriesSummary), ("anomalies", _as_anomaly), ("patterns", Pattern)):
        snapshot[key] = [kind(each) for each in snapshot[key]]
    return snapshot


class ThreadInfo(NamedTuple):
    """The thread that emitted an event."""

    id: int  #: as threading.get_native_id() gives it; 0 if it is not known
    name: str  #: the operating system's, which Python sets from a Thread's name only from 3.14 on


@dataclass(slots=True)
class Event:
    """One event, as a handler or a Recording gives it."""

    name: str
    time: float  #: Unix seconds
    fields: dict[str, Any]  #: those that were set; durations are in seconds
    labels: dict[str, str] = field(default_factory=dict)  #: of its Series
    experiment: str = ""
    rank: str | None = None  #: in a recording
    stream: str | None = None  #: in a recording: one for each process
    tags: dict[str, str] = field(default_factory=dict)  #: of a request, only its start has them
    thread: ThreadInfo = ThreadInfo(0, "")


def event_from(arguments: tuple[Any, ...]) -> Event:
    """From what EventCopy::arguments() gives."""
    event = Event(*arguments)
    event.thread = ThreadInfo._make(event.thread)
    return event
