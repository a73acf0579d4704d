"""A Hugging Face script that has never heard of ringtap, under `ringtap run`."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ringtap

# The labels of step 80 are wrong. It waits for input at step 90, so the alarm must come while it runs.
SCRIPT = """
import sys, torch, transformers

class Model(torch.nn.Linear):
    def forward(self, x, labels):
        return {"loss": torch.nn.functional.mse_loss(super().forward(x), labels)}

class Rows(torch.utils.data.IterableDataset):
    def __iter__(self):
        for row in range(64 * 101):
            x = torch.randn(4)
            yield {"x": x, "labels": x.sum(0, keepdim=True) + torch.randn(1) + 30 * (row // 64 == 79)}

class Wait(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if state.global_step == 90:
            sys.stdin.readline()

transformers.set_seed(1)
arguments = transformers.TrainingArguments(
    "out", max_steps=100, logging_steps=1, per_device_train_batch_size=64, learning_rate=0.05, use_cpu=True,
    save_strategy="no", report_to="none",
)
transformers.Trainer(Model(4, 1), arguments, train_dataset=Rows(), callbacks=[Wait()]).train()
sys.exit(3)
"""
RUN = [ringtap.prefix / "bin" / "ringtap", "run", "-q", "--"]


def start(command, on_terminal):
    ours, its = pty.openpty() if on_terminal else os.pipe()
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=its, stderr=its)
    os.close(its)
    return process, ours


def read(descriptor, until=None):
    text = b""
    try:
        while not (until and until in text) and (piece := os.read(descriptor, 65536)):
            text += piece
    except OSError:  # which is how a terminal ends
        pass
    return text


def losses_in(text):
    return re.findall(rb"\{'loss'.*?\}\r?\n", text)


@pytest.mark.parametrize("on_terminal", [False, True])
def test_it_is_told_of_a_bad_batch_while_it_runs_and_prints_what_it_would_have(on_terminal):
    Path("train.py").write_text(SCRIPT)
    results = []
    for run in ([], RUN):
        process, output = start([*run, sys.executable, "train.py"], on_terminal)
        early = read(output, until=b"roll back") if run else b""
        process.stdin.close()
        results.append((losses_in(early + read(output)), process.wait()))
        os.close(output)
    assert re.search(rb"ringtap: critical spike: loss spiked .* at row 79 ", early)
    assert results[1] == results[0] and len(results[0][0]) == 100 and results[0][1] == 3
