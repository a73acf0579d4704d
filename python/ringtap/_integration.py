"""What the integrations share: a Monitor for a program that has made none, and logged metrics as events."""

import numbers
from collections.abc import Mapping
from typing import Any, ClassVar

from . import _native, training
from ._diagnostics import log, warn_once
from ._monitor import Monitor


class SharedMonitor:
    """Uses the program's Monitor; or makes one that logs its anomalies, and ends with its last user."""

    _users: ClassVar[dict[Monitor, int]] = {}  # of the Monitors that this class has made

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = dict(options)
        self._monitor: Monitor | None = None

    def acquire(self, **defaults: Any) -> bool:
        """Returns False if it has just joined a Monitor that does not have its options."""
        current = Monitor.current()
        if current is not None and current is self._monitor:
            return True
        self._monitor = current or Monitor(**defaults | self._options)
        if current is None:
            self._monitor.on_anomaly(lambda anomaly: log.warning("ringtap: %s", anomaly))
            SharedMonitor._users = {self._monitor: 0}
        if self._monitor in SharedMonitor._users:
            SharedMonitor._users[self._monitor] += 1
        return current is None

    def acquire_or_warn(self, **defaults: Any) -> None:
        if not self.acquire(**defaults) and self._options:
            warn_once(f"a Monitor lives already, so these are ignored: {', '.join(self._options)}")

    def release(self) -> None:
        monitor, self._monitor = self._monitor, None
        if monitor is None:
            return
        if monitor in SharedMonitor._users:
            SharedMonitor._users[monitor] -= 1
        if SharedMonitor._users.get(monitor) == 0:
            monitor.stop()
        else:
            monitor.flush()


def emit_metrics(metrics: Mapping[str, Any], step: int | None, loss_key: str | None) -> None:
    """The loss makes a training.step, with what belongs to one. Each other number is a series."""
    rest = {name: value for name, value in metrics.items() if _is_number(value)}
    epoch = rest.pop("epoch", None)
    if loss_key in rest:
        training.step(
            step=step,
            epoch=None if epoch is None else int(epoch),
            loss=rest.pop(loss_key),
            grad_norm=rest.pop("grad_norm", None),
            learning_rate=rest.pop("learning_rate", None),
        )
    for name, value in rest.items():
        _native.value(name, value, step)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) or (hasattr(value, "numel") and value.numel() == 1)
