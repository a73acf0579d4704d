"""A project that takes ringtap with FetchContent, on a machine that has none of its dependencies but libcurl.

FetchContent ends in add_subdirectory, so this is the test of both. The project asks for fast math.
"""

import functools
import gzip
import http.server
import json
import os
import re
import shutil
import subprocess
import threading

import mirror
import pytest
from checkout import SOURCE, repository_of_working_tree

# The same place each time, for ccache.
ROOT = SOURCE / "build" / "fetching"
BUILD = ROOT / "build"
RINGTAP = BUILD / "_deps" / "ringtap-build"
PROGRAM = SOURCE / "tests" / "package" / "program.cpp"
EXPECTED = """training.step.loss spike at 500
training.step.loss nonfinite at 900
7000 emitted, 7000 delivered, 0 dropped, 1000 requests, threads
"""
DYGRAPHS = "/usr/share/javascript/dygraphs"
SWITCHES = ["STATIC", "NETWORK", "BUILD_TOOLS", "FETCH_FTXUI", "INSTALL", "BUILD_TESTS", "BUILD_BENCHMARKS"]


def run(*command, **variables):
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_project(folder, lines):
    folder.mkdir(exist_ok=True)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(user CXX)\n{lines}\n"
        f"add_executable(program {PROGRAM})\ntarget_link_libraries(program PRIVATE ringtap::ringtap)\n"
    )


@pytest.fixture(scope="module")
def dygraphs_url():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=DYGRAPHS)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def build(dygraphs_url):
    """Gives a function that builds targets with some of SWITCHES on. All share one folder and its objects."""
    shutil.rmtree(ROOT, ignore_errors=True)
    ROOT.mkdir()
    variables = mirror.make_repositories(ROOT / "mirror")
    url = repository_of_working_tree(ROOT / "origin")
    declaration = f"FetchContent_Declare(ringtap GIT_REPOSITORY {url} GIT_TAG now)"
    write_project(ROOT, f"include(FetchContent)\n{declaration}\nFetchContent_MakeAvailable(ringtap)")
    libcurl = run("pkg-config", "--variable=libdir", "libcurl").strip() + "/libcurl.so"
    options = [
        "-DCMAKE_BUILD_TYPE=Debug",
        "-DCMAKE_CXX_FLAGS_DEBUG=-O0",
        "-DCMAKE_CXX_FLAGS=-ffast-math",
        f"-DCMAKE_FIND_ROOT_PATH={ROOT}/nothing",
        *(f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")),
        f"-DCMAKE_IGNORE_PATH={DYGRAPHS}",
        f"-DCURL_LIBRARY={libcurl}",
        f"-DCURL_INCLUDE_DIR={run('pkg-config', '--variable=includedir', 'libcurl').strip()}",
        f"-DRINGTAP_DYGRAPHS_URL={dygraphs_url}",
        "-DRINGTAP_TEST_FOLDERS=config",
        *mirror.unfetched(),
    ]

    def build(*targets, on=()):
        switches = [f"-DRINGTAP_{name}={name in on}" for name in SWITCHES]
        run("cmake", "-G", "Ninja", "-B", BUILD, *options, *switches, **variables)
        run("cmake", "--build", BUILD, "--target", *targets, **variables)

    return build


def test_the_library_works_and_keeps_what_it_fetched_to_itself(build):
    build("all")
    assert run(BUILD / "program") == EXPECTED
    library = RINGTAP / "libringtap.so"
    symbols = run("nm", "--format=just-symbols", library).split()
    assert {"z_inflate", "ZSTD_decompress"} <= set(symbols)
    assert "set_fast_math" not in symbols
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert [name for name in exported if "ringtap" not in name] == []
    assert not re.search(r"libz", run("readelf", "--dynamic", library))


def test_the_command_has_ftxui_dygraphs_zlib_and_zstd(build):
    build("all", on=["BUILD_TOOLS", "FETCH_FTXUI", "NETWORK"])
    command = RINGTAP / "bin" / "ringtap"
    assert "ftxui::ScreenInteractive::Fullscreen" in run("nm", "--demangle", command)

    rows = [f"{step},{9 if step == 700 else 2 + step % 8 / 64}\n" for step in range(1000)]
    (ROOT / "log.csv.gz").write_bytes(gzip.compress("".join(["step,loss\n", *rows]).encode()))
    (anomaly,) = json.loads(run(command, "analyze", "log.csv.gz", "--json"))["anomalies"]
    assert anomaly["step"] == 700

    assert run(BUILD / "program", RINGTAP_PROMETHEUS="127.0.0.1:0") == EXPECTED
    run(command, "report", "runs/exp1", "--output", "report.html")
    report = (ROOT / "report.html").read_text()
    assert "is NaN" in report and "dygraph-legend" in report


def test_the_tests_and_benchmarks_build_with_fetched_frameworks(build):
    build("ringtap_tests", "bench_recording", on=["BUILD_TESTS", "BUILD_BENCHMARKS"])
    assert re.search(r"PASSED  \] [1-9]", run(RINGTAP / "tests" / "ringtap_tests"))
    assert run(RINGTAP / "bin" / "bench_recording", "--benchmark_list_tests").split()


def test_no_header_of_a_dependency_came_from_the_system(build):
    """The compiler still sees them, which would hide a wrong folder in cmake/Dependencies.cmake."""
    build("all", on=["BUILD_TOOLS", "FETCH_FTXUI", "NETWORK"])
    headers = set(re.findall(r"/usr/include/\S+", run("ninja", "-C", BUILD, "-t", "deps")))
    owners = {line.split(":")[0] for line in run("dpkg", "--search", *headers).splitlines()}
    assert {re.sub(r"-?\d.*|-dev", "", owner) for owner in owners} == {
        "libc",
        "libcurl",
        "libstdc++",
        "linux-libc",
    }


def test_a_static_library_installs_and_links_beside_libcurls_own_zlib(build):
    build("all", on=["STATIC", "NETWORK", "INSTALL"])
    run("cmake", "--install", BUILD, "--prefix", "prefix")
    (pc_file,) = ROOT.glob("prefix/**/ringtap.pc")
    flags = run("pkg-config", "--cflags", "--libs", "--static", pc_file).split()
    assert not {"-lz", "-lzstd"} & set(flags)
    run("c++", "-std=c++17", PROGRAM, "-o", "linked", *flags)
    assert run("./linked", RINGTAP_PROMETHEUS="127.0.0.1:0") == EXPECTED

    write_project(ROOT / "finder", "find_package(ringtap REQUIRED)")
    options = [f"-DCMAKE_PREFIX_PATH={ROOT}/prefix", "-DCMAKE_DISABLE_FIND_PACKAGE_ZLIB=ON"]
    run("cmake", "-G", "Ninja", "-S", "finder", "-B", "finder/build", *options)
    run("cmake", "--build", "finder/build")
    assert run("finder/build/program") == EXPECTED
