"""Running the command, which reads files and recordings: so Python's results are always the command's."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from . import _native

#: The installed C++ package, with include/ and lib/: for CMAKE_PREFIX_PATH.
prefix = Path(_native.__file__).parent
executable = prefix / "bin" / "ringtap"


def lines_of(
    arguments: Sequence[str], notes: list[str], standard_input: IO[str] | None = None, **variables: str
) -> Iterator[bytes]:
    """Its output. What it says on standard error goes into `notes`, or into a ValueError if it fails."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
        with subprocess.Popen(
            [executable, *arguments],
            stdin=standard_input or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | variables,
        ) as process:
            try:
                yield from process.stdout or ()
            except BaseException:
                process.kill()
                raise
        errors.seek(0)
        said = [line.rstrip("\n").removeprefix("ringtap: ") for line in errors]
    if process.returncode != 0:
        raise ValueError("\n".join(said) or f"the command ended with status {process.returncode}")
    notes += said
