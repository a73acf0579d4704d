#!/usr/bin/env python3
"""gunicorn with four workers under wrk, one of them killed midway: what does a real Prometheus count?

If a worker holds the port of the metrics, that one is killed. Afterwards the server is left idle,
and the CPU time of ringtap's threads is measured.
"""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

WORKERS = 4
LOAD_SECONDS = 20
IDLE_SECONDS = 10
CONNECTIONS = 8
APP = """
import ringtap
monitor = ringtap.Monitor()

def app(environ, start_response):
    with ringtap.inference.span(model="small"):
        start_response("200 OK", [("Content-Length", "2")])
        return [b"ok"]
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running(command: list[str], folder: Path, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | variables, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def ask(port: int, query: str) -> Any:
    """The values of the only series in Prometheus's answer, or none."""
    url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
    with contextlib.suppress(OSError, IndexError):
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)
        return [float(value) for _, value in json.load(reply)["data"]["result"][0]["values"]]
    return []


def workers_of(master: int) -> list[int]:
    listed = subprocess.run(["pgrep", "-P", str(master)], capture_output=True, text=True, check=True)
    return [int(pid) for pid in listed.stdout.split()]


def threads_of(pid: int) -> dict[str, Path]:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {f"{(task / 'comm').read_text().strip()} {task.name}": task for task in tasks}


def ringtaps_cpu_seconds(pid: int) -> float:
    own = [task for name, task in threads_of(pid).items() if name.startswith("ringtap")]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in own) / 1e9


def measure(folder: Path, *flags: str) -> bool:
    web, metrics, prometheus = free_port(), free_port(), free_port()
    job = {"job_name": "server", "static_configs": [{"targets": [f"127.0.0.1:{metrics}"]}]}
    (folder / "app.py").write_text(APP)
    (folder / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})
    )
    gunicorn = [sys.executable, "-m", "gunicorn", "app:app", f"-w{WORKERS}", f"-b127.0.0.1:{web}", *flags]
    scraper = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with running(gunicorn, folder, RINGTAP_PROMETHEUS=str(metrics), HOME=str(folder)) as server:
        with running([*scraper, f"--web.listen-address=127.0.0.1:{prometheus}"], folder):
            deadline = time.monotonic() + 60
            while not any(ask(prometheus, "up[1m]")):
                if time.monotonic() > deadline:
                    sys.exit("Prometheus has not scraped the server")
                time.sleep(0.5)
            wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{LOAD_SECONDS}s", f"http://127.0.0.1:{web}/"]
            with subprocess.Popen(wrk, stdout=subprocess.PIPE, text=True) as load:
                time.sleep(LOAD_SECONDS / 2)
                victim = max(workers_of(server.pid), key=lambda pid: "ringtap-serve" in str(threads_of(pid)))
                os.kill(victim, signal.SIGKILL)
                answered = int(re.findall(r"(\d+) requests in", load.communicate()[0])[0])
            time.sleep(4)
            counts = ask(prometheus, "ringtap_inference_requests_total[5m]")

        before = {pid: ringtaps_cpu_seconds(pid) for pid in workers_of(server.pid)}
        time.sleep(IDLE_SECONDS)
        idle = sorted((ringtaps_cpu_seconds(pid) - used) / IDLE_SECONDS for pid, used in before.items())

    lost = answered - int(counts[-1])
    lost_seconds = lost / (answered / LOAD_SECONDS / WORKERS)
    print(" ".join(["gunicorn", *flags]))
    print(f"  wrk had {answered} answers, and Prometheus counted {counts[-1]:.0f}")
    print(f"  the difference is {lost_seconds:.2f} s of one worker's requests")
    print(
        f"  the counter {'never went' if counts == sorted(counts) else 'WENT'} back in {len(counts)} scrapes"
    )
    print("  idle, of a core for each worker: " + ", ".join(f"{share:.3%}" for share in idle))
    return counts == sorted(counts) and lost >= -CONNECTIONS and lost_seconds <= 1  # wrk leaves some unread


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as preloaded:
        results = [measure(Path(plain)), measure(Path(preloaded), "--preload")]
    sys.exit(0 if all(results) else 1)
