"""What ringtap.torch.watch() costs a step of about 20 ms, in paired stretches of one run.

Each pair has a stretch with a Watch and one without, in random order. A recording Monitor lives throughout.
"""

import argparse
import contextlib
import random
import statistics
import tempfile
import time
from collections.abc import Callable

import torch
from torch import nn

import ringtap

STEP_SECONDS = 0.02
WARM_UP = 12  # steps of each stretch, in which a new Watch learns the model
STRETCH = 40


def dense() -> tuple[nn.Module, Callable[[int], torch.Tensor]]:
    """Many weights for its work, which is the dearest case for the gradient's norm."""
    layers = [each for _ in range(6) for each in (nn.Linear(512, 512), nn.ReLU())]
    return nn.Sequential(*layers), lambda batch: torch.randn(batch, 512)


def transformer() -> tuple[nn.Module, Callable[[int], torch.Tensor]]:
    layer = nn.TransformerEncoderLayer(64, 4, 256, dropout=0, batch_first=True)
    return nn.TransformerEncoder(layer, 4), lambda batch: torch.randn(batch, 16, 64)


def measure(name: str, model: nn.Module, make_batch: Callable[[int], torch.Tensor], pairs: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def stretch(inputs: torch.Tensor, steps: int) -> float:
        times = []
        for _ in range(steps):
            began = time.perf_counter()
            optimizer.zero_grad()
            (model(inputs) - inputs).square().mean().backward()
            optimizer.step()
            times.append(time.perf_counter() - began)
        return statistics.fmean(times)

    batch = 4
    while stretch(inputs := make_batch(batch), 8) < STEP_SECONDS or stretch(inputs, 8) < STEP_SECONDS:
        batch += max(batch // 8, 1)
    ratios, plain = [], []
    for _ in range(pairs):
        seconds = {}
        for is_watched in random.sample([False, True], 2):
            with ringtap.torch.watch(model, optimizer) if is_watched else contextlib.nullcontext():
                stretch(inputs, WARM_UP)
                seconds[is_watched] = stretch(inputs, STRETCH)
        ratios.append(seconds[True] / seconds[False] - 1)
        plain.append(seconds[False])
    medians = sorted(statistics.median(random.choices(ratios, k=pairs)) for _ in range(1000))
    print(
        f"{name}: a step takes {1000 * statistics.median(plain):.1f} ms, and a Watch adds "
        f"{statistics.median(ratios):+.2%} (95%: {medians[25]:+.2%} to {medians[974]:+.2%}; {pairs} pairs)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=60)
    pairs = parser.parse_args().pairs
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as directory, ringtap.Monitor(directory=directory) as monitor:
        monitor.on_anomaly(lambda _: None)  # the machine's own changes of pace
        for make in (transformer, dense):
            measure(make.__name__, *make(), pairs)


if __name__ == "__main__":
    main()
