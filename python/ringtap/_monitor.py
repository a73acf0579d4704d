"""The Monitor, and its life across fork, spawn and exit."""

from __future__ import annotations

import atexit
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _failures, _gc, _native, _tensors, _workers
from ._callbacks import Callbacks, Subscription
from ._diagnostics import log
from ._options import Options
from ._results import Anomaly, Event, Snapshot, snapshot_from
from ._sweeps import settings_in

if TYPE_CHECKING:
    from typing_extensions import Unpack

Status = Literal["ok", "timed_out", "in_handler", "write_failed"]
LogLevel = Literal["debug", "info", "warning", "error"]

TIMEOUT = 10.0  # seconds


class Counts(NamedTuple):
    """After a flush, with producers quiet, emitted = delivered + dropped."""

    emitted: int
    delivered: int
    dropped: int
    unrecorded: int  #: delivered, but missing from the recording
    unhandled: int  #: calls that Python's callbacks missed, as they could not keep up


def as_list(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def parse_options(keywords: Mapping[str, Any]) -> tuple[_native.Options, bool]:
    """The library's options, and whether to time garbage collections. Raises TypeError or ValueError."""
    librarys = dict(keywords)
    times_gc = _gc.is_wanted(librarys.pop("time_gc", None))
    if librarys.get("config") is not None:
        librarys["config"] = dict(settings_in(librarys["config"]))
    return _native.Options(librarys), times_gc


class Deadline:
    def __init__(self, timeout: float) -> None:
        self.time = time.monotonic() + min(timeout, threading.TIMEOUT_MAX / 2)

    @property
    def left(self) -> float:
        return max(self.time - time.monotonic(), 0)


class Monitor(_native.Monitor):
    """While one lives, events are drained, analysed and recorded. It lives until stop(), the end of its
    `with` block, or the interpreter's exit. An exception that ends it is recorded as its failure.
    Options that are not given come from the environment. Raises TypeError or ValueError for a bad option,
    and RuntimeError if another Monitor lives."""

    _current: Monitor | None = None
    _last_words: Callable[[], object] | None = None
    _is_inherited: bool
    _may_be_killed = False  # as its usual end, and so no failure; that is always so for a worker's

    def __init__(self, **options: Unpack[Options]) -> None:
        self._begin(dict(options), is_inherited=False)

    def _begin(self, keywords: dict[str, Any], is_inherited: bool) -> None:
        options, times_gc = parse_options(keywords)
        if is_inherited:
            options.keep_to_child()
        if (previous := Monitor._current) is not None:
            if not previous._is_inherited:
                raise RuntimeError("ringtap: a Monitor lives already; Monitor.current().stop() ends it")
            previous._end(None, TIMEOUT)
        self._paths = options.paths()
        self._errors = _failures.Witness()
        super().__init__(options, is_inherited or self._may_be_killed)
        self._is_inherited = is_inherited
        self._forget_handlers()
        Monitor._current = self
        if times_gc:
            _gc.start_timing()
        port = {"prometheus_port": self.prometheus_port()} if keywords.get("prometheus_port") == 0 else {}
        _workers.share_options(keywords | self._paths | port | {"config": None})  # which may not be pickled
        if is_inherited and not options.has_output():
            log.warning(
                "ringtap: a worker's events do not reach its parent; "
                "give the Monitor a directory or an exporter"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a model that holds one can be saved and copied."""
        return _current_or_idle, ()

    def _forget_handlers(self) -> None:
        self._callbacks: Callbacks | None = None
        self._numbers: dict[str, int] = {}  # by handler id

    @staticmethod
    def current() -> Monitor | None:
        """The one that lives, if any."""
        return Monitor._current

    @staticmethod
    def _at_end(function: Callable[[], object] | None) -> None:
        """It is called as the live one begins to end, and may still emit."""
        Monitor._last_words = function

    def __enter__(self) -> Monitor:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        self._end(error, TIMEOUT)
        if self._callbacks is not None and kind is not KeyboardInterrupt:
            self._callbacks.wait(None)

    def flush(self, timeout: float = TIMEOUT) -> Status:
        """Waits until all that was emitted, tensors too, is handled and written, and callbacks have run."""
        if (callbacks := self._callbacks) and callbacks.is_this_thread():
            return "in_handler"
        deadline = Deadline(timeout)
        has_tensors = _tensors.release_all(deadline.time)
        failures = callbacks and callbacks.reported_failures
        status = self._flush(deadline.left)
        has_called = callbacks is None or callbacks.wait(deadline.left)
        if has_called and callbacks and callbacks.reported_failures != failures:  # each is an event too
            return self.flush(deadline.left)
        return status if has_tensors and has_called else "timed_out"

    def stop(self, timeout: float = TIMEOUT) -> Status:
        """Flushes and ends the run, within `timeout` seconds. Counts and snapshots can still be taken.
        Called as an exception passes, as in a `finally` block, it records that as the run's failure."""
        return self._end(self._errors.passing() if Monitor._current is self else None, timeout)

    def _end(self, error: BaseException | None, timeout: float) -> Status:
        deadline = Deadline(timeout)
        if Monitor._current is not self:
            return self._stop(deadline.left)
        try:
            if (last_words := Monitor._last_words) is not None:
                last_words()
            _gc.stop_timing()
            if error is not None and not _failures.is_normal_end(error):
                self._flush(min(deadline.left / 2, 1))  # so that there is room in the ring
                _failures.emit_abort(error)
            # Half of what is left for each, so that a hung device or callback leaves time for the recording.
            _tensors.release_all(Deadline(deadline.left / 2).time)
            if self._callbacks is not None:
                self.flush(deadline.left / 2)  # callbacks may emit
        finally:
            lost = _native.abandon_held()
            Monitor._current = None
            _workers.share_options(None)
            status = self._stop(deadline.left)
            if self._callbacks is not None:
                self._callbacks.close()
        if lost:
            log.warning("ringtap: %d events count as dropped, as their tensors did not arrive in time", lost)
        if self._paths["directory"] and status != "timed_out" and not self._is_inherited:
            _workers.recover(self._paths["directory"], self._paths["shm_directory"])
        if self._callbacks is not None and not self._callbacks.wait(deadline.left):
            return "in_handler" if self._callbacks.is_this_thread() else "timed_out"
        return "timed_out" if lost else status

    def counts(self) -> Counts:
        """The events so far, without waiting. One whose tensors are still on a device is not among them."""
        return Counts(*self._counts(), self._callbacks.queue.refused if self._callbacks else 0)

    def snapshot(self, series: str = "*") -> Snapshot:
        """Statistics, anomalies, patterns and summaries. `series` limits it by name, with * for any text."""
        _tensors.release_all(Deadline(TIMEOUT).time)
        return snapshot_from(self._snapshot(series))

    def _subscribe(self, function: Callable[..., object], attach: Callable[..., str]) -> Subscription:
        if Monitor._current is not self:
            raise RuntimeError("ringtap: this Monitor has ended")
        with _lock:
            callbacks = self._callbacks = self._callbacks or Callbacks(self._report_failure)
        id, number = callbacks.add(function, attach)
        self._numbers[id] = number
        return Subscription(id, lambda own: self._numbers.get(own) == number and self.detach(own))

    def on_anomaly(self, callback: Callable[[Anomaly], object]) -> Subscription:
        """Calls it with each anomaly from now on. Callbacks and handlers share a thread. One that raises
        stays attached; its 1st, 10th, 100th... failure is logged, and is a `ringtap.handler_failure`."""
        return self._subscribe(callback, self._tap_anomalies)

    def on_recovery(self, callback: Callable[[Anomaly], object]) -> Subscription:
        """Calls it, as on_anomaly() does, with the end of each incident: its anomaly once more, with `ended`
        set and a message that says so."""
        return self._subscribe(callback, self._tap_recoveries)

    def attach(
        self, events: str | Sequence[str], handler: Callable[[Event], object], id: str = ""
    ) -> Subscription:
        """Calls it, as on_anomaly() does, with each event that `events` select: names, categories, or
        patterns with * for any text. Raises ValueError if another handler has this id."""
        return self._subscribe(handler, lambda *to: self._attach(as_list(events), id, *to))

    def attach_logger(self, level: LogLevel = "info", events: str | Sequence[str] = "*") -> Subscription:
        """Prints a line to standard error for each event of at least this level. A second is a ValueError."""
        return Subscription(self._attach_logger(level, as_list(events)), self.detach)

    def detach(self, id: str) -> bool:
        """As Subscription.detach(). Returns whether a handler had this id."""
        _tensors.release_all(Deadline(TIMEOUT).time)
        was_attached = self._detach(id)
        if (number := self._numbers.pop(id, None)) is not None and self._callbacks is not None:
            self._callbacks.wait(None)
            self._callbacks.handlers.pop(number, None)
        return was_attached

    def handlers(self, prefix: str = "") -> dict[str, list[str]]:
        """The patterns of the handlers that could get an event whose name starts with `prefix`, by id."""
        return dict(self._handlers(prefix))

    def attach_builtins(self, categories: str | Sequence[str] = ()) -> None:
        """Attaches the handlers that keep these categories' summaries, or all. They start attached."""
        self._attach_builtins(as_list(categories))

    def detach_builtins(self, categories: str | Sequence[str] = ()) -> None:
        """Undoes attach_builtins(). Both raise ValueError for a category that has no such handler."""
        self._detach_builtins(as_list(categories))


_lock = threading.Lock()


def _current_or_idle() -> Monitor:
    """What a Monitor is unpickled as: this process's, or one that has ended."""
    first_emit()
    if Monitor._current is not None:
        return Monitor._current
    idle = Monitor.__new__(Monitor)
    _native.Monitor.__init__(idle)
    idle._forget_handlers()
    return idle


def first_emit() -> bool:
    """Of this process. Returns whether to be called again at the next."""
    _gc.time_this_process()
    if not _workers.is_worker():
        return _workers.is_still_importing()
    with _lock:
        if Monitor._current is None and (keywords := _workers.shared_options()) is not None:
            try:
                Monitor.__new__(Monitor)._begin(keywords, is_inherited=True)
            except (OSError, RuntimeError, ValueError) as error:
                log.warning("ringtap: a worker has no Monitor, and its events are ignored: %s", error)
    _workers.at_end(_stop_current)
    return False


def _stop_current() -> None:
    """At exit; or as a worker of multiprocessing ends, with its exception still on its way."""
    if (monitor := Monitor._current) is None:
        return
    if monitor._end(monitor._errors.unhandled() or monitor._errors.passing(), TIMEOUT) == "timed_out":
        log.warning("ringtap: the process is ending before all was handled")


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _native.after_fork()
    _tensors.after_fork()
    if Monitor._current is not None:
        Monitor._current._is_inherited = True
        Monitor._current._errors = _failures.Witness()
        Monitor._current._forget_handlers()


atexit.register(_stop_current)
os.register_at_fork(after_in_child=_after_fork)
