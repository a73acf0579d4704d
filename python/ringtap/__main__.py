"""Becomes the `ringtap` command."""

import os
import signal
import sys

from . import prefix


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):  # `ringtap run` would pass that on
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(prefix / "bin" / "ringtap", ["ringtap", *sys.argv[1:]])


if __name__ == "__main__":
    main()
