"""The Python package's calls beside prometheus_client's; tensors on a GPU; reading; merging ranks."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit

import prometheus_client
import torch

import ringtap

CALLS = 2000  # of a burst, which a ring holds
ROUNDS = 300
BASELINE = "histogram.observe(0.3)"
STATEMENTS = [
    "ringtap.value('queue_depth', 0.3)",
    "ringtap.training.step(step=step, loss=0.3)",
    "ringtap.training.step(step=step, epoch=1, loss=0.3, grad_norm=0.3, learning_rate=0.3, tokens=512)",
    "ringtap.training.step(step=step, loss=tensor)",
    "ringtap.training.step(step=step, loss=loss_with_graph)",
    "series.record(0.3)",
    "with ringtap.scope('train_step'): pass",
    "with ringtap.inference.span('small'): pass",
    "with ringtap.inference.span('small', request_id='req-1', tags={'tenant': 'acme'}): pass",
    "with ringtap.inference.span('small') as request: request.input_tokens = 12; request.add_tokens(1)",
    "ringtap.count('cache_miss')",
]
STEPS = 5_000_000
# The peak is that of the whole process, with the interpreter and pandas.
READING = """
import re, sys, timeit, pandas, ringtap
print(timeit.timeit(lambda: ringtap.read(sys.argv[1]).to_pandas(), number=1))
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024)
print(timeit.timeit(lambda: ringtap.analyze(sys.argv[1]), number=1))
"""


def compare_calls() -> None:
    """Each time has the loop's own cost in it."""
    histogram = prometheus_client.Histogram("depth", "")
    names = {"ringtap": ringtap, "histogram": histogram, "series": ringtap.Series("depth")}
    names |= {"step": 7, "tensor": torch.tensor(0.3)}
    names["loss_with_graph"] = torch.ones(4, dtype=torch.bfloat16, requires_grad=True).mean()
    baseline = timeit.Timer(BASELINE, globals=names)
    print(f"{'ns':>7} {'observe':>8} {'ratio':>6}")
    with ringtap.Monitor() as monitor:
        for statement in STATEMENTS:
            timer = timeit.Timer(statement, globals=names)
            pairs = []
            for _ in range(ROUNDS):
                pairs.append((timer.timeit(CALLS) / CALLS * 1e9, baseline.timeit(CALLS) / CALLS * 1e9))
                monitor.flush()
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            print(f"{ours:7.0f} {theirs:8.0f} {statistics.median(a / b for a, b in pairs):6.3f}  {statement}")
    if monitor.counts().dropped:
        raise SystemExit("events were dropped")


def compare_gpu_steps() -> None:
    """Stretches of 40 steps take turns with and without three tensors a step."""
    matrix = torch.randn(2048, 2048, device="cuda")

    def stretch(logs: bool) -> float:
        began = time.perf_counter()
        for step in range(40):
            for _ in range(32):
                product = matrix @ matrix
            loss, norm, rate = product.mean(), product.norm(), product.max()
            if logs:
                ringtap.training.step(step=step, loss=loss, grad_norm=norm, learning_rate=rate)
        torch.cuda.synchronize()
        return (time.perf_counter() - began) / 40

    with ringtap.Monitor():
        pairs = [(stretch(True), stretch(False)) for _ in range(21)]
    ratio = statistics.median(a / b for a, b in pairs)
    print(
        f"\nA step of {statistics.median(b for _, b in pairs) * 1e3:.1f} ms takes {ratio:.4f} times as long"
    )


def read_into_pandas() -> None:
    """Each measurement has a process of its own, as a peak of memory never falls."""
    noise = random.Random(1)
    print(f"\n{STEPS:,} steps\n fields  analyze s  to_pandas s  ratio  bytes an event")
    for more in ({}, {"epoch": 1, "grad_norm": 0.5, "learning_rate": 3e-4, "tokens": 512}):
        with tempfile.TemporaryDirectory() as directory:
            with ringtap.Monitor(directory=directory, overflow="block"):
                for step in range(STEPS):
                    ringtap.training.step(step=step, loss=noise.gauss(2, 0.02), **more)  # type: ignore[arg-type]
            runs = [subprocess.check_output([sys.executable, "-c", READING, directory]) for _ in range(5)]
        reading, peak, analysis = (
            statistics.median(map(float, each)) for each in zip(*map(bytes.split, runs), strict=True)
        )
        print(f"{2 + len(more):7} {analysis:10.2f} {reading:12.2f} {reading / analysis:6.2f}", end="")
        print(f"{peak / STEPS:16.0f}")


def merge_ranks() -> None:
    noise = random.Random(1)
    print(f"\n{'ranks':>7} {'events':>10} {'seconds':>8} {'ns an event':>12}")
    with tempfile.TemporaryDirectory() as directory:
        events = 0
        for rank in range(256):
            with ringtap.Monitor(directory=directory, rank=rank, overflow="block") as monitor:
                for step in range(4000):
                    with ringtap.scope("all_reduce"):
                        pass
                    ringtap.training.step(step=step, loss=9 if step % 500 == 499 else noise.gauss(2, 0.02))
            events += monitor.counts().delivered
            if rank + 1 in (16, 64, 256):
                seconds = min(timeit.repeat(lambda: analyze(directory), number=1, repeat=3))
                print(f"{rank + 1:7} {events:10,} {seconds:8.2f} {seconds / events * 1e9:12.0f}")


def analyze(directory: str) -> None:
    subprocess.run([ringtap.prefix / "bin/ringtap", "analyze", directory], check=True, capture_output=True)


if __name__ == "__main__":
    compare_calls()
    if torch.cuda.is_available():
        compare_gpu_steps()
    read_into_pandas()
    merge_ranks()
