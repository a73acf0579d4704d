"""Trains a small network with one more line, and breaks it in one of five ways.

python examples/watched_job.py --fault nan
"""

import argparse
import gc
import os
import time

import torch
from torch import nn

import ringtap

ONSET = 300  # the step at which the fault begins


class Data(torch.utils.data.Dataset[tuple[torch.Tensor, torch.Tensor]]):
    delay = 0.0

    def __len__(self) -> int:
        return 100

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        if self.delay:
            time.sleep(self.delay)
        inputs = torch.randn(256, 32)
        return inputs, (inputs[:, :4] + torch.randn(256, 4)).argmax(dim=1)


class Scale(nn.Module):
    divisor = 1.0

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs / self.divisor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fault", choices=["loader", "gc", "nan", "frozen", "leak"])
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--lr", type=float, default=0.001)
    parser.add_argument("--directory", default="runs/watched")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    data, scale, kept = Data(), Scale(), []
    model = nn.Sequential()
    model.add_module("embed", nn.Linear(32, 256))
    model.add_module("block", nn.Sequential(nn.ReLU(), nn.Linear(256, 256), scale, nn.ReLU()))
    model.add_module("head", nn.Linear(256, 4))
    optimizer = torch.optim.Adam(model.parameters(), lr=arguments.lr)
    loader = torch.utils.data.DataLoader(data, batch_size=None)

    os.makedirs(arguments.directory, exist_ok=True)
    with ringtap.Monitor(directory=arguments.directory, config={"lr": arguments.lr}) as monitor:
        monitor.on_anomaly(lambda anomaly: print(f"{anomaly.severity}: {anomaly}"))
        ringtap.torch.watch(model, optimizer)

        for epoch in range(arguments.steps // len(data)):
            for step, (inputs, labels) in enumerate(loader, epoch * len(data)):
                fault = arguments.fault if step >= ONSET else None
                data.delay = 0.05 if fault == "loader" else 0
                scale.divisor = 0 if fault == "nan" else 1
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(inputs), labels).backward()  # type: ignore[no-untyped-call]
                if arguments.fault != "frozen":
                    optimizer.step()
                if fault == "gc" and step % 10 == 0:
                    gc.collect()
                if fault == "leak":
                    kept.append(torch.ones(100_000))
            with torch.no_grad():
                inputs, labels = data[0]
                ringtap.log({"eval_loss": nn.functional.cross_entropy(model(inputs), labels)}, step=step)
            torch.save(model.state_dict(), f"{arguments.directory}/checkpoint.pt")


if __name__ == "__main__":
    main()
