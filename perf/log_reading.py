"""What reading a log costs: `log_reading.py RINGTAP`. Ten times the input must take at most 11 times as long.

Each figure is of the fastest of three rounds, in which the two sizes take turns.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROUNDS = 3
SMALL_MEGABYTES = 10


def training(row: int) -> str:
    loss = 2 + 1000 / (row + 500) + random.gauss(0, 0.02)
    return (
        f"[rank0]:2026-03-02 09:{row // 600 % 60:02}:{row // 10 % 60:02},370 - INFO - \x1b[31mstep: {row}  "
        f"loss: {loss:.4f}  grad_norm: {random.uniform(0.8, 0.9):.4f}  "
        f"memory: 47.30GiB(59.72%)  tps: 5,{row % 50 + 700}"
    )


# Real lines, and then those that would make a careless parser slow or large.
LINES: dict[str, Callable[[int], str]] = {
    "a training log": training,
    "a new name on each line": lambda row: training(row)
    if row < 100
    else f"size of tensor_{row}_weight: 4096",
    "lines of 100 kB, brackets never closed": lambda row: training(row) + " a(['{\"" * 14_000,
}


def write_log(path: Path, line: Callable[[int], str], megabytes: int) -> None:
    with path.open("w") as file:
        row = size = 0
        while size < megabytes * 1e6:
            size += file.write(line(row) + "\n")
            row += 1


def measure(*command: str | Path) -> tuple[float, float]:
    """Seconds, and the peak of memory in MB. A child of Python's would have Python's peak at least."""
    began = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return time.perf_counter() - began, int(done.stderr.split()[-1]) * 1024 / 1e6


def main() -> None:
    ringtap = sys.argv[1]
    random.seed(1)
    print("| Input | MB/s | Time, large over small | Memory in MB: small; large |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "small.log"), Path(folder, "large.log")
        commands = [(name, line, ["analyze"]) for name, line in LINES.items()]
        for name, line, arguments in [
            *commands,
            ("a training log, under `run`", training, ["run", "--", "cat"]),
        ]:
            for path, megabytes in zip(paths, (SMALL_MEGABYTES, 10 * SMALL_MEGABYTES), strict=True):
                write_log(path, line, megabytes)
            rounds = [[measure(ringtap, *arguments, path) for path in paths] for _ in range(ROUNDS)]
            (short, small), (long, large) = (min(each) for each in zip(*rounds, strict=True))
            speed = 10 * SMALL_MEGABYTES / long
            print(
                f"| {name} | {speed:.0f} | {long / short:.1f} | {small:.0f}; {large:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
