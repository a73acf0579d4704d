#!/usr/bin/env python3
"""The inference server under wrk: what ringtap costs it, whether it counts right, and its alarm.

    perf/server_load.py BIN_FOLDER MODEL

The server and a build of it with RINGTAP_DISABLE take turns, for a minute each in all. Then a new one runs
for a minute on end, and is slowed down part-way.
"""

import contextlib
import http.client
import json
import signal
import statistics
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

SCRIPT = Path(__file__).with_suffix(".lua")
TURNS = 75
TURN_SECONDS = 0.8


class Server(NamedTuple):
    process: subprocess.Popen[str]
    url: str
    model: str

    def load(self, seconds: float) -> Any:
        command = [
            "wrk",
            "-t2",
            "-c2",
            f"-d{int(seconds) + 1}s",
            "-s",
            str(SCRIPT),
            self.url + "/infer",
            "--",
        ]
        done = subprocess.run(
            [*command, self.model, str(seconds)], capture_output=True, text=True, check=True
        )
        return json.loads(done.stdout.splitlines()[-1])

    def stats(self) -> Any:
        with contextlib.closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as connection:
            connection.request("GET", "/stats")
            return json.load(connection.getresponse())


@contextlib.contextmanager
def serving(program: Path, model: str) -> Iterator[Server]:
    with subprocess.Popen([program, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield Server(process, process.stdout.readline().split()[-1], model)
        finally:
            process.terminate()
            process.communicate()


def compare(folder: Path, model: str) -> None:
    with (
        serving(folder / "inference_server", model) as on,
        serving(folder / "inference_server_disabled", model) as off,
    ):
        rates: dict[str, list[float]] = {on.url: [], off.url: []}
        for turn in range(1 + TURNS):  # the first loads the model
            for server in (on, off) if turn % 2 else (off, on):
                rates[server.url].append(server.load(TURN_SECONDS)["rate"])
    ratios = [a / b for a, b in zip(rates[on.url][1:], rates[off.url][1:], strict=True)]
    low, median, high = statistics.quantiles(ratios)
    error = statistics.stdev(ratios) / len(ratios) ** 0.5
    print(f"{statistics.median(rates[on.url]):.0f} requests/s; with ringtap over without, in {TURNS} pairs:")
    mean = statistics.mean(ratios)
    print(f"  median {median:.3f}, quartiles {low:.3f} and {high:.3f}, mean {mean:.3f} ± {error:.3f}")


def count_and_slow_down(folder: Path, model: str) -> bool:
    with serving(folder / "inference_server", model) as server:
        before: list[str] = []

        def slow_down() -> None:
            before.extend(server.stats()["anomalies"])
            server.process.send_signal(signal.SIGUSR1)

        threading.Timer(40, slow_down).start()
        answers = server.load(60)["answers"]
        stats = server.stats()
    counted, dropped = stats["models"][model]["inferences"], stats["events"]["dropped"]
    print(f"wrk had {answers} answers, and ringtap counted {counted}; {dropped} events were dropped")
    print(f"anomalies: {len(before)} before the slowdown, {len(stats['anomalies']) - len(before)} after it")
    return bool(counted == answers and dropped == 0)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    compare(Path(sys.argv[1]), sys.argv[2])
    sys.exit(0 if count_and_slow_down(Path(sys.argv[1]), sys.argv[2]) else 1)
