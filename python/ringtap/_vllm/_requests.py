"""vLLM's requests, as the events of `inference`."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from .. import _native, inference
from .._spans import describe
from ._guard import guarded, tell_once

# Requests are judged second by second, so an event for each token would cost time and show no more.
PROGRESS_SECONDS = 1.0


@dataclass(slots=True)
class _Open:
    state: Any  # vLLM's RequestState
    name: str  # the id that its client knows, which the samples of one prompt share
    span: int
    started: float
    reported_tokens: int = 0


class Requests:
    """A request that was not opened here starts and ends when it has finished."""

    def __init__(self, model: str, unfinished: Collection[str] = ()) -> None:
        """`unfinished` is vLLM's own table of requests, by their internal ids."""
        self._model = model
        self._unfinished = unfinished
        self._open: dict[str, _Open] = {}  # by internal id
        self._ids_by_name: dict[str, list[str]] = {}
        self._next_progress = 0.0
        self.is_following = True

    def open(self, id: str, state: Any, engine: str | None) -> None:
        # One with a stream of inputs waits for its client, for any time, and would seem to hang.
        if id in self._open or getattr(state, "streaming_input", False):
            return
        name = state.external_req_id
        span = self._start(name, {"engine": engine, "lora": getattr(state, "lora_name", None)})
        self._open[id] = _Open(state, name, span, time.monotonic())
        self._ids_by_name.setdefault(name, []).append(id)

    def cancel(self, ids: Iterable[str]) -> None:
        for id in filter(self._open.__contains__, ids):
            request = self._open[id]
            stats = request.state.stats
            inference.stop(
                self._model,
                duration=time.monotonic() - request.started,
                tokens=stats.num_generation_tokens,
                input_tokens=request.state.prompt_len,
                time_to_first_token=stats.first_token_latency if stats.num_generation_tokens else None,
                cancelled=True,
                span=request.span,
            )
            self._close(id)

    def fail_all(self, error: BaseException) -> None:
        for id in list(self._open):
            self._fail(self._close(id), error)

    def stop_following(self) -> None:
        """After an exception. A request that stayed open would pass for a hang."""
        tell_once("the open requests")
        self.is_following = False
        for id in list(self._open):
            inference.stop(self._model, span=self._close(id).span)

    @guarded("a rejected request")
    def reject(self, limit: str) -> None:
        inference.exception(self._model, reason=f"rejected by the limit {limit}", span=self._start(None))

    @guarded("an iteration")
    def record(self, iteration_stats: Any) -> None:
        """Call it when vLLM has processed all of an iteration's outputs."""
        for finished in iteration_stats.finished_requests if iteration_stats is not None else ():
            self._finish(finished)
        if not self._open:
            return
        try:
            now = time.monotonic()
            if now >= self._next_progress or len(self._open) > len(self._unfinished):
                self._next_progress = now + PROGRESS_SECONDS
                self._end_vanished()
                self._report_progress()
        except Exception:
            self.stop_following()

    def _start(self, name: str | None, tags: dict[str, str | None] | None = None) -> int:
        span = _native.next_span_id()
        inference.start(self._model, span=span, request_id=name, tags=tags)
        return span

    def _close(self, id: str) -> _Open:
        request = self._open.pop(id)
        siblings = self._ids_by_name[request.name]
        siblings.remove(id)
        if not siblings:
            del self._ids_by_name[request.name]
        return request

    def _fail(self, request: _Open, error: BaseException) -> None:
        duration = time.monotonic() - request.started
        inference.exception(self._model, reason=describe(error), duration=duration, span=request.span)

    @guarded("a finished request")
    def _finish(self, finished: Any) -> None:
        name = getattr(finished, "request_id", None)
        reason, duration = str(finished.finish_reason), _seconds(finished, "e2e_latency")
        tokens = getattr(finished, "num_generation_tokens", None)
        id = next((id for id in self._ids_by_name.get(name or "", ()) if id not in self._unfinished), None)
        span = self._start(name) if id is None else self._close(id).span

        if reason == "error" or getattr(finished, "is_corrupted", False):
            why = "the engine ended it with an error" if reason == "error" else "NaN in the logits"
            return inference.exception(self._model, reason=why, duration=duration, span=span)
        # What is not decoding came before the first token. So the time for each token is vLLM's own figure.
        decode = _seconds(finished, "decode_time")
        first_token = max(duration - decode, 0) if tokens and duration and decode is not None else None
        inference.stop(
            self._model,
            duration=duration,
            tokens=tokens,
            input_tokens=getattr(finished, "num_prompt_tokens", None),
            time_to_first_token=first_token,
            queue_time=None if reason == "abort" else _seconds(finished, "queued_time"),
            cancelled=reason == "abort" or None,
            span=span,
        )

    def _end_vanished(self) -> None:
        """vLLM keeps no statistics of a request that the engine refuses. The error is on its way to the
        client. One that is the client's own mistake is no failure, as a status of 4xx is none."""
        for id in [id for id in self._open if id not in self._unfinished]:
            error = getattr(self._open[id].state.queue, "output", None)
            request = self._close(id)
            if isinstance(error, Exception) and not _is_clients_mistake(error):
                self._fail(request, error)
            else:
                inference.stop(self._model, span=request.span)

    def _report_progress(self) -> None:
        for request in self._open.values():
            tokens = request.state.stats.num_generation_tokens
            if tokens > request.reported_tokens:
                inference.tokens(self._model, count=tokens - request.reported_tokens, span=request.span)
                request.reported_tokens = tokens


def _seconds(finished: Any, field: str) -> float | None:
    """vLLM subtracts wall-clock times, and times that it has never set, so a figure may be negative."""
    seconds = getattr(finished, field, None)
    return seconds if seconds is not None and seconds >= 0 else None


def _is_clients_mistake(error: Exception) -> bool:
    return any(kind.__name__ == "VLLMValidationError" for kind in type(error).__mro__)
