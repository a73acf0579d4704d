"""A stand-in for torch.utils.tensorboard.SummaryWriter: change the import, and its scalars are watched."""

import contextlib
import os
import socket
import time
from collections.abc import Callable, Mapping
from typing import Any

from ._diagnostics import log
from ._integration import SharedMonitor
from ._monitor import Monitor
from ._native import Series
from ._options import Path

__all__ = ["SummaryWriter"]


class SummaryWriter(contextlib.AbstractContextManager["SummaryWriter"]):
    """If no Monitor lives it makes one, which records into `log_dir` and writes TensorBoard's files there.
    Otherwise its series go where that Monitor's do, with the label `run`: the last part of `log_dir`."""

    def __init__(self, log_dir: Path | None = None, comment: str = "", *_: Any, **__: Any) -> None:
        default = f"runs/{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir = os.fspath(log_dir or default)
        self._monitor = SharedMonitor({"directory": self.log_dir, "tensorboard_directory": self.log_dir})
        self._is_open = False
        self._open()

    def _open(self) -> None:
        self._is_open = True
        self._series: dict[str, Series] = {}
        self._labels = {}
        if not self._monitor.acquire():
            self._labels["run"] = os.path.basename(os.path.abspath(self.log_dir))
            log.warning(
                "ringtap: a Monitor lives already, so %s gets no files: its scalars go to that", self.log_dir
            )

    def add_scalar(self, tag: str, scalar_value: Any, global_step: Any = None, *_: Any, **__: Any) -> None:
        """Adds a number, or a tensor's, to the series `tag`. Its time is always that of the call."""
        if not self._is_open:
            self._open()
        series = self._series.get(tag) or self._series.setdefault(tag, Series(tag, self._labels))
        series.record(scalar_value, int(global_step) if isinstance(global_step, float) else global_step)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: Mapping[str, Any], global_step: Any = None, *_: Any, **__: Any
    ) -> None:
        """Each is the series `main_tag/tag`."""
        for tag, value in tag_scalar_dict.items():
            self.add_scalar(f"{main_tag}/{tag}", value, global_step)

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
        """As Monitor.flush()."""
        if monitor := Monitor.current():
            monitor.flush()

    def close(self) -> None:
        """Stops the Monitor if it was made for writers, and this is the last. Otherwise it flushes."""
        self._is_open = False
        self._monitor.release()

    def __exit__(self, *_: object) -> None:
        self.close()
