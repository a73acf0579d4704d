"""Installing it as users do, its stubs, and a C++ extension beside it."""

import json
import os
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import ringtap

sys.path.append(str(Path(os.path.abspath(__file__)).parents[1] / "support"))
from checkout import SOURCE, repository_of_working_tree  # noqa: E402

EXTENSION = """
#include <ringtap/emit.hpp>
extern "C" void work() { RINGTAP_VALUE("from_cpp", 4); }
"""


def run(*command, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_git():
    return "git+" + repository_of_working_tree(Path("origin"))


def from_wheel():
    wheels = list((SOURCE / "build" / "wheel").glob("*.whl"))
    return wheels[0] if wheels else pytest.skip("`tools/dev test python` builds the wheel")


@pytest.mark.parametrize("origin", [from_wheel, from_git])
def test_it_installs_into_a_new_environment_with_its_command(origin, script, tmp_path):
    venv.create("venv")
    pip = (sys.executable, "-m", "pip", "--python=venv", "install", "--no-compile")  # saves installing one
    run(*pip, origin(), TMPDIR=str(tmp_path), CCACHE_BASEDIR=str(tmp_path))
    program = """
        import ringtap
        with ringtap.Monitor(directory="run") as monitor:
            monitor.on_anomaly(print)
            for step in range(1000):
                ringtap.training.step(step=step, loss=9 if step == 700 else 2 + step % 8 / 64)
    """
    told = script(program, python="venv/bin/python").stdout.splitlines()
    (anomaly,) = json.loads(run("venv/bin/ringtap", "analyze", "run", "--json"))["anomalies"]
    assert (told, anomaly["step"]) == ([anomaly["message"]], 700)
    assert run("venv/bin/ringtap", "--version").split()[-1] == ringtap.__version__ == "0.2.0"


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


def test_the_stubs_the_keywords_and_the_table_of_options_are_up_to_date():
    """If not, run tools/write_stubs.py."""
    run(sys.executable, SOURCE / "tools" / "write_stubs.py", "out")
    written = {path.relative_to("out"): path.read_text() for path in Path("out").rglob("*.*")}
    assert written == {path: (SOURCE / path).read_text() for path in written}
    assert {Path("docs/options.md"), Path("python/ringtap/_options.py")} < set(written)
    stubs = {path.name for path in written if path.suffix == ".pyi"}
    assert stubs | {"_native.pyi"} == {path.name for path in ringtap.prefix.glob("*.pyi")}


def test_each_public_class_and_function_has_a_docstring():
    public = {name: each for name in ringtap.__all__ if callable(each := getattr(ringtap, name))}
    for name, each in list(public.items()):
        members = {f"{name}.{key}": getattr(each, key) for key in dir(each) if not key.startswith("_")}
        public |= {key: member for key, member in members.items() if callable(member)}
    # That of a native function begins with its signature.
    texts = {name: re.sub(r"^\w+\(.*", "", each.__doc__ or "") for name, each in public.items()}
    assert [name for name, text in texts.items() if not text] == []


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
