"""For Hugging Face's Trainer: `Trainer(..., callbacks=[RingtapCallback(directory="runs/exp1")])`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ._integration import TrainingRun
from ._options import Options

__all__ = ["RingtapCallback"]

if TYPE_CHECKING:
    from typing_extensions import Unpack

# They differ from run to run, or from rank to rank, and change no result.
NO_SETTINGS = {"output_dir", "logging_dir", "run_name", "local_rank"}


class RingtapCallback(TrainerCallback):
    """Emits what the Trainer logs, so set `logging_steps` low. The options are for the Monitor that it makes,
    unless the program has one.

    The Trainer tells its callbacks of no exception. And the loss that it logs is the mean of all ranks', with
    an average in place of one that is not finite. So the first of these to be made wraps Trainer's train(),
    evaluate() and predict(), which then show a Trainer's exception and own losses to its RingtapCallbacks.

    It watches the model as ringtap.torch.watch() does, unless `watch` is False. The TrainingArguments are the
    run's config.
    """

    def __init__(self, *, watch: bool = True, **options: Unpack[Options]) -> None:
        self._run = TrainingRun(options, watch)
        self._losses: list[torch.Tensor] = []  # of this step
        self._sum: Any = 0.0  # of the steps since the last log
        self._steps = 0
        self._nonfinite_step: int | None = None
        _wrap_trainer()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _wrap_trainer()

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._losses, self._sum, self._steps, self._nonfinite_step = [], 0.0, 0, None
        self._run.join()
        is_retry = self._run.is_training  # with a smaller batch, under auto_find_batch_size
        self._run.begin(int(state.epoch or 0), is_fresh=state.global_step == 0 and not is_retry)
        settings = args.to_dict()  # type: ignore[no-untyped-call]
        self._run.configure({key: value for key, value in settings.items() if key not in NO_SETTINGS})
        self._run.watch_model(kwargs.get("model"), kwargs.get("optimizer"), lambda: state.global_step + 1)

    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if self._run.watch is not None:  # which would not see the pass of a model that the Trainer compiles
            self._run.watch.begin_forward()

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._run.steps += 1

    def on_pre_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        losses, self._losses = self._losses, []
        if not losses:
            return
        # With the filter on, the Trainer has waited for the device already. Otherwise it hides nothing.
        total = sum(loss.item() for loss in losses) if args.logging_nan_inf_filter else sum(losses)
        if isinstance(total, float) and not math.isfinite(total):
            self._nonfinite_step = state.global_step + 1
            self._run.log({"loss": total}, self._nonfinite_step, "loss")
        else:
            self._sum += total
            self._steps += 1

    def on_prediction_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._run.heartbeat("evaluation")

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        logs = dict(kwargs.get("logs") or {})
        if "loss" in logs:
            if args.world_size > 1 and self._steps:
                logs["loss"] = self._sum / self._steps
            if state.global_step == self._nonfinite_step:
                logs["loss"] = None
            self._sum, self._steps = 0.0, 0
        if not self._run.is_training:  # as in evaluate()
            self._run.join()
        self._run.log(logs, state.global_step, "loss")
        if not self._run.is_training:
            self._run.end()

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._run.checkpoint(state.global_step)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        self._run.end(epoch=int(state.epoch or 0))

    def _on_exception(self, error: BaseException) -> None:
        self._losses.clear()
        self._run.join()
        self._run.end(error)


def _watched_step(
    step: Callable[..., Any], callbacks: list[RingtapCallback], *args: Any, **kwargs: Any
) -> Any:
    loss = step(*args, **kwargs)
    if isinstance(loss, torch.Tensor) and loss.numel() == 1:
        for callback in callbacks:
            callback._losses.append(loss.detach().float())
    return loss


def _callbacks_of(trainer: Trainer) -> list[RingtapCallback]:
    return [each for each in trainer.callback_handler.callbacks if isinstance(each, RingtapCallback)]


def _watched_evaluation(evaluate: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(evaluate)
    def watched(trainer: Trainer, *args: Any, **kwargs: Any) -> Any:
        try:
            return evaluate(trainer, *args, **kwargs)
        except BaseException as error:
            for callback in _callbacks_of(trainer):
                if not callback._run.is_training:  # or else train() may yet catch it
                    callback._on_exception(error)
            raise

    return watched


@functools.cache
def _wrap_trainer() -> None:
    for name in ("evaluate", "predict"):
        setattr(Trainer, name, _watched_evaluation(getattr(Trainer, name)))
    train = Trainer.train

    @functools.wraps(train)
    def watched_train(trainer: Trainer, *args: Any, **kwargs: Any) -> Any:
        if not (callbacks := _callbacks_of(trainer)):
            return train(trainer, *args, **kwargs)
        attributes = vars(trainer)
        own_step = attributes.get("training_step")
        attributes["training_step"] = functools.partial(_watched_step, trainer.training_step, callbacks)
        try:
            return train(trainer, *args, **kwargs)
        except BaseException as error:
            for callback in callbacks:
                callback._on_exception(error)
            raise
        finally:
            del attributes["training_step"]
            if own_step is not None:
                attributes["training_step"] = own_step

    Trainer.train = watched_train  # type: ignore[method-assign,assignment]
