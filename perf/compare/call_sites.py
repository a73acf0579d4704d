"""What a call site costs to compile, and in code."""

import json
import resource
import shlex
import subprocess
import tempfile
from pathlib import Path

from subjects import CallSite, Subject

FURTHER_SITES = 20


def build_command(subject: Subject, build: Path) -> str:
    """How the subject's program is compiled; empty if it is not, though an earlier build may have left it."""
    entries = json.loads((build / "compile_commands.json").read_text())
    source = f"compare/{subject.program}.cpp"
    return next((each["command"] for each in entries if each["file"].endswith(source)), "")


def command_for(subject: Subject, build: Path) -> list[str]:
    """The compiler, with the include folders and definitions of the subject's own program."""
    compiler, *words = shlex.split(build_command(subject, build).replace("-isystem ", "-isystem"))
    flags = [word for word in words if word.startswith(("-I", "-isystem", "-D"))]
    # Quill's tuning includes every intrinsic, which would make it slower to compile than it need be.
    return [compiler, "-std=c++20", "-O2", *(flag for flag in flags if flag != "-DQUILL_X86ARCH")]


def compile_sites(site: CallSite, count: int, command: list[str]) -> tuple[float, int]:
    """The CPU seconds and the bytes of code and data, for a file of `count` functions with one site each."""
    functions = "".join(
        f"void f{i}(long step, double x) {{ x += {i}; {site.statement} }}\n" for i in range(count)
    )
    source = f"#include <{site.header}>\nunsigned long ticks();\n{site.declarations}\n{functions}"
    with tempfile.NamedTemporaryFile(suffix=".o") as output:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [*command, "-c", "-o", output.name, "-x", "c++", "-"], input=source, text=True, check=True
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        sizes = subprocess.run(["size", output.name], capture_output=True, text=True, check=True).stdout
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds, int(sizes.splitlines()[1].split()[3])


def measure(subject: Subject, site: CallSite, build: Path, with_size: bool) -> dict[str, list[float]]:
    command = command_for(subject, build)
    seconds, size = compile_sites(site, 1, command)
    if not with_size:
        return {"seconds": [seconds]}
    further_size = compile_sites(site, 1 + FURTHER_SITES, command)[1] - size
    return {"seconds": [seconds], "bytes": [further_size / FURTHER_SITES]}
