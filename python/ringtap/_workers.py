"""The processes of multiprocessing, such as a DataLoader's workers.

One that is forked inherits the Monitor. One that is spawned gets the options to make its own. They travel in
the settings that multiprocessing copies to each new process, and not in the environment, which every other
subprocess would inherit too, and which a fork server keeps from its start.
"""

import multiprocessing
import multiprocessing.util
import sys
from collections.abc import Callable
from typing import Any

from . import _native
from ._diagnostics import log


def _settings() -> dict[str, Any]:
    return multiprocessing.current_process()._config  # type: ignore[attr-defined,no-any-return]


def share_options(keywords: dict[str, Any] | None) -> None:
    """With the workers that start from now on. None: they get no Monitor."""
    own = {keyword for keyword, option in _native.option_table.items() if option.is_parents_own}
    _settings()["ringtap"] = keywords and {key: value for key, value in keywords.items() if key not in own}


def shared_options() -> dict[str, Any] | None:
    return _settings().get("ringtap")


def is_worker() -> bool:
    return multiprocessing.parent_process() is not None


def is_still_importing() -> bool:
    """A spawned process imports the main module before it learns that it is a worker."""
    return getattr(multiprocessing.current_process(), "_inheriting", False)


def at_end(function: Callable[[], object]) -> None:
    """Also in a process that leaves by _exit(), and after the workers that were left have been ended."""
    multiprocessing.util.Finalize(None, function, exitpriority=-1)


def recover(directory: str, shm_directory: str) -> None:
    """Workers are often killed, with their last events in shared memory: a Pool's at its end, and those that
    outlive the Monitor at exit."""

    def run() -> None:
        try:
            failures = _native.recover(directory, shm_directory)
        except ValueError as error:
            failures = [str(error)]
        for failure in failures:
            log.warning("ringtap: the last events of workers may be missing: %s", failure)

    if "multiprocessing.popen_fork" in sys.modules:  # which any way of starting a process imports
        run()
    if multiprocessing.active_children():
        at_end(run)
