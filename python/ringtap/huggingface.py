"""For Hugging Face's Trainer: `Trainer(..., callbacks=[RingtapCallback(directory="runs/exp1")])`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from . import training
from ._diagnostics import log
from ._integration import SharedMonitor, emit_metrics
from ._options import Options

__all__ = ["RingtapCallback"]

if TYPE_CHECKING:
    from typing_extensions import Unpack


class RingtapCallback(TrainerCallback):
    """Emits what the Trainer logs, so set `logging_steps` low. The options are for the Monitor that it makes,
    if none lives.

    The Trainer logs an average in place of a loss that is not finite. To switch that filter off would leave
    every later loss NaN, so the model's own losses are watched as well.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._monitor = SharedMonitor(options)
        self._hook: torch.utils.hooks.RemovableHandle | None = None
        self._losses: list[torch.Tensor] = []  # of this step
        self._nonfinite_step: int | None = None
        self._is_training = False

    def _keep_loss(self, model: torch.nn.Module, _: object, output: Any) -> None:
        first = output[0] if isinstance(output, tuple) else None
        loss = output.get("loss") if isinstance(output, Mapping) else first
        if model.training and isinstance(loss, torch.Tensor) and loss.numel() == 1:
            self._losses.append(loss.detach())

    def _unhook(self) -> None:
        if self._hook is not None:
            self._hook.remove()
        self._hook = None
        self._losses.clear()

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._monitor.acquire_or_warn()
        self._is_training = True
        training.start(epoch=int(state.epoch or 0))
        self._unhook()
        if args.logging_nan_inf_filter:
            self._hook = kwargs["model"].register_forward_hook(self._keep_loss)

    def on_pre_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        """The filter has waited for these losses already."""
        if self._hook is not None and not self._losses:
            self._unhook()
            log.warning(
                "ringtap: the model returns no loss, so logging_nan_inf_filter hides a NaN loss; "
                "set it to False in TrainingArguments to hear of one"
            )
        total = sum(loss.item() for loss in self._losses)
        self._losses.clear()
        if not math.isfinite(total):
            self._nonfinite_step = state.global_step + 1
            training.step(step=self._nonfinite_step, loss=total)

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        logs = dict(kwargs.get("logs") or {})
        if state.global_step == self._nonfinite_step and "loss" in logs:
            logs["loss"] = None
        if not self._is_training:  # as in evaluate()
            self._monitor.acquire_or_warn()
        emit_metrics(logs, state.global_step, "loss")
        if not self._is_training:
            self._monitor.release()

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        training.checkpoint(step=state.global_step)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._unhook()
        self._is_training = False
        training.stop(epoch=int(state.epoch or 0))
        self._monitor.release()
