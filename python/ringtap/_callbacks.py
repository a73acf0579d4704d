"""The thread that runs Python's callbacks, so that the consumer never waits for the GIL."""

import contextlib
import dataclasses
import inspect
import itertools
import math
import time
import traceback
from collections.abc import Callable
from typing import Any

from . import _native
from ._diagnostics import log
from ._results import anomaly_from, event_from


class Subscription(contextlib.AbstractContextManager["Subscription"]):
    """Its handler stays attached until the Monitor ends, or until detach() or the end of a `with` block."""

    def __init__(self, identifier: str, detach: Callable[[str], bool] | None) -> None:
        self.id = identifier
        self._detach = detach

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy detaches nothing."""
        return Subscription, (self.id, None)

    def detach(self) -> None:
        """The handler first gets what was emitted before, and is not called once this has returned."""
        detach, self._detach = self._detach, None
        if detach is not None:
            detach(self.id)

    def __exit__(self, *_: object) -> None:
        self.detach()


@dataclasses.dataclass
class Handler:
    function: Callable[[Any], object]
    id: str | None = None  # an event may come before attach() has returned it
    failures: int = 0


class Callbacks:
    """It uses none of Python's locks, which under gevent do not work between threads."""

    def __init__(self, report_failure: Callable[[str, str, str], None]) -> None:
        self.queue = _native.CallbackQueue()
        self.handlers: dict[int, Handler] = {}  # by the numbers that the queue knows them by
        self.reported_failures = 0
        self._numbers = itertools.count()
        self._thread_id: int | None = None
        signals = _native.SignalMask()
        # Only the thread refers back to the Monitor, so that one that has ended is freed at once.
        _native.start_thread("ringtap-python", lambda: self._run(report_failure, signals))

    def add(self, function: Callable[[Any], object], attach: Callable[..., str]) -> tuple[str, int]:
        """Returns the handler's id, which attach(queue, number) gives, and that number."""
        if not callable(function):
            raise TypeError(f"a handler must be callable, not {type(function).__name__}")
        if inspect.iscoroutinefunction(function):
            raise TypeError("a handler cannot be async: have it call asyncio.run_coroutine_threadsafe")
        number = next(self._numbers)
        self.handlers[number] = handler = Handler(function)
        try:
            handler.id = attach(self.queue, number)
        except BaseException:
            handler.id = ""
            del self.handlers[number]
            raise
        return handler.id, number

    def is_this_thread(self) -> bool:
        return _native.thread_id() == self._thread_id

    def wait(self, timeout: float | None) -> bool:
        """For all that is in the queue now. Meanwhile signals are handled, and other greenlets run."""
        if self.is_this_thread():
            return False
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        mark = self.queue.mark()
        while not self.queue.wait_for(mark, max(min(deadline - time.monotonic(), 0.01), 0)):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.001)
        return True

    def close(self) -> None:
        """The thread ends once the queue is empty."""
        self.queue.close()

    def _run(self, report_failure: Callable[[str, str, str], None], signals: _native.SignalMask) -> None:
        """Only callbacks run with the program's signals unblocked, for the processes that they start."""
        self._thread_id = _native.thread_id()
        has_warned = False
        while items := self.queue.take():
            signals.swap()
            for number, item in items:
                self._deliver(number, item, report_failure)
            signals.swap()
            if not has_warned and (has_warned := self.queue.refused != 0):
                log.warning("ringtap: handlers cannot keep up; counts().unhandled has what they missed")
        self.handlers.clear()

    def _deliver(self, number: int, item: Any, report_failure: Callable[[str, str, str], None]) -> None:
        """A callback that has failed stays attached: the next alarm may matter more."""
        if (handler := self.handlers.get(number)) is None:
            return
        try:
            handler.function(anomaly_from(item) if isinstance(item, str) else event_from(item))
        except BaseException as error:
            handler.failures += 1
            if str(handler.failures).rstrip("0") == "1":  # the 1st, the 10th, the 100th ...
                log.exception(
                    "ringtap: the callback %r raised (failure %d)", handler.function, handler.failures
                )
                reason = "".join(traceback.format_exception_only(error)).strip().encode(errors="replace")
                while handler.id is None:
                    time.sleep(0.001)
                # It waits for the consumer, which never waits for this thread.
                report_failure(
                    handler.id, "ringtap.anomaly" if isinstance(item, str) else item[0], reason.decode()
                )
                self.reported_failures += 1
