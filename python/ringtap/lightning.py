"""For Lightning: `Trainer(logger=RingtapLogger(directory="runs/exp1"), log_every_n_steps=1)`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from . import training
from ._integration import SharedMonitor, emit_metrics
from ._options import Options

__all__ = ["RingtapLogger"]

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Lightning adds "_step" to what is logged for epochs too.
LOSSES = [name + ending for name in ("train_loss", "train/loss", "loss") for ending in ("", "_step")]


class RingtapLogger(Logger):
    """Logs on every rank. `loss` names the metric that makes a training.step, if it has none of the usual
    names. The options are for the Monitor that it makes, if none lives."""

    def __init__(self, *, loss: str | None = None, **options: Unpack[Options]) -> None:
        super().__init__()
        self._losses = [loss] if loss else LOSSES
        self._monitor = SharedMonitor(options)
        self._is_logging = False
        self._is_training = False

    @property
    def name(self) -> str:
        return "ringtap"

    @property
    def version(self) -> int:
        return 0

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are no series."""

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if not self._is_logging:  # only now, as the logger may be sent to new processes first
            has_ranks = int(os.environ.get("WORLD_SIZE", 1)) > 1 or "LOCAL_RANK" in os.environ
            self._monitor.acquire_or_warn(rank=getattr(rank_zero_only, "rank", 0) if has_ranks else None)
            self._is_logging = True
        loss = next((name for name in self._losses if name in metrics), None)
        if loss is not None and not self._is_training:
            self._is_training = True
            training.start()
        emit_metrics(metrics, step, loss)

    def finalize(self, status: str) -> None:
        if self._is_training and status == "failed":
            training.exception(reason="Lightning's Trainer failed")
        elif self._is_training:
            training.stop()
        self._is_logging = self._is_training = False
        self._monitor.release()
