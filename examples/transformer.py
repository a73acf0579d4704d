"""A small transformer learns to reverse a sequence, and ringtap watches.

python examples/transformer.py --bad-batch 150
torchrun --standalone --nproc-per-node 4 examples/transformer.py --bad-batch 150 --bad-rank 3 --slow-rank 1
ringtap analyze runs/transformer
"""

import argparse
import os
import time

import torch
from torch import distributed, nn

import ringtap

SYMBOLS = 16
LENGTH = 8
WIDTH = 32
BATCH = 16


class Reverser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.symbols = nn.Embedding(SYMBOLS, WIDTH)
        self.places = nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.layer = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(WIDTH, SYMBOLS)

    def forward(self, symbols: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.layer(self.symbols(symbols) + self.places))
        return logits.transpose(1, 2)


def make_batch(is_bad: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The target is the input backwards, with a tenth of it noise. A bad batch is all noise."""
    inputs, noise = torch.randint(SYMBOLS, (2, BATCH, LENGTH))
    return inputs, torch.where(torch.rand(BATCH, LENGTH) < (1 if is_bad else 0.1), noise, inputs.flip(1))


def train(arguments: argparse.Namespace, rank: int, device: torch.device) -> None:
    torch.manual_seed(rank)
    model: nn.Module = Reverser().to(device)
    if distributed.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)

    ringtap.training.start()
    for step in range(arguments.steps):
        with ringtap.scope("load"):
            inputs, targets = make_batch(step == arguments.bad_batch and rank == arguments.bad_rank)
            if rank == arguments.slow_rank:
                time.sleep(0.05)
            if rank == arguments.hung_rank and step == 50:
                time.sleep(1e9)  # for ever
        with ringtap.scope("forward", device=device):
            loss = nn.functional.cross_entropy(model(inputs.to(device)), targets.to(device))
        with ringtap.scope("backward", device=device):  # with the all-reduce in it
            loss.backward()  # type: ignore[no-untyped-call]
        grad_norm = nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        ringtap.training.step(step=step, loss=loss, grad_norm=grad_norm, tokens=inputs.numel())
    ringtap.training.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--directory", default="runs/transformer")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--bad-batch", type=int, metavar="STEP", help="corrupt the batch of this step")
    parser.add_argument("--bad-rank", type=int, default=0, help="on this rank")
    parser.add_argument("--slow-rank", type=int, help="slow this rank's data down")
    parser.add_argument("--hung-rank", type=int, help="let this rank's data stop coming, at step 50")
    arguments = parser.parse_args()

    rank, local_rank = int(os.environ.get("RANK", 0)), int(os.environ.get("LOCAL_RANK", 0))
    has_gpus = torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    device = torch.device(f"cuda:{local_rank}" if has_gpus else "cpu")
    if has_gpus:
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        distributed.init_process_group("nccl" if has_gpus else "gloo")

    with ringtap.Monitor(directory=arguments.directory) as monitor:
        if arguments.hung_rank is None:  # which only `ringtap run` can tell from the ranks that wait for it
            monitor.on_anomaly(lambda anomaly: print(f"rank {rank}: {anomaly}"))
        train(arguments, rank, device)
    if rank == 0:
        print(monitor.snapshot())
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
