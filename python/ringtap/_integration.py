"""What the integrations share: a Monitor for a program that has made none, and logged metrics as events."""

import contextlib
import os
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from . import _failures, _native, training
from ._contexts import experiment
from ._diagnostics import log, warn_once
from ._monitor import Monitor, first_emit
from ._results import Anomaly
from ._sweeps import numbers_in, settings_in

if TYPE_CHECKING:
    from ._watch import Watch


def _log_anomaly(anomaly: Anomaly) -> None:
    """Or its end."""
    if (monitor := Monitor.current()) and monitor._is_printed_by_run() and "run" not in anomaly.labels:
        return
    if anomaly.ended is not None:
        return log.warning("ringtap: %s", anomaly)
    evidence = " Evidence: " + "; ".join(map(str, anomaly.evidence)) if anomaly.evidence else ""
    log.warning("ringtap: %s Severity: %s.%s", anomaly, anomaly.severity, evidence)


class SharedMonitor:
    """Uses the program's Monitor; or makes one that logs its anomalies, and ends with its last user.

    A process has one Monitor. So one that an integration has made, and left, gives way to the next that has
    options of its own. It is pickled without its Monitor.
    """

    _made: ClassVar[Monitor | None] = None  # the latest that this class has made
    _options_of_made: ClassVar[dict[str, Any]] = {}
    _users: ClassVar[int] = 0
    _process: ClassVar[int] = 0
    kind: type[Monitor] = Monitor  # that it makes

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = dict(options)
        self._monitor: Monitor | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedMonitor, (self.options,)

    @staticmethod
    def made_by_another() -> Monitor | None:
        """The live Monitor, if an integration has made it."""
        return SharedMonitor._made if SharedMonitor._made is Monitor.current() else None

    def has_own_options(self) -> bool:
        return self._monitor is SharedMonitor._made and self.options == SharedMonitor._options_of_made

    def is_held(self) -> bool:
        return self._monitor is not None and self._monitor is Monitor.current()

    def acquire(self, **defaults: Any) -> bool:
        """Returns False if it has just joined a Monitor that does not have its options."""
        if self.is_held():
            return True
        first_emit()  # a worker gets its parent's Monitor
        if (made := self.made_by_another()) is not None:
            is_parents = SharedMonitor._process != os.getpid()
            if is_parents or (self.options and self.options != SharedMonitor._options_of_made):
                made.stop()
        current = Monitor.current()
        if current is not None and current._is_inherited and self.options and not current._paths["directory"]:
            current = None  # a worker may have one of its own
        self._monitor = current or self.kind(**defaults | self.options)
        if current is None:
            self._monitor.on_anomaly(_log_anomaly)
            self._monitor.on_recovery(_log_anomaly)
            SharedMonitor._made, SharedMonitor._options_of_made = self._monitor, self.options
            SharedMonitor._users, SharedMonitor._process = 0, os.getpid()
        if self._monitor is SharedMonitor._made:
            SharedMonitor._users += 1
        return self._monitor is SharedMonitor._made

    def acquire_or_warn(self, **defaults: Any) -> None:
        if not self.acquire(**defaults) and (ignored := self.options.keys() - {"name", "config"}):
            warn_once(f"the program has a Monitor, so these are ignored: {', '.join(sorted(ignored))}")

    def release(self) -> None:
        monitor, self._monitor = self._monitor, None
        if monitor is None:
            return
        if monitor is SharedMonitor._made:
            SharedMonitor._users -= 1
        if monitor is SharedMonitor._made and SharedMonitor._users == 0:
            monitor.stop()
        else:
            monitor.flush()


class TrainingRun:
    """The events of one Trainer. In a Monitor that has had another, they are an experiment of their own."""

    _begun: ClassVar[weakref.WeakKeyDictionary[Monitor, int]] = weakref.WeakKeyDictionary()
    HEARTBEAT_SECONDS = 0.1

    def __init__(self, options: Mapping[str, Any], watches: bool = False) -> None:
        self.monitor = SharedMonitor(options)
        self.watches = watches
        self.watch: Watch | None = None
        self.is_training = False
        self._experiment: str | None = None
        self._named_in: weakref.ref[Monitor] | None = None
        self._last_heartbeat = 0.0
        self.steps = 0  # since begin(), logged or not

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainingRun, (self.monitor.options, self.watches)

    @contextlib.contextmanager
    def emitting(self) -> Iterator[None]:
        """An experiment that the program has chosen stays."""
        if self._experiment is None or _native.context_experiment() != 0:
            yield
        else:
            with experiment(self._experiment):
                yield

    def join(self, **defaults: Any) -> None:
        is_new = not self.monitor.is_held()
        self.monitor.acquire_or_warn(**defaults)
        if is_new and not self._is_named():
            self._experiment = self.monitor.options.get("name")

    def _is_named(self) -> bool:
        return self._named_in is not None and self._named_in() is Monitor.current()

    def begin(self, epoch: int | None = None, is_fresh: bool = False) -> None:
        """After join(). A run that `is_fresh` does not go on from this object's last."""
        monitor, is_named = Monitor.current(), self._is_named()
        if monitor is not None and (is_fresh or not is_named) and _native.context_experiment() == 0:
            number = self._begun[monitor] = self._begun.get(monitor, 0) + 1
            name = self.monitor.options.get("name")
            self._experiment = name if number == 1 or (name and not is_named) else f"{name or 'run'}-{number}"
            self._named_in = weakref.ref(monitor)
        self.is_training, self.steps = True, 0
        with self.emitting():
            training.start(epoch=epoch)
        if not self.monitor.has_own_options():
            self.configure(self.monitor.options.get("config") or {})

    def configure(self, config: Any) -> None:
        """After begin()."""
        with self.emitting():
            for key, value in settings_in(config):
                training.setting(key=key, value=value)

    def watch_model(self, model: Any, optimizer: Any, step: Callable[[], int]) -> None:
        """After begin(). `step` gives the number of the step that is being made."""
        if not self.watches:
            return
        from ._watch import Watch

        try:
            with self.emitting():
                self.watch = Watch(model, optimizer, trainers_step=step)
        except TypeError as error:
            warn_once(f"the model is not watched: {error}")

    def end(self, error: BaseException | None = None, epoch: int | None = None) -> None:
        if self.watch is not None:
            self.watch.close()
            self.watch = None
        if _failures.is_normal_end(error):
            error = None
        elif not self.is_training and not self._is_named():
            self.begin()  # or the failure would be another Trainer's
        with self.emitting():
            if self.is_training and self.steps:
                training.heartbeat(steps=self.steps)
            if error is not None:
                _failures.emit_failure(error)
            elif self.is_training:
                training.stop(epoch=epoch)
        self.is_training = False
        self.monitor.release()

    def heartbeat(self, phase: str) -> None:
        if self.is_training and time.monotonic() - self._last_heartbeat >= self.HEARTBEAT_SECONDS:
            self._last_heartbeat = time.monotonic()
            with self.emitting():
                training.heartbeat(phase=phase)

    def checkpoint(self, step: int) -> None:
        with self.emitting():
            training.checkpoint(step=step)

    def log(self, metrics: Mapping[str, Any], step: int | None, loss_key: str | None) -> None:
        """The loss makes a training.step, with what belongs to one. Each other number is a series."""
        rest = dict(numbers_in(metrics))
        epoch = rest.pop("epoch", None)
        with self.emitting():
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
