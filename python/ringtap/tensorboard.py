"""A stand-in for torch.utils.tensorboard.SummaryWriter: change the import, and its scalars are watched."""

import contextlib
import os
import socket
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from . import _native
from ._diagnostics import log
from ._integration import SharedMonitor
from ._monitor import Monitor, first_emit
from ._options import Path
from ._results import anomaly_from
from ._sweeps import as_number

__all__ = ["SummaryWriter"]


class SummaryWriter(contextlib.AbstractContextManager["SummaryWriter"]):
    """Its scalars reach TensorBoard's files in `log_dir`, and are watched for anomalies.

    If no Monitor lives it makes one, which also records into `log_dir`. With the program's Monitor, its
    series have the label `run` there: the last part of `log_dir`. Another writer's Monitor gets only its
    anomalies. With `purge_step`, TensorBoard hides what earlier writers logged from that step on.
    """

    def __init__(
        self,
        log_dir: Path | None = None,
        comment: str = "",
        purge_step: int | None = None,
        *_: Any,
        **__: Any,
    ) -> None:
        default = f"runs/{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir = os.fspath(log_dir or default)
        if "://" in self.log_dir:
            raise ValueError("ringtap: log_dir is a URL, and this writer uses only local paths")
        self._output = _Output(os.path.abspath(self.log_dir))
        weakref.finalize(self, self._output.abandon)
        os.makedirs(self.log_dir, exist_ok=True)
        if purge_step is not None:
            _native.EventFile(self.log_dir, int(purge_step)).close()
        self._output.open()

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a model that holds one can be saved and copied. A copy opens nothing until it is used."""
        return _closed_writer, (self.log_dir,)

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        *_: Any,
        **__: Any,
    ) -> None:
        """Adds a number, or a tensor's, to the series `tag`. A Monitor's times are always its own."""
        self._output.add(tag, scalar_value, None if global_step is None else int(global_step), walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Each is the series `main_tag/tag`."""
        for tag, value in tag_scalar_dict.items():
            self.add_scalar(f"{main_tag}/{tag}", value, global_step, walltime)

    def __getattr__(self, name: str) -> Callable[..., None]:
        """Images, histograms and the like are left out, with one warning for each kind."""
        if not name.startswith("add_"):
            raise AttributeError(name)
        log.warning("ringtap: SummaryWriter takes only scalars, and leaves out what %s is given", name)
        setattr(self, name, ignore := lambda *_, **__: None)
        return ignore

    def get_logdir(self) -> str:
        """The `log_dir` that was given, or made up."""
        return self.log_dir

    def flush(self) -> None:
        """Waits until all is written."""
        self._output.flush()

    def close(self) -> None:
        """Stops the Monitor if it was made for writers, and this is the last: an exception that is passing is
        then its failure. Otherwise it flushes."""
        self._output.close()

    def __exit__(self, *_: object) -> None:
        self.close()


def _closed_writer(log_dir: str) -> SummaryWriter:
    writer = SummaryWriter.__new__(SummaryWriter)
    writer.log_dir, writer._output = log_dir, _Output(os.path.abspath(log_dir))
    weakref.finalize(writer, writer._output.abandon)
    return writer


class _Output:
    """Where one writer's scalars go. A Monitor of its own writes their files; otherwise it does so itself."""

    _abandoned: list["_Output"] = []

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._run = os.path.basename(folder)
        self._monitor = SharedMonitor({"directory": folder, "tensorboard_directory": folder})
        self._is_own = False
        self._has_recorded = False
        self._file: _native.EventFile | None = None
        self._process = 0
        self._analyzer: _native.Analyzer | None = None
        self._series: dict[tuple[str, bool], _native.Series] = {}

    def owns_monitor(self) -> bool:
        return self._is_own and self._monitor.is_held()

    def open(self) -> None:
        """A sweep rebinds its writer without closing it, and the next takes over the Monitor."""
        first_emit()  # a worker gets its parent's Monitor
        while self._abandoned:
            self._abandoned.pop().close()
        self._has_recorded |= self._is_own
        if (current := Monitor.current()) is None:
            self._is_own = self._file is None
        else:
            self._is_own = current._paths["tensorboard_directory"] == self._folder
        if self._is_own:
            self._monitor.acquire()

    def add(self, tag: str, value: Any, step: int | None, walltime: float | None) -> None:
        if not self.owns_monitor() and self._file is None:
            self.open()
        if self.owns_monitor():
            return self._series_of(tag, False).record(value, step)
        number = as_number(value.item() if hasattr(value, "numel") else value)
        if number is None:
            raise TypeError(f"scalar_value must be a number, not {type(value).__name__}")
        self._write(tag, number, step, walltime)
        self._watch(tag, number, step)

    def _series_of(self, tag: str, is_labelled: bool) -> _native.Series:
        if (series := self._series.get((tag, is_labelled))) is None:
            series = self._series[tag, is_labelled] = _native.Series(
                tag, {"run": self._run} if is_labelled else {}
            )
        return series

    def _own_file(self) -> _native.EventFile | None:
        """One that a forked child has inherited is its parent's."""
        return self._file if self._process == os.getpid() else None

    def _write(self, tag: str, number: float, step: int | None, walltime: float | None) -> None:
        if (file := self._own_file()) is None:
            if self._has_recorded:
                log.warning(
                    "ringtap: another run has the Monitor, so %s now gets only event files", self._folder
                )
            file = self._file = _native.EventFile(self._folder, None)
            self._process = os.getpid()
        if not file.add(tag, number, step or 0, time.time() if walltime is None else walltime):
            file.flush()

    def _watch(self, tag: str, number: float, step: int | None) -> None:
        monitor = Monitor.current()
        if monitor is not None and SharedMonitor.made_by_another() is None:
            return self._series_of(tag, True).record(number, step)
        self._analyzer = self._analyzer or _native.Analyzer(_native.Options({}))
        if monitor is not None:
            return self._analyzer.add_and_raise({tag: number}, step, self._run, monitor)
        for anomaly in self._analyzer.add({tag: number}, step):
            log.warning("ringtap: %s: %s", self._run, anomaly_from(anomaly))

    def flush(self) -> None:
        if file := self._own_file():
            file.flush()
        if monitor := Monitor.current():
            monitor.flush()

    def close(self) -> None:
        if file := self._own_file():
            file.close()
            if monitor := Monitor.current():
                monitor.flush()
        self._file, self._is_own = None, False
        self._monitor.release()

    def abandon(self) -> None:
        """Called by the garbage collector, which may run inside any call, and at exit."""
        if file := self._own_file():
            file.close()
            self._file = None
        if self.owns_monitor():
            self._abandoned.append(self)
