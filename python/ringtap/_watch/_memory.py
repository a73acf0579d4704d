"""The memory in use after a step, on the host and on the model's device."""

import contextlib
import math
import os
import time
from typing import Any

from .. import _native, _tensors, training

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")

# Even the process's own figure takes some 50 µs to read, and a control group's files several times as long.
MOST_STEPS_APART = 4
SECONDS_APART = 0.25  # for slow steps
SECONDS_BETWEEN_SHARES = 1.0


class MemoryGauge:
    def __init__(self) -> None:
        self.due = 1  # the step
        self._steps = 0
        self._read_at = self._share_due = -math.inf
        self._pages: int | None = None  # a descriptor
        with contextlib.suppress(OSError):
            self._pages = os.open("/proc/self/statm", os.O_RDONLY)

    def close(self) -> None:
        pages, self._pages = self._pages, None
        if pages is not None:
            os.close(pages)

    def emit(self, steps: int, device: Any) -> None:
        now = time.monotonic()
        is_slow = now - self._read_at > SECONDS_APART * (steps - self._steps)
        self.due, self._steps, self._read_at = steps + (1 if is_slow else MOST_STEPS_APART), steps, now
        fields: dict[str, float | None] = {}
        if self._pages is not None:
            _, resident, shared, *_ = os.pread(self._pages, 128, 0).split()
            fields["host_bytes"] = (int(resident) - int(shared)) * PAGE_BYTES  # a mapped dataset is no leak
        if now >= self._share_due:
            self._share_due = now + SECONDS_BETWEEN_SHARES
            fields["host_usage"] = _native.memory_usage()
        if device is not None and hasattr(module := _tensors.module_of(device), "memory_allocated"):
            fields["device_bytes"] = used = module.memory_allocated(device)
            fields["device_usage"] = used / module.get_device_properties(device).total_memory
        training.memory(**fields)
