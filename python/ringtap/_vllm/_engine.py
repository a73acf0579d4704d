"""Following requests while they are open.

A stat logger hears of a request when the engine has finished it. So it never hears of one whose client has
left, of one that hangs, or of any while the engine is frozen or dead. The API server's OutputProcessor knows
them all. Some methods of that one object are wrapped here, to look on after they have returned.
"""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

from .. import _failures
from ._requests import Requests

_NEEDED = ("request_states", "add_request", "abort_requests", "propagate_error")


class Engine:
    """An AsyncLLM or an LLMEngine. It keeps no reference to that, whose deletion ends its processes."""

    # An engine makes its loggers anew when it gains data-parallel ranks.
    _followed: weakref.WeakKeyDictionary[Any, Requests] = weakref.WeakKeyDictionary()

    def __init__(self, engine: Any) -> None:
        self._processor = engine.output_processor
        self._client = engine.engine_core
        self._has_died = False

    @staticmethod
    def find_caller() -> Engine | None:
        """vLLM does not pass a logger its engine, but makes the logger in one of the engine's methods."""
        frame = inspect.currentframe()
        while frame is not None:
            if frame.f_globals.get("__name__", "").startswith("vllm."):
                owner = frame.f_locals.get("self")
                processor = getattr(owner, "output_processor", None)
                if hasattr(owner, "engine_core") and all(hasattr(processor, name) for name in _NEEDED):
                    return Engine(owner)
            frame = frame.f_back
        return None

    def follow(self, model: str) -> Requests:
        if self._processor in self._followed:
            return self._followed[self._processor]
        self._requests = self._followed[self._processor] = Requests(model, self._processor.request_states)
        if hasattr(self._client, "reqs_in_flight") and hasattr(self._client, "get_core_engine_for_request"):
            # It balances the load, and chooses an engine just after the request has been added.
            self._look_on(self._client, "get_core_engine_for_request", self._on_routed)
        else:
            self._look_on(self._processor, "add_request", self._on_added)
        self._look_on(self._processor, "abort_requests", self._on_aborted)
        self._look_on(self._processor, "propagate_error", self._on_error)
        return self._requests

    def _look_on(self, owner: Any, name: str, observe: Callable[[Any, Any], None]) -> None:
        """`observe` gets each call's first argument, and its result."""
        method, requests = getattr(owner, name), self._requests

        @functools.wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            result = method(*arguments, **keywords)
            if requests.is_following:
                try:
                    observe(arguments[0] if arguments else next(iter(keywords.values())), result)
                except Exception:
                    requests.stop_following()
            return result

        setattr(owner, name, call)

    def _on_added(self, request: Any, _: None, engine: str | None = None) -> None:
        if (state := self._processor.request_states.get(request.request_id)) is not None:
            self._requests.open(request.request_id, state, engine)

    def _on_routed(self, request: Any, identity: bytes) -> None:
        self._on_added(request, None, engine=str(int.from_bytes(identity, "little")))

    def _on_aborted(self, _: Any, aborted: list[str]) -> None:
        self._requests.cancel(aborted)

    def _on_error(self, error: Exception, _: None) -> None:
        """No request will be answered any more. That is also so after a shutdown, which is no failure."""
        self._requests.fail_all(error)
        was_asked_to_stop = getattr(getattr(self._client, "resources", None), "stop_requested", True)
        if not was_asked_to_stop and not self._has_died:
            self._has_died = True
            _failures.emit_abort(error)
