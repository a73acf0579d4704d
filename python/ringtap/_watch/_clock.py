"""The time of each part of a step: by the host's clock, or by events on a device, which is never waited for."""

import time
from typing import Any, Literal

import torch

from .. import _native, _tensors

Part = Literal["data", "forward", "backward", "optimizer", "other"]
NAMES = ("data", "forward", "backward", "optimizer", "gc", "other")

MOST_LAPS = 8192  # on a device, in one step: a long evaluation may have any number


def _add(seconds: dict[str, float], part: Part, length: float, collecting: float) -> None:
    """A device may have had work queued while the host collected, and then it has lost less."""
    collecting = min(collecting, length)
    seconds["gc"] += collecting
    seconds[part] += length - collecting


class PartClock:
    def __init__(self) -> None:
        self.device: Any = None  # unless it is the host
        self.show = _native.OpenScope().show  # for a stall to name
        self._kind = "cpu"
        self._seconds = dict.fromkeys(NAMES, 0.0)
        self._time = time.perf_counter()
        self._collected = _native.collection_seconds()
        self._start: Any = None
        self._laps: list[tuple[Part, Any, float]] = []

    def use(self, device: Any) -> None:
        if device is not None and _tensors.module_of(device) is not None:
            self.device, self._kind = device, device.type
            self._start = _tensors.mark(device)

    def autocast(self) -> tuple[str, torch.dtype] | None:
        kind = self._kind
        return (kind, torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else None

    def lap(self, part: Part) -> None:
        """The time since the last lap was that part's."""
        collected = _native.collection_seconds()
        if self.device is None:
            now = time.perf_counter()
            _add(self._seconds, part, now - self._time, collected - self._collected)
            self._time = now
        elif len(self._laps) < MOST_LAPS and (mark := _tensors.mark(self.device)) is not None:
            self._laps.append((part, mark, collected - self._collected))
        self._collected = collected

    def take(self) -> dict[str, Any]:
        """Up to the last lap. From a device, each is a promise."""
        seconds, self._seconds = self._seconds, dict.fromkeys(NAMES, 0.0)
        laps, self._laps, start = self._laps, [], self._start
        if not laps:
            return seconds
        self._start = laps[-1][1]

        def read() -> list[float]:
            earlier = start
            for part, mark, collecting in laps:
                _add(seconds, part, max(earlier.elapsed_time(mark), 0) / 1000 if earlier else 0, collecting)
                earlier = mark
            return list(seconds.values())

        return dict(zip(NAMES, _tensors.when_passed(self._start, read, len(NAMES)), strict=True))
