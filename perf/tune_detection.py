#!/usr/bin/env python3
"""Check the parameters in backends/detect/parameters.hpp, with a build that reads them from the environment.

    cmake --preset tuning && cmake --build build/tuning --target bin/ringtap ringtap_tests
    RINGTAP_TEST_DATA=FOLDER perf/tune_detection.py build/tuning each [PART]...
    RINGTAP_TEST_DATA=FOLDER perf/tune_detection.py build/tuning halves

each: halves and doubles each parameter in turn, or those of some parts, and says which test fails or which
score moves. The exit status is 1 if some change does neither.

halves: chooses the parameters on half of the repositories and services, scores the other half, and swaps.
The search starts from values that are each off by a random factor of up to 2, so that what only the other
half has taught is lost.
"""

import concurrent.futures
import functools
import json
import os
import random
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import field_score
from score_detection import DATA, SUITES, analyzer

Factors = dict[str, float]  # on the shipped values
Source = TypeVar("Source", field_score.Run, field_score.Metric)

HEADER = Path(__file__).parent.parent / "backends/detect/parameters.hpp"
SHIPPED = {
    f"{part}_{name}": float(value)
    for part, name, value in re.findall(
        r"^RINGTAP_PARAMETER\((\w+),\s*(\w+),\s*([\d.]+)\)", HEADER.read_text(), re.M
    )
}
WHOLE = re.compile(r"samples|youngest|points|longest_(period|block|stride)|count$")
GRID = [0.5, 0.7, 1, 1.4, 2]


def variables(factors: Factors) -> dict[str, str]:
    values = {name: SHIPPED[name] * factor for name, factor in factors.items()}
    return {
        f"TUNE_{name}": str(round(value) if WHOLE.search(name) else value) for name, value in values.items()
    }


def failing_test(build: Path, factors: Factors) -> str | None:
    command = [str(build / "tests/ringtap_tests"), "--gtest_brief=1", "--gtest_fail_fast"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables(factors)})
    if done.returncode < 0:
        sys.exit(f"the tests crash with {factors}")
    failed = re.search(r"FAILED +\] (\S+)", done.stdout)
    return failed[1] if failed else None


def check_each(build: Path, parts: Sequence[str]) -> bool:
    ringtap = str(build / "bin/ringtap")
    if test := failing_test(build, {}):
        sys.exit(f"{test} fails with the shipped values")
    shipped = {suite: score(analyzer(ringtap)) for suite, score in SUITES.items()}

    def effect_of(change: tuple[str, float]) -> str | None:
        factors = dict([change])
        if test := failing_test(build, factors):
            return f"fails {test}"
        anomalies = analyzer(ringtap, variables(factors))
        return next(
            (f"moves {suite}" for suite, score in SUITES.items() if score(anomalies) != shipped[suite]), None
        )

    changes = [
        (name, factor) for name in SHIPPED if name.startswith(tuple(parts) or "") for factor in (0.5, 2)
    ]
    idle = 0
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        for (name, factor), effect in zip(changes, pool.map(effect_of, changes), strict=True):
            print(f"{name} x {factor}: {effect or 'NO EFFECT'}", flush=True)
            idle += effect is None
    print(f"{len(changes) - idle} of {len(changes)} changes fail a test or move a score")
    return idle == 0


def merit_of_runs(score: dict[str, Any]) -> float:
    faults = score["medium_runs"] + score["high_runs"] + score["silent"] + score["false_alarms"] / 4
    return float(score["caught"] - faults)


def choose(merit: Callable[[Factors], float], names: Sequence[str], seed: int) -> Factors:
    """One pass over the parameters. Each takes the middle of the values that do best, unless all do alike."""
    source = random.Random(seed)
    factors = {name: source.choice(GRID) for name in names}
    for name in source.sample(list(names), len(names)):
        merits = [merit({**factors, name: factor}) for factor in GRID]
        best = [factor for factor, each in zip(GRID, merits, strict=True) if each == max(merits)]
        if len(best) != len(GRID):
            factors[name] = best[len(best) // 2]
    return factors


def cross_validate(
    ringtap: str,
    corpus: list[Source],
    score: Callable[[field_score.Analyze, list[Source]], dict[str, Any]],
    merit: Callable[[dict[str, Any]], float],
    parts: tuple[str, ...],
) -> None:
    sources = sorted({each.source for each in corpus})
    halves = [[each for each in corpus if each.source in sources[first::2]] for first in (0, 1)]

    def scored(half: int, factors: Factors) -> dict[str, Any]:
        return score(analyzer(ringtap, variables(factors)), halves[half])

    def chosen_on(half: int) -> Factors:
        names = [name for name in SHIPPED if name.startswith(parts)]
        return choose(lambda factors: merit(scored(half, factors)), names, half)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        for half, factors in enumerate(pool.map(chosen_on, (0, 1))):
            print(f"chosen on half {half + 1}, scored on the other:", json.dumps(scored(1 - half, factors)))
            print("  shipped, on that other half:", json.dumps(scored(1 - half, {})), flush=True)


def check_halves(build: Path) -> None:
    validate = functools.partial(cross_validate, str(build / "bin/ringtap"))
    validate(field_score.runs_in(DATA / "field"), field_score.score_runs, merit_of_runs, ("",))
    gauges = ("policy", "envelope", "gauge", "stuck")
    validate(
        field_score.metrics_in(DATA / "field"), field_score.score_metrics, lambda score: score["f1"], gauges
    )


if __name__ == "__main__":
    if not (DATA / "field").is_dir() or len(sys.argv) < 3 or sys.argv[2] not in ("each", "halves"):
        sys.exit(__doc__)
    if sys.argv[2] == "each":
        sys.exit(0 if check_each(Path(sys.argv[1]), sys.argv[3:]) else 1)
    check_halves(Path(sys.argv[1]))
