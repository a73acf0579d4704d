"""The share of one core that following 64 ranks takes: `ringtap top` in tmux, and `analyze --follow`.

Each rank is a process that emits what a Watch does, for a step of 20 ms.
"""

import argparse
import multiprocessing
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import ringtap

RINGTAP = ringtap.prefix / "bin" / "ringtap"
STEP_SECONDS = 0.02
SETTLING_SECONDS = 5


def train(directory: str, rank: int, until: float) -> None:
    parts = {"data": 0.001, "forward": 0.006, "backward": 0.01, "optimizer": 0.002, "gc": 0, "other": 0.001}
    with ringtap.Monitor(directory=directory, rank=rank, ring_bytes=65536) as monitor:
        monitor.on_anomaly(lambda _: None)
        began, step = time.monotonic(), 0
        while time.monotonic() < until:
            ringtap.training.update(grad_norm=random.gauss(1, 0.1), learning_rate=0.001)
            ringtap.training.step(step=step, loss=random.gauss(2 + 100 / (step + 50), 0.02))
            seconds = {name: random.gauss(1, 0.05) * each for name, each in parts.items()}
            ringtap.training.parts(step=step, **seconds)
            ringtap.training.memory(host_bytes=1e9)
            step += 1
            time.sleep(max(began + step * STEP_SECONDS - time.monotonic(), 0))


def cpu_seconds(pid: int) -> float:
    return (
        sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        directory = os.environ["RINGTAP_SHM_DIR"] = folder
        until = time.monotonic() + arguments.seconds + 2 * SETTLING_SECONDS
        ranks = [
            multiprocessing.Process(target=train, args=(directory, rank, until))
            for rank in range(arguments.ranks)
        ]
        for rank in ranks:
            rank.start()
        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/tmux"]
        new = [
            "new-session",
            "-d",
            "-P",
            "-F",
            "#{pane_pid}",
            "-x",
            "120",
            "-y",
            "40",
            str(RINGTAP),
            "top",
            directory,
        ]
        top = int(subprocess.check_output([*tmux, *new]))
        with subprocess.Popen(
            [RINGTAP, "analyze", directory, "--follow"], stdout=subprocess.DEVNULL
        ) as follower:
            time.sleep(SETTLING_SECONDS)
            pids = {"top": top, "analyze --follow": follower.pid}
            before = {name: cpu_seconds(pid) for name, pid in pids.items()}
            time.sleep(arguments.seconds)
            for name, pid in pids.items():
                print(f"{name}: {(cpu_seconds(pid) - before[name]) / arguments.seconds:.1%} of a core")
            print(subprocess.check_output([*tmux, "capture-pane", "-p"], text=True).splitlines()[0])
            follower.kill()
        subprocess.run([*tmux, "kill-server"], check=True)
        for rank in ranks:
            rank.join()


if __name__ == "__main__":
    main()
