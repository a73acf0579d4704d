"""For Lightning: `Trainer(logger=RingtapLogger(directory="runs/exp1"), log_every_n_steps=1)`."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities import rank_zero_only

from . import _native
from ._integration import TrainingRun
from ._options import Options

__all__ = ["RingtapLogger"]

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Lightning adds "_step" to what is logged for epochs too.
LOSSES = [name + ending for name in ("train_loss", "train/loss", "loss") for ending in ("", "_step")]


class RingtapLogger(CSVLogger):
    """Logs on every rank. `loss` names the metric that makes a training.step, if it has none of the usual
    names. The options are for the Monitor that it makes, unless the program has one.

    Lightning keeps a run's checkpoints and settings in `save_dir/NAME/version_N`. `save_dir` is the option
    `directory` unless it is given, and NAME the option `name`, or "ringtap". With no `version`, N is the next
    that is free. It writes no CSV file: Lightning looks for a version's folder only in its own two loggers.
    """

    def __init__(
        self,
        *,
        loss: str | None = None,
        save_dir: str | os.PathLike[str] | None = None,
        version: int | str | None = None,
        **options: Unpack[Options],
    ) -> None:
        _native.Options(dict(options))  # a mistake is told now, and not after the first steps
        folder = os.fspath(save_dir or options.get("directory") or ".")
        super().__init__(folder, options.get("name") or "ringtap", version)
        self._losses = [loss] if loss else LOSSES
        self._run = TrainingRun(options)

    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """A Trainer calls it as it starts. It tells its loggers nothing during a validation."""
        callbacks = model.trainer.callbacks if getattr(model, "_trainer", None) else None
        if callbacks is not None and not any(isinstance(each, _Heartbeat) for each in callbacks):
            callbacks.insert(0, _Heartbeat())

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        self._join()
        loss = next((name for name in self._losses if name in metrics), None)
        if loss is not None and not self._run.is_training:
            self._run.begin()
        self._run.log(metrics, None if step is None else int(step), loss)

    def save(self) -> None:
        """The Monitor writes by itself."""

    def finalize(self, status: str) -> None:
        """Lightning says "failed" while it handles the exception; with ddp_spawn, in the first process."""
        if status != "failed":
            return self._run.end()
        self._join()
        self._run.end(sys.exc_info()[1] or RuntimeError("Lightning's Trainer failed"))

    def _join(self) -> None:
        """Only once it logs, as the logger may be sent to new processes first."""
        if not self._run.monitor.is_held():
            has_ranks = int(os.environ.get("WORLD_SIZE", 1)) > 1 or "LOCAL_RANK" in os.environ
            self._run.join(rank=getattr(rank_zero_only, "rank", 0) if has_ranks else None)


class _Heartbeat(Callback):
    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any
    ) -> None:
        for logger in trainer.loggers:
            if isinstance(logger, RingtapLogger):
                logger._run.heartbeat("validation")
