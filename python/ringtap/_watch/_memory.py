"""The memory in use after a step, on the host and on the model's device."""

import contextlib
import math
import os
import time
from typing import Any

from .. import _native, _tensors

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")

# A control group's files take a good 100 µs to read, and an allocator's statistics as long.
SECONDS_BETWEEN_SHARES = 1.0
SECONDS_BETWEEN_DEVICE_READS = 0.2


class MemoryGauge:
    def __init__(self) -> None:
        self._share_due = self._device_due = -math.inf
        self._pages: int | None = None  # a descriptor: it is read for every step
        with contextlib.suppress(OSError):
            self._pages = os.open("/proc/self/statm", os.O_RDONLY)

    def close(self) -> None:
        pages, self._pages = self._pages, None
        if pages is not None:
            os.close(pages)

    def read(self, device: Any) -> dict[str, float | None]:
        """The fields of a training.memory."""
        now = time.monotonic()
        fields: dict[str, float | None] = {}
        if self._pages is not None:
            _, resident, shared, *_ = os.pread(self._pages, 128, 0).split()
            fields["host_bytes"] = (int(resident) - int(shared)) * PAGE_BYTES  # a mapped dataset is no leak
        if now >= self._share_due:
            self._share_due = now + SECONDS_BETWEEN_SHARES
            fields["host_usage"] = _native.memory_usage()
        if device is not None and now >= self._device_due:
            self._device_due = now + SECONDS_BETWEEN_DEVICE_READS
            module = _tensors.module_of(device)
            if hasattr(module, "memory_allocated"):
                fields["device_bytes"] = used = module.memory_allocated(device)
                fields["device_usage"] = used / module.get_device_properties(device).total_memory
        return fields
