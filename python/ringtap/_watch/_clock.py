"""The time of each part of a step on a device, by its events. The host's is the native PartClock."""

from typing import Any

from .. import _native, _tensors, training

# The fields of training.parts. Between two parts, the clock is in OTHER.
NAMES = ("data", "forward", "backward", "optimizer", "gc", "other")
DATA, FORWARD, BACKWARD, OPTIMIZER, GC, OTHER = range(len(NAMES))

MOST_LAPS = 8192  # in one step: an evaluation may have any number


class DeviceClock:
    """It has the PartClock's calls, and never waits for the device."""

    def __init__(self, device: Any, part: int) -> None:
        self.part = part
        self._device = device
        self._shown = _native.OpenScope()
        self._collected = _native.collection_seconds()
        self._start = _tensors.mark(device)
        self._laps: list[
            tuple[int, Any, float]
        ] = []  # the part that ended, its mark, and the collections in it

    def turn(self, part: int, between: int) -> None:
        ended, self.part = between if self.part == OTHER else self.part, part
        self._shown.show(None if part == OTHER else NAMES[part])
        if len(self._laps) < MOST_LAPS and (mark := _tensors.mark(self._device)) is not None:
            collected = _native.collection_seconds()
            self._laps.append((ended, mark, collected - self._collected))
            self._collected = collected

    def emit(self, step: int | None, seen: int) -> None:
        laps, self._laps, start = self._laps, [], self._start
        if not laps:
            return
        self._start = laps[-1][1]

        def read() -> list[float]:
            """The device may have had work queued while the host collected, and then it has lost less."""
            seconds, earlier = [0.0] * len(NAMES), start
            for part, mark, collecting in laps:
                length = 0 if earlier is None else max(earlier.elapsed_time(mark), 0) / 1000
                seconds[GC] += min(collecting, length)
                seconds[part] += length - min(collecting, length)
                earlier = mark
            return seconds

        promises: list[Any] = _tensors.when_passed(self._start, read, len(NAMES))
        training.parts(
            step=step, **{name: promises[part] for part, name in enumerate(NAMES) if seen >> part & 1}
        )
