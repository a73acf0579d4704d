"""The rounds' samples, and the figures that tables take from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from subjects import BOOST, ONE_SERIES, Subject

Samples = dict[str, list[float]]
Rounds = dict[tuple[str, str], list[Samples]]  # by subject and measurement
Row = dict[str, str | float]
TAIL_SAMPLES = 10_000  # the least for a p99.9: ten lie beyond it


@dataclass
class Table:
    title: str
    method: str
    rows: list[Row]


def quantile(values: list[float], share: float) -> float:
    return sorted(values)[max(math.ceil(share * len(values)) - 1, 0)]


class Results:
    """Each method gives NaN for what was not measured."""

    def __init__(self, subjects: list[Subject], rounds: Rounds) -> None:
        self.subjects = subjects
        self.rounds = rounds

    def pooled(self, subject: Subject, measurement: str, key: str) -> list[float]:
        rounds = self.rounds.get((subject.name, measurement), [])
        return [value for samples in rounds for value in samples.get(key, [])] or [math.nan]

    def at(self, subject: Subject, measurement: str, key: str, share: float = 0.5) -> float:
        return quantile(self.pooled(subject, measurement, key), share)

    def clock_ratio(self, subject: Subject, measurement: str = "burst", key: str = "ns") -> float:
        """Each burst over the bare clock reads next to it."""
        times, clocks = (self.pooled(subject, measurement, each) for each in (key, "clock_ns"))
        return median(time / clock for time, clock in zip(times, clocks, strict=True))

    def paused_ratio(self, subject: Subject) -> float:
        return self.clock_ratio(subject, key="after_pause_ns")

    def cold_tail(self, subject: Subject) -> float:
        times = self.pooled(subject, "cold", "ns")
        return quantile(times, 0.999) if len(times) >= TAIL_SAMPLES else math.nan

    def of_queue(self, subject: Subject, measurement: str) -> float:
        """Over the bare queue's fastest round, as its speed varies about twofold."""
        fastest = self.at(BOOST, ONE_SERIES[0], "million_per_s", 1)
        return self.at(subject, measurement, "million_per_s") / fastest

    def table(self, title: str, method: str, columns: dict[str, Callable[[Subject], float]]) -> Table:
        rows: list[Row] = []
        for subject in self.subjects:
            figures = {name: value for name, of in columns.items() if not math.isnan(value := of(subject))}
            if figures:
                rows.append({"subject": subject.name, **figures})
        return Table(title, method, rows)

    def column(self, measurement: str, key: str, share: float = 0.5) -> Callable[[Subject], float]:
        return lambda subject: self.at(subject, measurement, key, share)
