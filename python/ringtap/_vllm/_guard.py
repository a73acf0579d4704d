"""Keeping exceptions from vLLM: one that reached its output loop would end the server."""

import functools
from collections.abc import Callable
from typing import ParamSpec

from .._diagnostics import log

Arguments = ParamSpec("Arguments")

_told: set[str] = set()


def tell_once(what: str) -> None:
    """With the exception that is being handled."""
    if what not in _told:
        _told.add(what)
        log.exception("ringtap: %s could not be read from vLLM; this is told only once", what)


def guarded(what: str) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    def decorate(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
        @functools.wraps(function)
        def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
            try:
                function(*arguments, **keywords)
            except Exception:
                tell_once(what)

        return call

    return decorate
