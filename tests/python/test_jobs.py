"""Jobs of four ranks under torchrun: a rank that hangs, and a guard that skips."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import ringtap

EXAMPLE = Path(os.path.abspath(__file__)).parents[2] / "examples" / "transformer.py"


def torchrun(ranks, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    return [*launcher, "--master-addr=127.0.0.1", f"--master-port={port}", *map(str, arguments)]


def test_one_message_names_the_rank_that_hangs_live_and_after_all_are_killed():
    line = next(
        number for number, text in enumerate(EXAMPLE.read_text().splitlines(), 1) if "for ever" in text
    )
    command = [ringtap.prefix / "bin" / "ringtap", "run", "-q", "-o", "run", "--"]
    command += torchrun(4, EXAMPLE, "--directory=run", "--hung-rank=2")
    environment = os.environ | {"RINGTAP_STALL_SECONDS": "3"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as job:
        try:
            told = next(each for each in job.stderr if " stall: " in each)
        finally:
            for process in ringtap.analyze("run").processes:
                os.kill(int(process.properties.pid), signal.SIGKILL)
        rest = job.stderr.read()
    assert " stall: " not in rest

    (stall,) = (each for each in ringtap.analyze("run").anomalies if each.kind == "stall")
    for message in (told.removeprefix("ringtap: critical stall: "), stall.message):
        assert message.startswith('Rank 2 hangs in "load" (for ')
        assert f"at transformer.py:{line} in train" in message
        assert 'The other 3 ranks wait for it in "backward"' in message
    assert (stall.labels, stall.incident.ranks, stall.incident.of_ranks) == ({"rank": "2"}, 1, 4)


GUARDED = """
    import json, math, pathlib, torch, ringtap
    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()
    torch.manual_seed(rank)
    inner = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    model = torch.nn.parallel.DistributedDataParallel(inner)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    guard, alone, skipped, own = ringtap.LossGuard(), ringtap.LossGuard(), [], []
    with ringtap.Monitor(directory="run"):
        ringtap.torch.watch(model, optimizer)
        for step in range(130):
            if (rank, step) == (1, 120):
                inner[1].register_forward_hook(lambda _, __, output: output * math.nan)
            optimizer.zero_grad()
            loss = (model(torch.randn(512, 8)) - torch.randn(512, 1)).square().mean()
            loss = loss * {(0, 60): 100, (1, 90): math.nan}.get((rank, step), 1)
            if step < 120 and alone.check(loss, group=False).skip:
                own.append(step)
            if step < 120 and guard.check(loss).skip:
                skipped.append(step)
                continue
            loss.backward()
            optimizer.step()
            if step == 119:
                weights = [each.tolist() for each in inner.parameters()]
    pathlib.Path(f"{rank}.json").write_text(json.dumps([skipped, own, weights]))
    torch.distributed.destroy_process_group()
"""


def test_all_ranks_skip_a_step_or_none_does_and_a_nan_is_put_down_to_its_rank_and_layer():
    Path("guarded.py").write_text(textwrap.dedent(GUARDED))
    subprocess.run(torchrun(2, "guarded.py"), check=True, timeout=240)
    first, second = (json.loads(Path(f"{rank}.json").read_text()) for rank in range(2))
    assert (first[0], second[0], first[1], second[1]) == ([60, 90], [60, 90], [60], [90])
    assert first[2] == second[2]

    report = ringtap.analyze("run")
    layers = {
        each.labels["rank"]: [evidence.name for evidence in each.evidence if evidence.kind == "layer"]
        for each in report.anomalies
        if each.kind == "nonfinite"
    }
    assert layers == {"1": ["1"], "0": []}
    assert "On rank 1, as on all 2 ranks" in str(report) and 'the layer "1"' in str(report)
    assert [each.skipped_steps for each in report.training] == [3, 3]


def test_follow_gives_what_comes_and_ends_with_the_run():
    monitor = ringtap.Monitor(directory="run")
    ringtap.value("loss", 1.0)
    monitor.flush()
    news = ringtap.follow("run")
    ringtap.value("loss", float("nan"))
    assert next(news).kind == "nonfinite"
    monitor.stop()
    assert list(news) == []
