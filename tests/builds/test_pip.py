"""pip builds the package from source, in isolation, with the system's compiler and libraries."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from checkout import SOURCE, repository_of_working_tree


def output(*command, **variables):
    return subprocess.check_output(command, text=True, env=os.environ | variables)


def source_distribution():
    output(sys.executable, "-m", "build", "--sdist", "--outdir", ".", SOURCE)
    (archive,) = Path().glob("ringtap-*.tar.gz")
    return archive


def git_url():
    return "git+" + repository_of_working_tree(Path("origin"))


@pytest.mark.parametrize("origin", [source_distribution, git_url])
def test_it_installs_with_its_command_and_its_exporters(origin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    venv.create("venv")
    pip = (sys.executable, "-m", "pip", "--python=venv", "install", "--no-compile", "--no-cache-dir")
    output(*pip, origin(), TMPDIR=str(tmp_path), CCACHE_BASEDIR=str(tmp_path))
    told = json.loads(output("venv/bin/python", SOURCE / "tests" / "dist" / "job.py"))
    assert "ringtap_anomalies_total" in told["metrics"]
    (anomaly,) = json.loads(output("venv/bin/ringtap", "analyze", "run", "--json"))["anomalies"]
    assert (anomaly["step"], [anomaly["message"]]) == (700, [each["message"] for each in told["anomalies"]])
