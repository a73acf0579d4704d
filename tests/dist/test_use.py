"""The wheels at work: on each Python, on the oldest system that their tag allows, and beside C++."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

SOURCE = Path(__file__).parents[2]
sys.path.append(str(SOURCE / "tests" / "support"))
import manual  # noqa: E402

JOB = Path(__file__).with_name("job.py")
MANYLINUX = SOURCE / "build" / "manylinux"
on_each_python = pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"])


def check_job(environment, python, command):
    told = json.loads(environment.run(*python, JOB).stdout)
    (anomaly,) = told["anomalies"]
    assert (anomaly["kind"], anomaly["step"]) == ("spike", 700)
    families = text_string_to_metric_families(told["metrics"])
    samples = [sample for family in families for sample in family.samples]
    assert sum(sample.value for sample in samples if sample.name == "ringtap_anomalies_total") == 1
    report = json.loads(environment.run(*command, "analyze", "run", "--json").stdout)
    assert [each["message"] for each in report["anomalies"]] == [anomaly["message"]]
    return set(told["libraries"])


@on_each_python
def test_a_spike_reaches_the_callback_a_scrape_and_analyze(installed, version):
    environment = installed(version)
    print(f"installed on {version} in {environment.install_seconds:.1f} s")
    check_job(environment, ["python"], ["ringtap"])


@on_each_python
@pytest.mark.parametrize("block", manual.blocks("python.*", [SOURCE / "README.md"]), ids=str)
def test_the_readmes_example_tells_of_its_spike(installed, version, block):
    done = installed(version).run("python", "-c", block.text)
    assert "spiked" in done.stdout + done.stderr


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_it_runs_on_glibc_2_28_with_the_runtime_of_gcc_7(installed, version):
    environment = installed(version)
    (glibc,) = MANYLINUX.glob("gcc/*/sysroot/lib64")
    runtime = MANYLINUX / "old-runtime" / "lib"
    # Preloaded, as the RPATH of conda-forge's Python comes before the library path.
    preload = f"{runtime}/libgcc_s.so.1:{runtime}/libstdc++.so.6"
    loader = [shutil.which("env"), f"LD_PRELOAD={preload}", glibc / "ld-2.28.so", "--library-path", glibc]
    command = environment.package / "bin" / "ringtap"
    libraries = check_job(environment, [*loader, environment.python], [*loader, command])
    runtimes = {name for name in libraries if re.match(r"libc[-.]|libstdc", name)}
    assert runtimes == {"libc-2.28.so", "libstdc++.so.6.0.24"}


def test_top_draws_its_curves_with_ftxui(newest):
    newest.run("python", JOB)
    ours, its = pty.openpty()
    variables = newest.variables(TERM="xterm-256color")
    with subprocess.Popen(["ringtap", "top", "run"], stdin=its, stdout=its, env=variables) as top:
        os.close(its)
        screen = b""
        while b"loss" not in screen or b"quit" not in screen:
            screen += os.read(ours, 1 << 16)
        os.write(ours, b"q")
        assert top.wait(60) == 0
    os.close(ours)
    assert re.search("[\u2801-\u28ff]", screen.decode(errors="replace")), "there are no braille dots"


def test_an_extension_of_the_systems_compiler_shares_the_monitor_and_catches_its_exceptions(newest):
    lib = newest.package / "lib"
    query = ["pkg-config", "--cflags", "--libs", lib / "pkgconfig" / "ringtap.pc"]
    flags = subprocess.check_output(query, text=True).split()
    compiler = ["c++", "-std=c++17", "-shared", "-fPIC", f"-Wl,-rpath,{lib}", "-o", "extension.so"]
    subprocess.run([*compiler, JOB.with_name("extension.cpp"), *flags], check=True)
    program = """if True:
        import ctypes, ringtap
        with ringtap.Monitor() as monitor:
            ctypes.CDLL("./extension.so").work()
        print(monitor.snapshot().find("from_cpp").mean)"""
    assert newest.run("python", "-c", program).stdout.splitlines() == [
        "a second Monitor: logic_error, 1 in flight, then 0",
        "a missing file: runtime_error",
        "4.0",
    ]


def test_free_threaded_python_turns_the_gil_on_and_loses_no_event(installed):
    program = """if True:
        import sys, threading
        assert not sys._is_gil_enabled()
        import ringtap
        assert sys._is_gil_enabled()
        def work(worker):
            for step in range(20_000):
                ringtap.value(f"depth_{step % 50}", worker)
        with ringtap.Monitor(overflow="block", time_gc=False) as monitor:
            threads = [threading.Thread(target=work, args=[worker]) for worker in range(8)]
            for act in ("start", "join"):
                for thread in threads:
                    getattr(thread, act)()
        print(sum(monitor.snapshot().find(f"depth_{index}").count for index in range(50)))"""
    done = installed("3.14t").run("python", "-c", program)
    assert done.stdout == "160000\n"
    assert "(GIL) has been enabled to load module 'ringtap._native'" in done.stderr
    assert installed("3.14t").run("python", "-c", "import ringtap", PYTHON_GIL="1").stderr == ""


def test_free_threaded_python_that_must_keep_the_gil_off_is_refused(installed):
    for options, variables in (["-X", "gil=0"], {}), ([], {"PYTHON_GIL": "0"}):
        done = installed("3.14t").run("python", *options, "-c", "import ringtap", status=1, **variables)
        assert "ImportError: ringtap needs the GIL" in done.stderr


@pytest.mark.parametrize("version", ["3.14", "3.14t"])
def test_the_packages_own_tests_of_emitting_pass(installed, version):
    """CI runs them on one Python, with neither the stable ABI nor free threading."""
    environment = installed(version)
    subprocess.run([environment.python, "-m", "pip", "install", "--quiet", "pytest", "numpy"], check=True)
    files = [SOURCE / "tests" / "python" / f"test_{name}.py" for name in ("events", "spans", "requests")]
    environment.run("pytest", "-p", "no:cacheprovider", *files, PYTHON_GIL="1")
