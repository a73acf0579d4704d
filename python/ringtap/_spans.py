"""The rare paths of spans, which are native: ending by an exception, and declaring a new kind."""

import sys
from collections.abc import Callable

from ._native import EventKind, Request, Span, span_maker


def describe(error: BaseException) -> str:
    """As the reason of a failure. It never raises, so that it hides no exception."""
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__


def end_by_exception(span: Span, kind: type[BaseException] | None, error: BaseException | None) -> None:
    asyncio = sys.modules.get("asyncio")
    is_cancelled = kind is GeneratorExit or (asyncio and isinstance(error, asyncio.CancelledError))
    if is_cancelled and isinstance(span, Request):
        span.cancel()
    elif error is None or kind is GeneratorExit:
        span.stop()
    else:
        span.fail(describe(error))


def declare_span(
    start: Callable[..., None], stop: Callable[..., None], failure: Callable[..., None] | None = None
) -> Callable[..., Span]:
    """Returns a function that makes spans of these events from declare_event(). Raises ValueError unless all
    have the integer `span`, and the last two a `duration`."""

    def kind_of(function: object) -> EventKind:
        if not isinstance(kind := getattr(function, "__self__", None), EventKind):
            raise TypeError(f"{function!r} is no result of declare_event()")
        return kind

    return span_maker(Span, kind_of(start), kind_of(stop), kind_of(failure) if failure is not None else None)
