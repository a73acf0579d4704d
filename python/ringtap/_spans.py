"""Spans: a start, and then a stop or a failure that carries the duration."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex

from . import _native
from ._contexts import Function, decorate
from ._native import EventKind

if TYPE_CHECKING:
    from typing_extensions import Self


def describe(error: BaseException) -> str:
    """As the reason of a failure. It never raises, so that it hides no exception."""
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__


class Span:
    """Use it in a `with` block or as a decorator; or start() it, and end it in any thread or task.

    Its attributes are the fields of its stop: `span.tokens = 12`.
    """

    __slots__ = (
        "_start",
        "_stop",
        "_failure",
        "_fields",
        "_ticks",
        "_sums",
        "_began",
        "_ended",
        "_identity",
        "_is_open",
    )

    def __init__(
        self, start: EventKind, stop: EventKind, failure: EventKind | None, fields: dict[str, Any]
    ) -> None:
        for keyword, value in fields.items():
            (start if keyword in start.types else stop).check(keyword, value)
        self._start, self._stop, self._failure = start, stop, failure
        self._fields = {keyword: value for keyword, value in fields.items() if value is not None}
        self._ticks: dict[str, int] = {}
        self._sums: dict[str, int] = {}  # for fields of the stop, unless the user sets those
        self._began = self._ended = 0
        self._identity = (0, 0)  # its id and its experiment
        self._is_open = False

    if TYPE_CHECKING:  # span_maker() adds the fields

        def __setattr__(self, name: str, value: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...

    def _emit(self, part: EventKind, now: int, ticks: dict[str, int], **further: Any) -> bool:
        types = part.types
        fields = {keyword: value for keyword, value in self._fields.items() if keyword in types}
        fields.update(further, span=self._identity[0])
        return part.emit_at(fields, ticks, now, self._identity[1])

    def start(self) -> Self:
        """Emits the start, and returns the span. Raises RuntimeError the second time."""
        if self._began:
            raise RuntimeError("a span can be started once: make a new one each time")
        self._identity = (_native.next_span_id(), _native.context_experiment())
        self._is_open = self._emit(self._start, _native.start_timing(), {})
        self._began = _native.now()  # after that emit, which is slow in a process that has just been forked
        return self

    def _end(self, part: EventKind, ticks: dict[str, int], **further: Any) -> None:
        was_open, self._is_open = self._is_open, False
        if was_open:
            now = _native.now()
            if self._sums:
                self._fields = self._sums | self._fields
            self._emit(part, now, ticks | {"duration": max((self._ended or now) - self._began, 0)}, **further)

    def stop(self) -> None:
        """Emits the stop, with the duration. Once it has ended, this and fail() do nothing."""
        self._end(self._stop, self._ticks)

    def fail(self, reason: object) -> None:
        """Emits the failure with str(reason); or the stop, if this kind of span has no failure."""
        if self._failure is None:
            return self._end(
                self._stop, self._ticks, **({"failed": True} if "failed" in self._stop.types else {})
            )
        texts = [keyword for keyword, type_ in self._failure.types.items() if type_ == "text"]
        self._end(self._failure, {}, **dict.fromkeys(texts[:1], str(reason)))

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        if error is None or kind is GeneratorExit:
            self.stop()
        else:
            self.fail(describe(error))

    def __call__(self, function: Function) -> Function:
        return decorate(lambda: type(self)(self._start, self._stop, self._failure, self._fields), function)


class Request(Span):
    """One request to a model. If its task is cancelled, or its generator is closed, so is the request."""

    __slots__ = ()
    _first_token = _native.kind_named("inference.first_token")
    _tokens = _native.kind_named("inference.tokens")

    def first_token(self) -> None:
        """Gives the stop its `time_to_first_token`. Only the first call counts."""
        if self._is_open and not self._ticks and not self._ended:
            now = _native.now()
            self._ticks["time_to_first_token"] = elapsed = max(now - self._began, 0)
            self._emit(self._first_token, now, {"elapsed": elapsed})

    def add_tokens(self, count: SupportsIndex) -> None:
        """Reports `count` more tokens, as they are made. The first call is also first_token(). The stop's
        `tokens` is their sum, unless you set it. A count below 1 does nothing."""
        count = operator.index(count)
        if self._is_open and count > 0 and not self._ended:
            self.first_token()
            self._emit_tokens(count)
            self._sums["tokens"] = self._sums.get("tokens", 0) + count

    def _emit_tokens(self, count: int) -> None:
        span, experiment = self._identity
        fields = {"model": self._fields.get("model"), "count": count, "span": span}
        self._tokens.emit_at(fields, {}, _native.now(), experiment)

    def _show_progress(self) -> None:
        if self._is_open:
            self._emit_tokens(0)

    def _stop_clock(self) -> None:
        """For a request that is over, while it is not yet known how it has ended."""
        self._ended = _native.now()

    def cancel(self) -> None:
        """Ends it as cancelled: its client has left, or it is a hedge that lost."""
        self._end(self._stop, self._ticks, cancelled=True)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: object) -> None:
        asyncio = sys.modules.get("asyncio")
        if kind is GeneratorExit or (asyncio is not None and isinstance(error, asyncio.CancelledError)):
            self.cancel()
        super().__exit__(kind, error, trace)


class Computation(Span):
    """Of one regularizer. It fills in `contribution`."""

    __slots__ = ()

    def stop(self) -> None:
        if self._is_open and self._fields.keys() & {"weight", "value", "contribution"} == {"weight", "value"}:
            self._fields["contribution"] = self.weight * self.value
        super().stop()


def _attribute_for(keyword: str) -> property:
    def assign(span: Span, value: Any) -> None:
        span._stop.check(keyword, value)
        span._fields[keyword] = value
        if value is None:
            del span._fields[keyword]

    return property(lambda span: span._fields.get(keyword), assign)


def span_maker(
    kind: type[Span], start: EventKind, stop: EventKind, failure: EventKind | None
) -> Callable[..., Span]:
    for number, part in enumerate(filter(None, (start, stop, failure))):
        if part.types.get("span") != "integer":
            raise ValueError(f"{part.name} needs the integer field span")
        if number != 0 and part.types.get("duration") != "duration":
            raise ValueError(f"{part.name} needs the field duration")
    first_keyword = next(iter(start.types))
    attributes = {keyword: _attribute_for(keyword) for keyword in stop.types if not hasattr(kind, keyword)}
    kind = type(kind.__name__, (kind,), {"__slots__": (), **attributes})

    def span(first: Any = None, /, **fields: Any) -> Span:
        return kind(start, stop, failure, fields if first is None else {first_keyword: first} | fields)

    span.__doc__ = f"A span of {start.name} and {stop.name}. It takes the fields of both."
    return span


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
