"""The code blocks of the manual, and running its terminal sessions.

A block's opening fence says how it is tested, and any other fence is an error:

    cpp file=PATH                     equals that example, which a session on its page runs; also c and python
    cpp, c                            is compiled, by tests/examples/test_manual.py
    python                            is run, by tests/python/test_manual.py
    console                           its "$ " lines are run, and must print the rest; "..." is any text
    console varies                    the same, but numbers other than steps may differ
    console server, console client    the two terminals of the server guide
    sh, cmake, yaml, csv, text        are not run
"""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(os.path.abspath(__file__)).parents[2]
PAGES = [SOURCE / "README.md", SOURCE / "CHANGELOG.md", *sorted((SOURCE / "docs").glob("*.md"))]
KNOWN_FENCES = r"(c|cpp|python)( file=\S+)?|console( varies| server| client)?|sh|cmake|yaml|csv|text"
BLOCK = re.compile(r"^[ >]*(?:```|~~~)(.*?)\n(.*?)^[ >]*(?:```|~~~)$", re.M | re.S)


@dataclass
class Block:
    page: Path
    line: int  # of its text's first
    fence: str
    text: str

    def __str__(self):
        return f"{self.page.relative_to(SOURCE)}:{self.line}"


def blocks(fence, pages=PAGES):
    """Those whose fence matches this regular expression."""
    found = []
    for page in pages:
        text = page.read_text()
        for match in BLOCK.finditer(text):
            if re.fullmatch(fence, match[1]):
                found.append(Block(page, text.count("\n", 0, match.start(2)) + 1, match[1], match[2]))
    return found


def pages_with_sessions(of_python):
    """The pages that run a Python program need the wheel, and the others need the C++ examples."""
    return [
        page
        for page in PAGES
        if blocks("console( varies)?", [page])
        and bool(re.search(r"^\$ (.* -- )?python ", page.read_text(), re.M)) == of_python
    ]


def commands_of(session):
    """Each command, with the output that is shown for it."""
    found = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session.text, re.M)
    assert session.text.startswith("$ "), f"{session} does not start with a command"
    return found


def pattern_of(shown, numbers_vary):
    pattern = ""
    for line in shown.splitlines():
        parts = line.split("...")
        if numbers_vary:
            pieces = [re.split(r"(?<!step )(?<![\d.])\d+(?:\.\d+)?", part) for part in parts]
            parts = [r"[\d.]+".join(map(re.escape, each)) for each in pieces]
        else:
            parts = map(re.escape, parts)
        pattern += r"(?:.*\n)*" if line == "..." else ".*".join(parts) + "\n"
    return pattern


def user_environment(directory, programs):
    """That of a user who has set nothing, and has `programs` on the PATH."""
    (directory / "shm").mkdir(exist_ok=True)
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("RINGTAP_", "OTEL_"))}
    return inherited | {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "RINGTAP_SHM_DIR": str(directory / "shm"),
        "OMP_NUM_THREADS": "1",  # PyTorch's other threads would only spin
        "no_proxy": "*",
    }


def check_session(session, directory, environment):
    for command, shown in commands_of(session):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=directory,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=240,
        )
        is_as_shown = re.fullmatch(pattern_of(shown, session.fence == "console varies"), done.stdout)
        assert (
            done.returncode == 0 and is_as_shown
        ), f"{session}: `{command}` ended with {done.returncode}, and printed:\n{done.stdout[:4000]}"
