"""The manual's Python runs, and its guides print what it shows. support/manual.py has the rules."""

import dataclasses
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import ringtap

sys.path.append(str(Path(os.path.abspath(__file__)).parents[1] / "support"))
import manual  # noqa: E402


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "examples").symlink_to(manual.SOURCE / "examples")
    return manual.user_environment(tmp_path, Path(sys.executable).parent)


def train():
    for step in range(10):
        ringtap.training.step(step=step, loss=1 / (1 + step))


@pytest.mark.parametrize("fragment", manual.blocks("python"), ids=str)
def test_the_fragment_runs(fragment, caplog):
    # What the fragments take for granted.
    for directory in ("runs/exp1", "runs/classifier"):
        with ringtap.Monitor(directory=directory):
            train()
    Path("workload.csv").write_text("op,dtype,shapes\nmatmul,fp32,6x8;8x2\n")
    names = {
        "ringtap": ringtap,
        "model": torch.nn.Linear(8, 2),
        "batch": torch.ones(16, 8),
        "load_batch": list,
    }
    names["optimizer"] = torch.optim.SGD(names["model"].parameters())
    if "Monitor(" not in fragment.text:
        names["monitor"] = ringtap.Monitor()
        train()

    text = fragment.text.replace("port=9464", "port=0")  # a free one
    exec(compile("\n" * (fragment.line - 1) + text, fragment.page, "exec"), names)
    if monitor := ringtap.Monitor.current():
        assert monitor.stop() == "ok"
    assert caplog.messages == []  # as of a callback that raised


@pytest.mark.parametrize("page", manual.pages_with_sessions(of_python=True), ids=lambda page: page.name)
def test_the_sessions_print_what_is_shown(page, tmp_path, environment):
    environment["RINGTAP_PRESETS"] = "training.step_time=none"  # a busy machine does slow the steps
    for session in manual.blocks("console( varies)?", [page]):
        manual.check_session(session, tmp_path, environment)


def test_the_guides_server_counts_its_requests_and_reports_its_slowdown(tmp_path, environment):
    (terminal,), (client,) = manual.blocks("console server"), manual.blocks("console client")
    ((command, shown),) = manual.commands_of(terminal)
    with subprocess.Popen(
        command.replace("8080", "0").split(),
        env=environment | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            port = re.fullmatch(r"listening on 127\.0\.0\.1:(\d+)\n", server.stdout.readline())[1]
            on_its_port = dataclasses.replace(client, text=client.text.replace("8080", port))
            manual.check_session(on_its_port, tmp_path, environment)
        finally:
            server.send_signal(signal.SIGINT)
        alarms = server.stdout.read().splitlines()
    assert server.returncode == 0
    # Their rows and wording depend on the machine's load, and their series do not.
    assert {line.split()[0] for line in alarms} >= {line.split()[0] for line in shown.splitlines()[1:]}
