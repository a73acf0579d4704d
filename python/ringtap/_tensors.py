"""Reading numbers that are not Python's own, such as tensors and timers on a device, without waiting for it.

An emit only queues a copy on the device, which keeps the value from later changes and lets its graph go.
Ten times a second a thread takes all of a stream's copies to the host at once, and releases the events whose
numbers have arrived. No library is imported: one that made a value is imported already.
"""

import collections
import contextlib
import ctypes
import datetime
import functools
import operator
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _native
from ._contexts import Function, decorate
from ._diagnostics import warn_once
from ._native import Promise

INTERVAL = 0.1  # seconds
POLL = 0.001


class Transfer(NamedTuple):
    event: Any  # of the device: once that has passed it, `read` does not wait
    read: Callable[[], list[float]]
    promises: list[Promise]


class TensorReader:
    def __init__(self) -> None:
        self.copies: collections.deque[tuple[Any, Any, Promise]] = collections.deque()  # with their streams
        self.transfers: collections.deque[Transfer] = collections.deque()
        self.has_work = _native.ThreadFlag()
        self.is_awaited = _native.ThreadFlag()
        self.started = threading.Lock()

    def wake(self) -> None:
        if self.has_work.is_set():
            return
        self.has_work.set()
        if self.started.acquire(blocking=False):
            _native.start_thread("ringtap-tensors", self.run)

    def run(self) -> None:
        keep_out_of_captures()
        is_ring_full = False
        while self.has_work.wait():
            self.is_awaited.wait(POLL if is_ring_full else INTERVAL)
            self.is_awaited.clear()
            self.has_work.clear()  # first: what is added from here on sets it again
            self.send()
            self.collect()
            is_ring_full = _native.release_held()
            if self.copies or self.transfers or _native.held():
                self.has_work.set()

    def send(self) -> None:
        alike: dict[tuple[Any, Any], list[tuple[Any, Any, Promise]]] = {}  # by stream and dtype
        for _ in range(len(self.copies)):
            copy = self.copies.popleft()
            alike.setdefault((copy[0], copy[1].dtype), []).append(copy)
        for (stream, _), copies in alike.items():
            promises = [promise for _, _, promise in copies]
            try:
                if transfer := fetch(stream, [tensor for _, tensor, _ in copies], promises):
                    self.transfers.append(transfer)
                else:
                    self.copies.extend(copies)
            except Exception as error:
                drop(promises, error)

    def collect(self) -> None:
        for _ in range(len(self.transfers)):
            transfer = self.transfers.popleft()
            try:
                if not transfer.event.query():
                    self.transfers.append(transfer)
                    continue
                for promise, number in zip(transfer.promises, transfer.read(), strict=True):
                    promise.settle(float(number))
            except Exception as error:
                drop(transfer.promises, error)


reader = TensorReader()


def keep_out_of_captures() -> None:
    """By default, a call of this thread would spoil a graph that another is capturing, with CUDA or ROCm."""
    torch = sys.modules["torch"]
    relaxed = ctypes.c_int(2)  # CU_STREAM_CAPTURE_MODE_RELAXED, and hipStreamCaptureModeRelaxed
    with contextlib.suppress(OSError, AttributeError):  # the device is another maker's
        if torch.version.hip:  # among PyTorch's libraries, which have their own copy of the runtime
            ctypes.CDLL(torch._C.__file__).hipThreadExchangeStreamCaptureMode(ctypes.byref(relaxed))
        else:
            ctypes.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode(ctypes.byref(relaxed))


def is_capturing(module: Any) -> bool:
    return hasattr(module, "is_current_stream_capturing") and bool(module.is_current_stream_capturing())


@functools.cache
def module_of(device: Any) -> Any:
    """As torch.cuda; or None, for a device that has no streams."""
    module = getattr(sys.modules["torch"], device.type, None)
    return module if device.type != "cpu" and hasattr(module, "current_stream") else None


def fetch(stream: Any, tensors: list[Any], promises: list[Promise]) -> Transfer | None:
    module = module_of(stream.device)
    with module.device(stream.device), module.stream(stream):
        if is_capturing(module):
            return None
        together = sys.modules["torch"].stack([each.view(()) if each.dim() else each for each in tensors])
        on_host = together.to("cpu", non_blocking=True)  # which is into pinned memory
        return Transfer(stream.record_event(), on_host.tolist, promises)


def drop(promises: list[Promise], error: Exception) -> None:
    for promise in promises:
        promise.settle(None)
    warn_once(f"tensors cannot be read ({type(error).__name__}), and their events count as dropped")


