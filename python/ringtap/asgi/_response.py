"""From what an application sends, or raises, to the events of its request's span."""

import asyncio
import sys
import time
import traceback

from .._native import Request
from .._spans import describe
from ._receiver import call_later
from ._types import Message, Send

PROGRESS_INTERVAL = 1.0  # seconds; far less than a request needs to count as hung
RAISE_WAIT = 0.05  # seconds that a response's end waits for its exception, a few turns of the loop behind
BODY_MESSAGES = ("http.response.body", "http.response.pathsend", "http.response.zerocopysend")


class Response:
    """Stands in for a request's `send`. The span ends with the response, before any background task."""

    def __init__(self, send: Send, span: Request) -> None:
        self._send = send
        self._span = span
        self._older_error = sys.exc_info()[1]  # the whole server may run in an `except` block
        self._status = 0
        self._reason: str | None = None
        self._bytes_left: int | None = None  # of the Content-Length
        self._is_streamed = False
        self._is_whole = False
        self._waiting: asyncio.TimerHandle | None = None  # for an exception, after the response's end
        self._progress_due: float | None = None

    async def send(self, message: Message) -> None:
        kind = message.get("type")
        is_last = kind in BODY_MESSAGES and not message.get("more_body")
        if kind == "http.response.start":
            self._on_start(message)
        elif kind in BODY_MESSAGES:
            self._on_body(message, is_last)
        try:
            await self._send(message)
        except OSError:  # from version 2.4 of the specification, how a server says that the client has left
            self._cancel()
            raise
        if is_last:
            self._on_end()

    def on_disconnect(self) -> None:
        if not self._is_whole:
            self._cancel()

    def on_return(self, error: BaseException | None) -> None:
        """Of the application. It changes nothing if the span has ended."""
        if self._waiting is not None:
            self._waiting.cancel()
            error = error if error is not None and self._is_of_response(error) else None
        if isinstance(error, asyncio.CancelledError | GeneratorExit):
            self._cancel()
        elif error is not None:
            self._span.fail(_reason_for(error))
        elif self._is_whole or self._status >= 500:
            self._end()
        else:
            self._span.fail("the application returned without finishing its response")

    def _on_start(self, message: Message) -> None:
        status, headers = message.get("status"), message.get("headers")
        self._status = status if isinstance(status, int) else 0
        # A framework sends the response for an exception from the `except` block that has caught it.
        error = sys.exc_info()[1]
        if self._status >= 500 and error is not None and error is not self._older_error:
            self._reason = _reason_for(error)
        for name, value in headers if isinstance(headers, list | tuple) else ():  # an iterator would be spent
            if name == b"content-length" and value.isdigit():
                self._bytes_left = int(value)

    def _on_body(self, message: Message, is_last: bool) -> None:
        size = len(message.get("body") or b"")
        if self._bytes_left is not None:
            self._bytes_left -= size
        self._is_streamed |= not is_last
        self._is_whole = is_last or self._bytes_left == 0  # with that much, a client is free to leave
        if self._status >= 500 or (size == 0 and message["type"] == "http.response.body"):
            return
        now = time.monotonic()
        if self._progress_due is None:
            self._span.first_token()
        elif now < self._progress_due:
            return
        else:
            self._span._show_progress()  # a chunk is no token, but shows that the request does not hang
        self._progress_due = now + PROGRESS_INTERVAL

    def _on_end(self) -> None:
        """Starlette's BaseHTTPMiddleware, if one is in between, streams the response on from another task.
        It raises that task's exception only after the end, which it also gives to a stream that broke."""
        self._span._stop_clock()
        if self._is_streamed and self._reason is None:
            self._waiting = call_later(RAISE_WAIT, self._end)
        if self._waiting is None:
            self._end()

    def _is_of_response(self, error: BaseException) -> bool:
        """And not of what runs after it, such as a background task."""
        functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
        return self._status == 500 or "stream_response" in functions

    def _end(self) -> None:
        if self._status >= 500:
            self._span.fail(self._reason or f"HTTP {self._status}")
        else:
            self._span.stop()

    def _cancel(self) -> None:
        if self._status >= 500:
            self._end()
        else:
            self._span.cancel()


def _reason_for(error: BaseException) -> str:
    """A task group wraps the one exception that matters."""
    while type(error).__name__.endswith("ExceptionGroup") and len(getattr(error, "exceptions", ())) == 1:
        error = error.exceptions[0]  # type: ignore[attr-defined]
    return describe(error)
