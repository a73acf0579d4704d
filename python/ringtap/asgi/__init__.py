"""An inference span for each HTTP request to FastAPI, Starlette or any other ASGI application.

app = ringtap.asgi.Middleware(app)
"""

from __future__ import annotations

import contextlib
import contextvars
import fnmatch
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import inference
from .._diagnostics import log
from .._integration import SharedMonitor
from .._monitor import as_list, parse_options
from .._native import Request
from .._options import Options
from ._headers import request_id_of, text_of
from ._receiver import Receiver
from ._response import Response
from ._routes import template_of
from ._types import App, Message, Receive, Scope, Send

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Middleware", "current_span"]

# A client may send any word.
_METHODS = frozenset("GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE QUERY".split())

_current: contextvars.ContextVar[Request | None] = contextvars.ContextVar("ringtap.asgi.span", default=None)


def current_span() -> Request:
    """The span of the request that this task or thread serves, for `add_tokens()` and `input_tokens`.
    Where there is none, as in a route that is left out, it returns one that emits nothing."""
    return _current.get() or inference.span()


class Middleware:
    """Wrap an application in it, or pass it to `add_middleware`. It changes no message.

    `model` is the spans' model. `header_tags` maps a tag's key to the header that has its value. `tags` are
    further tags, or a function from the ASGI scope to them. `exclude` has the routes or paths that get no
    span, with * for any text. It uses the program's Monitor. If there is none once the application has
    started, it makes one with `options`, which logs its anomalies as warnings.

    Raises TypeError or ValueError for a bad argument. Other attributes are those of the application.
    """

    def __init__(
        self,
        app: App,
        *,
        model: str | None = None,
        header_tags: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | Callable[[Scope], Mapping[str, str]] | None = None,
        exclude: str | Sequence[str] = (),
        **options: Unpack[Options],
    ) -> None:
        names = {} if header_tags is None else header_tags
        if not isinstance(names, Mapping) or not all(isinstance(name, str) for name in names.values()):
            raise TypeError('header_tags maps tags to headers, as in {"tenant": "X-Tenant"}')
        self.app = app
        self._model = model
        self._header_tags = {key: name.lower().encode() for key, name in names.items()}
        self._tags = tags or {}
        patterns = [fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", each)) for each in as_list(exclude)]
        self._excluded = re.compile("|".join(patterns)) if patterns else None
        self._monitor = SharedMonitor(options)
        self._has_started = False
        self._failures: set[str] = set()

        # So that a mistake raises here, and not in each request.
        fixed = {} if callable(self._tags) else self._tags
        inference.span(
            model=model, tags={**dict.fromkeys(["route", "method", *self._header_tags], ""), **fixed}
        )
        parse_options(options)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "app"), name)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, self._follow_lifespan(send))
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        self._start()
        headers = dict(reversed(scope.get("headers", ())))  # of two with one name, the first counts
        span = self._span_for(scope, headers)
        outer = _current.set(span)
        try:
            if span is None:
                await self.app(scope, receive, send)
            else:
                await self._serve(span, scope, receive, send, expects_continue=b"expect" in headers)
        finally:
            with contextlib.suppress(ValueError):  # a task that is destroyed unwinds in any context
                _current.reset(outer)

    async def _serve(
        self, span: Request, scope: Scope, receive: Receive, send: Send, expects_continue: bool
    ) -> None:
        response = Response(send, span.start())
        receiver = Receiver(receive, response.on_disconnect, expects_continue)
        try:
            await self.app(scope, receiver.receive, response.send)
        except BaseException as error:
            response.on_return(error)
            raise
        else:
            response.on_return(None)
        finally:
            receiver.close()

    def _span_for(self, scope: Scope, headers: Mapping[bytes, bytes]) -> Request | None:
        """None if the request is left out."""
        route = None
        try:
            route = template_of(self.app, scope)
        except Exception:
            self._tell_once("a request's route is unknown, as matching it raised")
        if self._excluded and any(map(self._excluded.fullmatch, (route or scope["path"], scope["path"]))):
            return None

        tags = {key: text for key, name in self._header_tags.items() if (text := text_of(headers, name))}
        tags["method"] = scope["method"] if scope["method"] in _METHODS else "(other)"
        if route is not None:
            tags["route"] = route
        request_id = request_id_of(headers)
        try:
            own = self._tags(scope) if callable(self._tags) else self._tags
            return inference.span(model=self._model, request_id=request_id, tags={**tags, **own})
        except Exception:
            self._tell_once("a request lacks the tags of the function `tags`")
            return inference.span(model=self._model, request_id=request_id, tags=tags)

    def _follow_lifespan(self, send: Send) -> Send:
        """The Monitor starts after the application's start-up, which may make one. It ends before the
        server goes on to exit: after a SIGTERM, uvicorn leaves without running `atexit`."""

        async def send_and_follow(message: Message) -> None:
            if message["type"] == "lifespan.startup.complete":
                self._start()
            elif message["type"] in ("lifespan.shutdown.complete", "lifespan.shutdown.failed"):
                self._has_started = False
                self._monitor.release()
            await send(message)

        return send_and_follow

    def _start(self) -> None:
        if self._has_started:
            return
        self._has_started = True
        try:
            self._monitor.acquire_or_warn()
        except (OSError, RuntimeError, ValueError) as error:
            log.error("ringtap: the server runs without a Monitor: %s", error)

    def _tell_once(self, what: str) -> None:
        """With the exception that is being handled."""
        if what not in self._failures:
            self._failures.add(what)
            log.exception("ringtap: %s; this is told only once", what)
