"""What ringtap.torch.watch() costs a step of about 20 ms.

Two processes train the same model on one core, and take turns step by step, so that each step is paired with
one that the machine ran at the same pace. One has a recording Monitor and a Watch, and the other has neither.
They trade roles for each round.
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import torch
from torch import nn

import ringtap

STEP_SECONDS = 0.02
WARM_UP = 20  # steps of each round
STEPS = 200
OUTLIER = 0.15  # a pair that differs by more was interrupted. A Watch's dearest step adds far less.

Subject = tuple[nn.Module, Callable[[int], torch.Tensor]]


def transformer() -> Subject:
    layer = nn.TransformerEncoderLayer(64, 4, 256, dropout=0, batch_first=True)
    return nn.TransformerEncoder(layer, 4), lambda batch: torch.randn(batch, 16, 64)


def dense() -> Subject:
    """Many weights for its work, which is the dearest case for the gradient's norm."""
    layers = [each for _ in range(6) for each in (nn.Linear(512, 512), nn.ReLU())]
    return nn.Sequential(*layers), lambda batch: torch.randn(batch, 512)


def time_step(model: nn.Module, optimizer: torch.optim.Optimizer, inputs: torch.Tensor) -> float:
    began = time.perf_counter()
    optimizer.zero_grad()
    (model(inputs) - inputs).square().mean().backward()
    optimizer.step()
    return time.perf_counter() - began


def serve(
    parent: Connection, model: nn.Module, optimizer: torch.optim.Optimizer, inputs: torch.Tensor
) -> None:
    cores = os.sched_getaffinity(0)
    while (is_watched := parent.recv()) is not None:
        with contextlib.ExitStack() as stack:
            os.sched_setaffinity(0, cores)  # for ringtap's threads
            if is_watched:
                directory = stack.enter_context(tempfile.TemporaryDirectory())
                stack.enter_context(ringtap.Monitor(directory=directory)).on_anomaly(lambda _: None)
                ringtap.torch.watch(model, optimizer)
            os.sched_setaffinity(0, {min(cores)})
            while parent.recv():
                parent.send(time_step(model, optimizer, inputs))
        parent.send(None)


def measure(make: Callable[[], Subject], rounds: int) -> None:
    model, make_batch = make()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    batch = 4
    while min(time_step(model, optimizer, make_batch(batch)) for _ in range(25)) < 0.95 * STEP_SECONDS:
        batch += max(batch // 8, 1)
    context = multiprocessing.get_context("fork")
    ends = []
    for _ in range(2):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, model, optimizer, make_batch(batch))).start()
        ends.append(ours)

    def step(end: Connection) -> float:
        end.send(True)
        return float(end.recv())

    shares, plain = [], []
    for _ in range(2 * rounds):
        ends.reverse()
        for end, is_watched in zip(ends, (False, True), strict=True):
            end.send(is_watched)
        pairs = [(step(ends[0]), step(ends[1])) for _ in range(WARM_UP + STEPS)][WARM_UP:]
        shares.append(statistics.fmean(b / a - 1 for a, b in pairs if abs(b / a - 1) < OUTLIER))
        plain += [a for a, _ in pairs]
        for end in ends:
            end.send(False)
            end.recv()
    for end in ends:
        end.send(None)
    both_ways = [(a + b) / 2 for a, b in zip(shares[::2], shares[1::2], strict=True)]
    print(
        f"{make.__name__}: a step takes {1000 * statistics.median(plain):.1f} ms, and a Watch adds "
        f"{statistics.fmean(both_ways):.2%} ± {statistics.stdev(both_ways) / rounds**0.5:.2%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=5, help="in each of which both processes have both roles"
    )
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    for make in (transformer, dense):
        measure(make, rounds)


if __name__ == "__main__":
    main()
