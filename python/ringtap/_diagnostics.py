"""Telling the user of a problem, through the logger `ringtap`."""

import functools
import logging

log = logging.getLogger("ringtap")


@functools.cache
def warn_once(message: str) -> None:
    log.warning("ringtap: %s", message)


def log_notes(path: object, notes: list[str]) -> None:
    for note in notes:
        log.warning("ringtap: %s: %s", path, note)