def read_number(value: Any, kind: str, is_wanted: bool) -> float | Promise | None:
    """Raises TypeError, to which the caller adds the field's name. None is a tensor that was not read."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _read_tensor(value, kind, is_wanted)
    if kind == "duration" and isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if kind == "flag":
        if getattr(getattr(value, "dtype", None), "kind", None) != "b" or value.size != 1:
            raise TypeError
        return bool(value)
    if getattr(value, "ndim", 0) and getattr(value, "size", 0) == 1:
        value = value.item()
    if not hasattr(value, "__index__" if kind == "integer" else "__float__"):
        raise TypeError
    return operator.index(value) if kind == "integer" else float(value)


def _read_tensor(tensor: Any, kind: str, is_wanted: bool) -> float | Promise | None:
    if tensor.numel() != 1:
        raise TypeError(f"it has {tensor.numel()} elements")
    is_fraction = kind == "integer" and tensor.is_floating_point()
    if kind == "flag" or is_fraction or tensor.is_complex():
        raise TypeError(f"its dtype is {tensor.dtype}" if kind != "flag" else "")
    if not is_wanted:
        return None
    if hasattr(tensor, "to_local"):  # a DTensor
        tensor = tensor.to_local()
    return tensor.item() if tensor.is_cpu else read_later(tensor)


def read_later(tensor: Any) -> float | Promise | None:
    device = tensor.device
    module = module_of(device)
    if module is None:
        return None if tensor.is_meta else tensor.item()
    if is_capturing(module):
        warn_once("a tensor has no value while a CUDA graph is captured: log it after each replay")
        return None
    promise = Promise()
    copy = tensor.detach().clone()  # in its own dtype: some devices have no 64-bit floats
    reader.copies.append((module.current_stream(device), copy, promise))
    reader.wake()
    return promise


def mark(device: Any) -> Any:
    """The present point of the device's current stream; or None, while a graph is captured."""
    module = module_of(device)
    if is_capturing(module):
        return None
    return module.current_stream(device).record_event(module.Event(enable_timing=True))


def when_passed(event: Any, read: Callable[[], list[float]], count: int = 1) -> list[Promise]:
    """Promises of what `read` returns. It is called on the reader's thread, once the device has passed."""
    promises = [Promise() for _ in range(count)]
    if _native.can_hold():
        reader.transfers.append(Transfer(event, read, promises))
        reader.wake()
    else:
        for promise in promises:
            promise.settle(None)
    return promises


def seconds_between(start: Any, end: Any) -> Any:
    """Of two marks. It stands for a duration in an emit."""
    return when_passed(end, lambda: [start.elapsed_time(end) / 1000])[0]


def _start_copy(tensor: Any) -> tuple[Any, Any]:
    """Its copy on the host, and the event after which that can be read: None if it can be at once."""
    module = module_of(tensor.device)
    if module is None:
        return tensor.cpu(), None
    on_host = tensor.to("cpu", non_blocking=True)
    return on_host, module.current_stream(tensor.device).record_event()


def read_all_later(tensor: Any, summarise: Callable[[list[float]], float]) -> Promise | float:
    """The summary of a vector that is on a device."""
    on_host, event = _start_copy(tensor)
    if event is None:
        return summarise(on_host.tolist())
    return when_passed(event, lambda: [summarise(on_host.tolist())])[0]


def peek_later(tensor: Any) -> Callable[[], float | None]:
    """A function that gives its one number once that has reached the host, and never waits."""
    on_host, event = _start_copy(tensor.view(1))
    return lambda: on_host.tolist()[0] if event is None or event.query() else None


def release_all(deadline: float) -> bool:
    """Waits for the events that are held now. Returns whether they all reached a ring."""
    last = _native.passed() + _native.held()
    while _native.passed() < last and time.monotonic() < deadline:
        reader.is_awaited.set()
        time.sleep(POLL)
    return _native.passed() >= last


def after_fork() -> None:
    """The parent's tensors are kept: a child must not free them."""
    global reader
    inherited.append(reader)
    reader = TensorReader()


inherited: list[TensorReader] = []
scope_kind = _native.kind_named("user.scope")
emit_scope = scope_kind.function("scope", "")


class DeviceScope:
    """Times the work that a block queues on a device's current stream."""

    def __init__(self, name: str, device: Any) -> None:
        self._name = name
        self._device = device
        self._starts: list[
            tuple[int, Any, _native.OpenScope]
        ] = []  # with the frames of their `with` statements

    def _mark(self) -> Any:
        return mark(self._device) if scope_kind.is_on else None

    def __enter__(self) -> None:
        shown = _native.OpenScope()
        shown.show(self._name)
        self._starts.append((id(sys._getframe(1)), self._mark(), shown))

    def __exit__(self, *_: object) -> None:
        frame = id(sys._getframe(1))
        entry = next((each for each in self._starts[::-1] if each[0] == frame), self._starts[-1])
        self._starts.remove(entry)
        entry[2].show(None)
        if (start := entry[1]) is None or (end := self._mark()) is None:
            return
        emit_scope(series=self._name, duration=seconds_between(start, end))

    def __call__(self, function: Function) -> Function:
        return decorate(lambda: DeviceScope(self._name, self._device), function)


def device_scope(name: str, device: Any) -> DeviceScope | None:
    import torch

    device = torch.device(device)
    return DeviceScope(name, device) if module_of(device) is not None else None
