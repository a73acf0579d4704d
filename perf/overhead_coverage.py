#!/usr/bin/env python3
"""Whether the interval of `ringtap overhead -- COMMAND` holds the truth, on the training example.

    perf/overhead_coverage.py BIN_FOLDER [RUNS]

The example runs with a planted cost of 2%, and with none, in turns. Its emits have a cost of their own, which
it measures with a stopwatch in a plain run. The truth is the sum of the two.
"""

import json
import re
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

PLANTED_PERCENT = (2, 0)
LEAST_SHARE = 0.9  # of the runs, whose interval must hold the truth


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def describe(reports: list[Any], key: str, truth: float) -> bool:
    intervals = [{name: 100 * share for name, share in report[key].items()} for report in reports]
    held = sum(each["low"] <= truth <= each["high"] for each in intervals)
    widths = sorted(each["high"] - each["low"] for each in intervals)
    print(
        f"  {key:9} holds it in {held} of {len(reports)}; median estimate "
        f"{statistics.median(each['estimate'] for each in intervals):+.2f}%; "
        f"width {statistics.median(widths):.2f} points ({widths[0]:.2f} to {widths[-1]:.2f})"
    )
    return held >= LEAST_SHARE * len(reports)


def main(folder: Path, runs: int) -> bool:
    example = folder / "training_loop"
    own_percent = float(re.findall(r"or (-?[\d.]+)%\.$", output_of(example))[0])
    reports: dict[int, list[Any]] = {planted: [] for planted in PLANTED_PERCENT}
    for _ in range(runs):
        for planted, each in reports.items():
            command = (folder / "ringtap", "overhead", "--json", "--", example, "--plant", planted)
            each.append(json.loads(output_of(*command)))

    is_met = True
    for planted, each in reports.items():
        truth = planted + own_percent
        slower = sum(report["verdict"] == "slower" for report in each)
        print(f"{planted}% planted, so the truth is {truth:.2f}%. Found slower in {slower} of {runs} runs.")
        is_met &= describe(each, "slowdown", truth)
        describe(each, "overall", truth)
    return is_met


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    sys.exit(0 if main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) == 3 else 10) else 1)
