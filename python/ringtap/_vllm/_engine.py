"""Following requests while they are open.

A stat logger hears of a request when the engine has finished it. So it never hears of one whose client has
left, of one that hangs, or of any while the engine is frozen or dead. The API server's OutputProcessor knows
them all. Some methods of that one object are wrapped here, to look on after they have returned.
"""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

from .. import _failures
from ._requests import Requests

_NEEDED = ("request_states", "add_request", "abort_requests", "propagate_error")

# By OutputProcessor. An engine makes its loggers anew when it gains data-parallel ranks.
_followed: weakref.WeakKeyDictionary[Any, Requests] = weakref.WeakKeyDictionary()


def calling_engine() -> Any:
    """An AsyncLLM, an LLMEngine, or None. vLLM does not pass a logger its engine, but makes the logger in one
    of the engine's methods."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("vllm."):
            owner = frame.f_locals.get("self")
            processor = getattr(owner, "output_processor", None)
            if hasattr(owner, "engine_core") and all(hasattr(processor, name) for name in _NEEDED):
                return owner
        frame = frame.f_back
    return None


def follow(engine: Any, model: str) -> Requests:
    processor = engine.output_processor
    if processor not in _followed:
        _followed[processor] = _Follower(processor, engine.engine_core, model).requests
    return _followed[processor]


class _Follower:
    """It keeps no reference to the engine, as deleting that ends the engine's processes."""

    def __init__(self, processor: Any, client: Any, model: str) -> None:
        self._states = processor.request_states
        self._resources = getattr(client, "resources", None)
        self._has_died = False
        self.requests = Requests(model, self._states)
        self._look_on(processor, "abort_requests", self._on_aborted)
        self._look_on(processor, "propagate_error", self._on_error)
        if hasattr(client, "reqs_in_flight") and hasattr(client, "get_core_engine_for_request"):
            # It balances the load, and chooses an engine just after the request has been added.
            self._look_on(client, "get_core_engine_for_request", self._on_routed)
        else:
            self._look_on(processor, "add_request", self._on_added)

    def _look_on(self, owner: Any, name: str, observe: Callable[[Any, Any], None]) -> None:
        """`observe` gets each call's first argument, and its result."""
        method, requests = getattr(owner, name), self.requests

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
        if (state := self._states.get(request.request_id)) is not None:
            self.requests.open(request.request_id, state, engine)

    def _on_routed(self, request: Any, identity: bytes) -> None:
        self._on_added(request, None, engine=str(int.from_bytes(identity, "little")))

    def _on_aborted(self, _: Any, aborted: list[str]) -> None:
        self.requests.cancel(aborted)

    def _on_error(self, error: Exception, _: None) -> None:
        """No request will be answered any more. That is also so after a shutdown, which is no failure."""
        self.requests.fail_all(error)
        was_asked_to_stop = getattr(self._resources, "stop_requested", True)
        if not was_asked_to_stop and not self._has_died:
            self._has_died = True
            _failures.emit_abort(error)
