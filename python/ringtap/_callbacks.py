"""The thread that runs Python's callbacks, so that the consumer never waits for the GIL."""

import contextlib
import dataclasses
import inspect
import itertools
import os
import threading
import traceback
from collections.abc import Callable
from typing import Any

from . import _native
from ._diagnostics import log
from ._results import Event, anomaly_from


class Subscription(contextlib.AbstractContextManager["Subscription"]):
    """Its handler stays attached until the Monitor ends, or until detach() or the end of a `with` block."""

    def __init__(self, identifier: str, detach: Callable[[str], bool]) -> None:
        self.id = identifier
        self._detach: Callable[[str], bool] | None = detach

    def detach(self) -> None:
        """The handler first gets what was emitted before, and is not called once this has returned."""
        detach, self._detach = self._detach, None
        if detach is not None:
            detach(self.id)

    def __exit__(self, *_: object) -> None:
        self.detach()


@dataclasses.dataclass
class Handler:
    id: str
    function: Callable[[Any], object]
    failures: int = 0


class Callbacks:
    def __init__(self, report_failure: Callable[[str, str, str], None]) -> None:
        self.queue = _native.CallbackQueue()
        self.handlers: dict[int, Handler] = {}  # by the numbers that the queue knows them by
        self.reported_failures = 0
        self._numbers = itertools.count()
        self._attaching = threading.RLock()  # an event may come before attach() has returned the id
        self._delivered = 0
        self._progress = threading.Condition()
        self._is_closed = False
        # Only the thread refers back to the Monitor, so that one that has ended is freed at once.
        self._thread = threading.Thread(None, self._run, "ringtap-callbacks", [report_failure], daemon=True)
        self._thread.start()

    def add(self, function: Callable[[Any], object], attach: Callable[..., str]) -> tuple[str, int]:
        """Returns the handler's id, which attach(queue, number) gives, and that number."""
        if not callable(function):
            raise TypeError(f"a handler must be callable, not {type(function).__name__}")
        if inspect.iscoroutinefunction(function):
            raise TypeError("a handler cannot be async: have it call asyncio.run_coroutine_threadsafe")
        with self._attaching:
            number = next(self._numbers)
            self.handlers[number] = handler = Handler(attach(self.queue, number), function)
        return handler.id, number

    def is_this_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def wait(self, timeout: float | None) -> bool:
        """For all that is in the queue now."""
        last = self.queue.accepted
        with self._progress:
            return not self.is_this_thread() and self._progress.wait_for(
                lambda: self._delivered >= last, timeout
            )

    def close(self) -> None:
        """The thread ends once the queue is empty."""
        self._is_closed = True
        os.eventfd_write(self.queue.descriptor, 1)

    def _run(self, report_failure: Callable[[str, str, str], None]) -> None:
        has_warned = is_last = False
        while not is_last:
            os.eventfd_read(self.queue.descriptor)
            is_last = self._is_closed
            while items := self.queue.take():
                for number, item in items:
                    self._deliver(number, item, report_failure)
                if not has_warned and (has_warned := self.queue.refused != 0):
                    log.warning("ringtap: handlers cannot keep up; counts().unhandled has what they missed")
                with self._progress:
                    self._delivered += len(items)
                    self._progress.notify_all()
        self.handlers.clear()

    def _deliver(self, number: int, item: Any, report_failure: Callable[[str, str, str], None]) -> None:
        """A callback that has failed stays attached: the next alarm may matter more."""
        with self._attaching:
            if (handler := self.handlers.get(number)) is None:
                return
        try:
            handler.function(anomaly_from(item) if isinstance(item, str) else Event(*item))
        except BaseException as error:
            handler.failures += 1
            if str(handler.failures).rstrip("0") == "1":  # the 1st, the 10th, the 100th ...
                log.exception(
                    "ringtap: the callback %r raised (failure %d)", handler.function, handler.failures
                )
                reason = "".join(traceback.format_exception_only(error)).strip().encode(errors="replace")
                # It waits for the consumer, which never waits for this thread.
                report_failure(
                    handler.id, "ringtap.anomaly" if isinstance(item, str) else item[0], reason.decode()
                )
                self.reported_failures += 1
