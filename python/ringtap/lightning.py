"""For Lightning: `Trainer(logger=RingtapLogger(directory="runs/exp1"), log_every_n_steps=1)`."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities import rank_zero_only

from ._integration import TrainingRun
from ._monitor import parse_options
from ._options import Options
from ._sweeps import settings_in

__all__ = ["RingtapLogger"]

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Lightning adds "_step" to what is logged for epochs too.
LOSSES = [
    name + ending
    for name in ("train_loss", "train/loss", "training_loss", "loss")
    for ending in ("", "_step")
]


class RingtapLogger(CSVLogger):
    """Logs on every rank. `loss` names the metric that makes a training.step, if it has none of the usual
    names. The options are for the Monitor that it makes, unless the program has one. It watches the model
    as ringtap.torch.watch() does, unless `watch` is False. The hyperparameters are the run's config.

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
        watch: bool = True,
        **options: Unpack[Options],
    ) -> None:
        parse_options(options)  # a mistake is told now, and not after the first steps
        folder = os.fspath(save_dir or options.get("directory") or ".")
        super().__init__(folder, options.get("name") or "ringtap", version)
        self._losses = [loss] if loss else LOSSES
        self._run = TrainingRun(options, watch)
        self._settings: dict[str, str] = {}
        self._is_evaluating = False
        self._global_step = 0

    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """A Trainer calls it as it starts. It tells its loggers of no stage, and of few steps."""
        callbacks = model.trainer.callbacks if getattr(model, "_trainer", None) else None
        if callbacks is not None and not any(isinstance(each, _Stages) for each in callbacks):
            callbacks.insert(0, _Stages())

    def log_hyperparams(self, params: Any = None) -> None:
        super().log_hyperparams(params)
        settings = dict(settings_in(params or {}))
        self._settings |= settings
        if self._run.is_training:
            self._run.configure(settings)

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        self._join()
        loss = next((name for name in self._losses if name in metrics and not self._is_evaluating), None)
        if loss is not None and not self._run.is_training:  # with no Trainer
            self._run.begin()
        self._run.log(metrics, None if step is None else int(step), loss)

    def after_save_checkpoint(self, checkpoint_callback: Any) -> None:
        if self._run.is_training:
            self._run.checkpoint(self._global_step)

    def save(self) -> None:
        """The Monitor writes by itself."""

    def finalize(self, status: str) -> None:
        """Lightning says "failed" while it handles the exception; with ddp_spawn, in the first process."""
        self._is_evaluating = False
        if status != "failed":
            return self._run.end()
        self._join()
        self._run.end(sys.exc_info()[1] or RuntimeError("Lightning's Trainer failed"))

    def _join(self) -> None:
        """Only once it trains or logs, as the logger may be sent to new processes first."""
        if not self._run.monitor.is_held():
            has_ranks = int(os.environ.get("WORLD_SIZE", 1)) > 1 or "LOCAL_RANK" in os.environ
            self._run.join(rank=getattr(rank_zero_only, "rank", 0) if has_ranks else None)


def _loggers_of(trainer: Trainer) -> list[RingtapLogger]:
    return [each for each in trainer.loggers if isinstance(each, RingtapLogger)]


class _Stages(Callback):
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for logger in _loggers_of(trainer):
            logger._global_step = trainer.global_step
            logger._join()
            logger._run.begin(is_fresh=trainer.global_step == 0)
            logger._run.configure(logger._settings)
            if trainer.optimizers:
                # Lightning logs a step under the count of the batches that stepped before it.
                step = functools.partial(getattr, trainer.fit_loop.epoch_loop, "_batches_that_stepped")
                logger._run.watch_model(pl_module, trainer.optimizers[0], step)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        for logger in _loggers_of(trainer):
            if logger._run.watch is not None:  # a training_step() need not call forward()
                logger._run.watch.begin_forward()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        for logger in _loggers_of(trainer):
            logger._run.steps += trainer.global_step != logger._global_step  # not while gradients accumulate
            logger._global_step = trainer.global_step

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for logger in _loggers_of(trainer):
            logger._is_evaluating = True

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any
    ) -> None:
        for logger in _loggers_of(trainer):
            logger._run.heartbeat("validation")

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for logger in _loggers_of(trainer):
            logger._is_evaluating = False

    on_test_start, on_test_end = on_validation_start, on_validation_end
