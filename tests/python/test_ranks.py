import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import ringtap

EXAMPLE = Path(os.path.abspath(__file__)).parents[2] / "examples" / "transformer.py"


def loss_anomalies(report):
    return [each for each in report.anomalies if each.series == "training.step.loss"]


def test_the_example_finds_its_bad_batch_live():
    done = subprocess.run(
        [sys.executable, EXAMPLE, "--bad-batch=150"], capture_output=True, text=True, check=True
    )
    assert "rank 0: training.step.loss spiked" in done.stdout
    assert [each.step for each in loss_anomalies(ringtap.analyze("runs/transformer"))] == [150]


def test_under_torchrun_a_spike_and_a_slow_rank_are_put_down_to_their_own():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=4"]
        + ["--master-addr=127.0.0.1", f"--master-port={port}", EXAMPLE]
        + ["--bad-batch=150", "--bad-rank=3", "--slow-rank=1"],
        check=True,
        timeout=280,
    )
    report = ringtap.analyze("runs/transformer")
    (spike,) = loss_anomalies(report)
    assert (spike.labels, spike.step, spike.incident.ranks, spike.incident.of_ranks) == (
        {"rank": "3"},
        150,
        1,
        4,
    )
    (straggler,) = (each for each in report.anomalies if each.kind == "straggler")
    assert (straggler.labels, 'most in "load"' in straggler.message) == ({"rank": "1"}, True)

    subprocess.run([sys.executable, "-m", "ringtap", "report", "runs/transformer"], check=True)
    page = Path("report.html").read_text()
    assert "On rank 3 alone" in page and "Rank 1 is slower" in page


@pytest.mark.parametrize("variable", ["RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "RINGTAP_RANK"])
def test_ranks_merge_across_a_restart_and_a_fault_of_all_is_told_once(monkeypatch, variable):
    for restart, steps in enumerate([range(600), range(500, 1000)]):
        for rank in range(3):
            monkeypatch.setenv(variable, str(rank))
            monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", str(restart))
            with ringtap.Monitor(directory="run"):
                for step in steps:
                    ringtap.training.step(step=step, loss=9 if step == 700 else 2 + step % 8 / 64)
    report = ringtap.analyze("run")
    assert [report.find("training.step.loss", rank=str(rank)).count for rank in range(3)] == [1100] * 3
    assert [each.incident.ranks for each in loss_anomalies(report)] == [3] * 3
    assert str(report).count("as on all 3 ranks, training.step.loss spiked") == 1
