"""Installing it as users do, its stubs, and a C++ extension beside it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ringtap

SOURCE = Path(os.path.abspath(__file__)).parents[2]
DATA = os.environ.get("RINGTAP_TEST_DATA")

EXTENSION = """
#include <ringtap/emit.hpp>
extern "C" void work() { RINGTAP_VALUE("from_cpp", 4); }
"""


def run(*command, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_git():
    """A repository of the working tree, as it is."""
    for name in run(
        "git", "-C", SOURCE, "ls-files", "--cached", "--others", "--exclude-standard"
    ).splitlines():
        if (SOURCE / name).is_file():
            Path("origin", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, Path("origin", name))
    git = ("git", "-C", "origin", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *command)
    return "git+" + Path("origin").absolute().as_uri()


def from_wheel():
    wheels = list((SOURCE / "build" / "wheel").glob("*.whl"))
    return wheels[0] if wheels else pytest.skip("`tools/dev test python` builds the wheel")


@pytest.mark.skipif(not DATA, reason="set RINGTAP_TEST_DATA to the folder of real data")
@pytest.mark.parametrize("origin", [from_wheel, from_git])
def test_in_a_new_environment_the_manuals_example_finds_a_real_bad_batch(origin, script, tmp_path):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", origin(), TMPDIR=str(tmp_path), CCACHE_BASEDIR=str(tmp_path))
    example = re.search(r"```python\n(.*?)```", (SOURCE / "docs" / "python.md").read_text(), re.S)[1]
    preamble = f"""import csv
loader = csv.DictReader(open({DATA + "/training/h200-bad-batch-a.csv"!r}))
train = lambda batch: float(batch["loss"])
depth = 3
"""
    told = script(preamble + example, python="venv/bin/python").stdout.splitlines()
    report = json.loads(run("venv/bin/ringtap", "analyze", "runs/exp1", "--json"))
    assert told == [each["message"] for each in report["anomalies"]]
    assert [each["row"] for each in report["anomalies"] if each["series"] == "training.step.loss"] == [899]


def test_the_command_passes_on_no_signal_that_python_ignores():
    status = run(sys.executable, "-m", "ringtap", "run", "-q", "--", "cat", "/proc/self/status")
    assert int(re.search(r"SigIgn:\s*(\w+)", status)[1], 16) >> (signal.SIGPIPE - 1) & 1 == 0


def test_an_extension_shares_the_runtime_whichever_is_loaded_first(script):
    Path("extension.cpp").write_text(EXTENSION)
    flags = run(
        "pkg-config", "--cflags", "--libs", "ringtap", PKG_CONFIG_PATH=str(ringtap.prefix / "lib/pkgconfig")
    )
    run(
        "c++",
        "-std=c++17",
        "-shared",
        "-fPIC",
        "extension.cpp",
        "-o",
        "extension.so",
        *flags.split(),
        f"-Wl,-rpath,{ringtap.prefix}/lib",
    )
    for order in (["extension = CDLL('./extension.so')", "import ringtap"][::step] for step in (1, -1)):
        script(f"""
            from ctypes import CDLL
            {"; ".join(order)}
            with ringtap.Monitor() as monitor:
                extension.work()
            assert monitor.snapshot().find("from_cpp").mean == 4
        """)


def test_the_stubs_are_those_of_the_schemas(tmp_path):
    run(sys.executable, SOURCE / "tools" / "write_stubs.py", tmp_path)
    written = {path.name: path.read_text() for path in tmp_path.glob("*.pyi")}
    assert written == {
        path.name: path.read_text() for path in ringtap.prefix.glob("*.pyi") if path.stem != "_native"
    }


def test_a_type_checker_finds_a_wrong_field():
    Path("user.py").write_text(
        "import ringtap\n"
        "ringtap.Monitor(directory='run').on_anomaly(lambda anomaly: anomaly.series.upper())\n"
        "ringtap.training.step(step=1, loss=2.5)\n"
        "ringtap.training.step(loss='2.5')\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "user.py"], capture_output=True, text=True
    )
    assert re.findall(r"user.py:(\d+): error", done.stdout) == ["4"], done.stdout
