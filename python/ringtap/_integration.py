"""What the integrations share: a Monitor for a program that has made none, and logged metrics as events."""

import logging
import numbers
from collections.abc import Mapping
from typing import Any

from . import _native, training
from ._monitor import Monitor

log = logging.getLogger("ringtap")


class Lease:
    """Uses the program's Monitor; or makes one that logs its anomalies, and ends with the last lease."""

    _made: Monitor | None = None
    _holders = 0

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = dict(options)
        self._is_held = False

    def take(self, **defaults: Any) -> bool:
        """Returns whether the Monitor was made now, and so has this lease's options."""
        is_needed = Monitor.current() is None
        if is_needed:
            Lease._made, Lease._holders = Monitor(**defaults | self._options), 0
            Lease._made.on_anomaly(lambda anomaly: log.warning("ringtap: %s", anomaly))
        if (is_needed or not self._is_held) and Monitor.current() is Lease._made:
            self._is_held = True
            Lease._holders += 1
        return is_needed

    def take_or_warn(self, **defaults: Any) -> None:
        if not self._is_held and not self.take(**defaults) and self._options:
            log.warning(
                "ringtap: a Monitor lives already, so these are ignored: %s", ", ".join(self._options)
            )

    def give_back(self) -> None:
        was_held, self._is_held = self._is_held, False
        Lease._holders -= was_held
        if was_held and Lease._holders == 0 and Lease._made is not None:
            Lease._made.stop()
        elif monitor := Monitor.current():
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
