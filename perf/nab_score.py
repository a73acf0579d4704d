"""Score per-row anomaly scores by the NAB v1.1 rule.

The rule, with S(y) = 2 / (1 + exp(5 y)) - 1, and S(y) = -1 for y > 3:

* A row is a detection when its score is >= the threshold.
* The first min(floor(0.15 n), 750) rows of an n-row file are not scored.
* A window of rows a..b (w = b - a + 1) earns only its earliest detection i:
  TP * S(-(b - i + 1) / w) / S(-1). With no detection it costs FN.
* Every detection outside a window earns FP * S((i - b) / (w - 1)), a cost,
  where b and w are the preceding window's; with none before it, -FP.
* The score is 100 * (raw - null) / (perfect - null), where null is -FN and
  perfect is TP for each window.
* One threshold serves the whole corpus. With none given, the one with the
  highest score is chosen, in hindsight, as on the NAB scoreboard.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

PROFILES = {  # name: (TP, FP, FN)
    "standard": (1.0, 0.11, 1.0),
    "reward_low_FP_rate": (1.0, 0.22, 1.0),
    "reward_low_FN_rate": (1.0, 0.11, 2.0),
}

Window = tuple[int, int]


class Result(NamedTuple):
    score: float
    raw: float
    threshold: float
    hits: int
    windows: int
    false_positives: int


def sigmoid(y: float) -> float:
    return -1.0 if y > 3.0 else 2.0 / (1.0 + math.exp(5.0 * y)) - 1.0


def probation(rows: int) -> int:
    return min(math.floor(0.15 * rows), 750)


def window_rows(timestamps: list[str], windows: list[list[str]]) -> list[Window]:
    """Turn [start, end] timestamps into inclusive (first, last) row numbers."""
    seconds = [t[:19] for t in timestamps]
    return [(seconds.index(a[:19]), seconds.index(b[:19])) for a, b in windows]


def row_values(rows: int, windows: list[Window]) -> Iterator[tuple[int, int | None, float]]:
    """Yield (row, window number or None, unweighted value) per scored row."""
    passed = 0  # windows that end before this row
    for i in range(probation(rows), rows):
        while passed < len(windows) and windows[passed][1] < i:
            passed += 1
        if passed < len(windows) and windows[passed][0] <= i:
            a, b = windows[passed]
            yield i, passed, sigmoid(-(b - i + 1) / (b - a + 1)) / sigmoid(-1.0)
        elif passed:
            a, b = windows[passed - 1]
            yield i, None, sigmoid((i - b) / max(b - a, 1))
        else:
            yield i, None, -1.0


def score(
    files: list[tuple[list[float], list[Window]]], threshold: float | None = None, profile: str = "standard"
) -> Result:
    """Score `files`, a list of (per-row scores, windows as row pairs)."""
    tp, fp, fn = PROFILES[profile]
    points, total = [], 0
    for f, (scores, windows) in enumerate(files):
        total += sum(b >= probation(len(scores)) for _, b in windows)
        for i, w, value in row_values(len(scores), windows):
            if threshold is None or scores[i] >= threshold:
                points.append((scores[i], None if w is None else (f, w), value))
    points.sort(key=lambda p: -p[0])

    null, perfect = -fn * total, tp * total
    raw, false_positives = null, 0
    earned: dict[tuple[int, int], float] = {}

    def result(at: float) -> Result:
        normalised = 100.0 * (raw - null) / (perfect - null)
        return Result(normalised, raw, at, len(earned), total, false_positives)

    best = result(math.inf)
    for k, (level, window, value) in enumerate(points):
        if window is None:
            raw += fp * value
            false_positives += 1
        elif tp * value > earned.get(window, -fn):
            raw += tp * value - earned.get(window, -fn)
            earned[window] = tp * value
        last_of_level = k + 1 == len(points) or points[k + 1][0] != level
        if last_of_level and raw > best.raw:
            best = result(level)
    return best if threshold is None else result(threshold)
