"""What stands behind ringtap.torch.watch(): following a training loop by its hooks.

forward ─▶ backward ─▶ (forward ─▶ backward ...) ─▶ optimizer.step() ─▶ the next batch ─▶ forward

A step's update is emitted as the optimiser returns. Its time runs on until the next forward pass, so that it
has the logging, the evaluation and the wait for data that come between.
"""

from __future__ import annotations

import contextvars
import math
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import torch

from .. import _native, _tensors, training
from .._diagnostics import warn_once
from .._integration import SharedMonitor
from .._monitor import Monitor
from . import _hooks, _layers
from ._clock import Part, PartClock
from ._memory import MemoryGauge
from ._norms import Gradients, Weights

# A loop may drop a few gradients: a loss scaler's, or those of a GAN's other half. After so many in a row, or
# so many passes that were never cleared, it is one whose optimiser does not step.
MOST_DROPPED = 8
MOST_PASSES = 1024
STEPS_TO_SETTLE = 3  # by which every part that can be seen has been
HEARTBEAT_SECONDS = 0.1


class Watch:
    """It lasts until close(), the end of its `with` block or of the Monitor, or the next watch()."""

    def __init__(
        self,
        model: torch.nn.Module,
        optimizer: Any,
        step: int = 0,
        trainers_step: Callable[[], int] | None = None,
    ) -> None:
        """With `trainers_step`, an integration numbers the steps, and emits them."""
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
        optimizer = _hooks.innermost(optimizer)
        self.step = step  #: the number of the next step, if the loop emits none of its own
        self._trainers_step = trainers_step
        self._context = contextvars.copy_context()  # and so the experiment, for what is emitted late
        self._monitor = SharedMonitor({})
        self._monitor.acquire()

        self._model = weakref.ref(model, lambda _: self._let_go())
        self._clock = PartClock()
        self._gradients = Gradients(self._emit_layer)
        self._weights = Weights()
        self._memory = MemoryGauge()
        self._calls: list[_layers.Call] = []  # of the latest forward pass
        self._thread: int | None = None

        self._part: Part | None = None  # None between two
        self._is_stepping = False  # an optimiser may run the passes itself, through a closure
        self._is_step_done = False
        self._has_loader = self._has_forward = self._has_backward = False
        self._evaluated_at = self._steps = 0
        self._is_evaluating = False
        self._heartbeat_due = 0.0
        self._passes = self._usual_passes = self._dropped = 0

        self._loss: Any = None  # the sum of this step's
        self._last_loss: Callable[[], float | None] | None = None  # until it has been looked at
        self._was_finite = True
        self._scaled: tuple[Any, Any] | None = None  # a scaler's last loss as it was, and its scale
        self._held_step: tuple[int, Any] | None = None
        self._steps_in_process = _native.steps_emitted()
        self._emits_steps = trainers_step is None
        self._number: int | None = None

        self._hooks: _hooks.Hooks | None = _hooks.Hooks(self, model, optimizer)
        Monitor._at_end(self._end)

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None:
            self.close()
        else:  # the run has not completed, and its Monitor's end says how it failed
            self._end()

    def __reduce__(self) -> tuple[Any, ...]:
        """A model or a trainer may hold it. Their copies are not watched."""
        return type(None), ()

    def close(self) -> None:
        """Removes its hooks, and emits what is left of the last step."""
        if self._end():
            if self._emits_steps and self._steps and self._has_only_own_steps():
                self._context.copy().run(training.stop)
            self._monitor.release()

    def _end(self) -> bool:
        hooks, self._hooks = self._hooks, None
        if hooks is None or not hooks.remove():
            return False
        Monitor._at_end(None)
        self._clock.show(None)
        if self._is_step_done:
            self._context.copy().run(self._emit_parts)
        self._let_go()
        self._memory.close()
        return True

    def _let_go(self) -> None:
        self._calls, self._loss, self._last_loss, self._scaled = [], None, None, None
        self._gradients.use([])

    # The hooks call the rest.

    def is_own_thread(self) -> bool:
        return self._thread == threading.get_ident()

    def begin_forward(self, call: _layers.Call | None = None) -> None:
        """With a call if it is one of the model's, and without for the start of an integration's batch."""
        if self._part == "backward":  # a checkpoint is being computed again
            return
        if not torch.is_grad_enabled():
            return self._evaluate()
        if self._part != "forward":
            self._thread = self._thread or threading.get_ident()
            if not self.is_own_thread():
                return
            self._look_at_loss()
            self._calls = []
            self._begin_pass("forward")
        self._has_forward = True
        if call is not None and len(self._calls) < _layers.MOST_CALLS:
            self._calls.append(call)

    def _begin_pass(self, part: Part) -> None:
        self._turn(part, "data" if part == "forward" and self._is_waiting() else "other")
        self._is_evaluating = False
        if self._is_step_done:
            self._is_step_done = False
            self._emit_parts()

    def _is_waiting(self) -> bool:
        """With no DataLoader to time, whatever comes before a forward pass is taken for loading."""
        return not self._has_loader and not self._is_evaluating

    def _turn(self, part: Part | None, between: Part = "other") -> None:
        self._clock.lap(self._part or between)
        self._clock.show(part)
        self._part = part

    def _evaluate(self) -> None:
        """A pass with no gradient in every step is a part of the step, and no pause."""
        if self._part == "forward" or not self.is_own_thread():
            return
        is_pause = not self._is_evaluating and self._steps > self._evaluated_at + 1
        self._is_evaluating, self._evaluated_at = True, self._steps
        if is_pause or time.monotonic() >= self._heartbeat_due:
            self._heartbeat_due = time.monotonic() + HEARTBEAT_SECONDS
            self._emit(training.heartbeat, phase="evaluation" if is_pause else None)

    def load(self, fetch: Callable[[Any], Any], batches: Any) -> Any:
        outer = self._part
        if outer == "data" or self._is_evaluating:
            return fetch(batches)
        self._turn("data")
        try:
            return fetch(batches)
        finally:
            self._has_loader = True
            self._turn(outer)

    def note_scaling(self, loss: Any, scale: Any) -> None:
        self._scaled = loss, scale

    def backward(self, run: Callable[[], None], loss: Any) -> None:
        self._thread = self._thread or threading.get_ident()
        if self._part == "backward" or not self.is_own_thread() or _tensors.is_being_captured(loss):
            return run()
        if not self._has_backward:
            self._meet_model()
        if self._passes and (self._passes >= MOST_PASSES or self._gradients.were_cleared()):
            self._drop_passes()
        loss, scale = self._scaled or (loss, None)
        self._scaled = None
        self._add_loss(loss)
        self._begin_pass("backward")
        try:
            run()
        finally:
            self._turn("optimizer" if self._is_stepping else None)
        self._passes += 1
        self._look_at_loss()
        self._gradients.end_pass(self._passes >= self._usual_passes, scale, self._was_finite, self._calls)
        if self._last_loss is None:
            self._calls = []

    def _meet_model(self) -> None:
        """Only now, as a model may be moved to its device, or be lazy, until it runs."""
        self._has_backward = True
        if (model := self._model()) is None:
            return
        parameters = _layers.parameters_of(model)
        self._gradients.use(parameters)
        self._clock.use(parameters[0][1].device if parameters else None)
        if not self._calls and self._hooks is not None:
            self._hooks.add_to_children(model)

    def _add_loss(self, loss: Any) -> None:
        if not isinstance(loss, torch.Tensor) or loss.numel() != 1 or loss.is_complex():
            return
        value: Any
        if loss.is_cpu:
            value = _layers.local(loss).item()
            self._last_loss = lambda: value
        else:
            value = _layers.local(loss.detach())
            self._last_loss = _tensors.peek_later(value)
        self._loss = value if self._loss is None else self._loss + value

    def _look_at_loss(self) -> None:
        """Whenever it has reached the host, for as long as the weights are those that gave it."""
        if self._last_loss is None or (loss := self._last_loss()) is None:
            return
        self._last_loss = None
        was_finite, self._was_finite = self._was_finite, math.isfinite(loss)
        self._gradients.note_loss(loss)
        if was_finite and not self._was_finite and (found := _layers.find_nonfinite(self._calls)):
            self._emit_layer(found)

    def _drop_passes(self) -> None:
        self._dropped += 1
        if self._dropped >= MOST_DROPPED or self._passes >= MOST_PASSES:
            self._end_step(None)
        self._passes, self._loss = 0, None

    def begin_update(self) -> None:
        self._thread = self._thread or threading.get_ident()
        if self.is_own_thread():
            self._look_at_loss()
            self._is_stepping = True
            self._turn("optimizer", "data" if self._is_step_done and self._is_waiting() else "other")

    def end_update(self, optimizer: torch.optim.Optimizer) -> None:
        if not self.is_own_thread():
            return
        if not self._has_backward:
            self._meet_model()
        self._is_stepping = False
        self._turn(None)
        if self._is_step_done:  # neither pass was seen
            self._emit_parts()
        self._usual_passes, self._dropped = self._passes, 0
        self._end_step(optimizer.param_groups[0].get("lr"))
        self._passes, self._loss, self._last_loss, self._calls = 0, None, None, []

    def _end_step(self, learning_rate: Any) -> None:
        """With no learning rate, the optimiser did not step."""
        self._steps += 1
        self._is_step_done = True
        if self._trainers_step is None:
            self._context = contextvars.copy_context()
        else:
            self._number = self._trainers_step()
        changed = None
        if self._weights.is_due(self._steps) and (model := self._model()) is not None:
            self._gradients.use(parameters := _layers.parameters_of(model))  # some may have been unfrozen
            changed = self._weights.share_changed([each for _, each in parameters])
        self._emit(
            training.update,
            grad_norm=self._gradients.take_norm(),
            learning_rate=learning_rate,
            weights_changed=changed,
            step=self._number,
            skipped=self._dropped != 0,
        )
        self._held_step = self.step, self._loss
        self.step += 1
        if self._steps > 1:  # the loop's own event for the first may be yet to come
            self._emit_step()
        if self._steps == STEPS_TO_SETTLE:
            self._tell_of_missing_parts()

    def _has_only_own_steps(self) -> bool:
        self._emits_steps = self._emits_steps and _native.steps_emitted() == self._steps_in_process
        return self._emits_steps

    def _emit_step(self) -> None:
        held, self._held_step = self._held_step, None
        if held is not None and self._has_only_own_steps():
            training.step(step=held[0], loss=held[1])
            self._steps_in_process = _native.steps_emitted()

    def _emit_parts(self) -> None:
        self._emit_step()
        parts = self._clock.take()
        if not self._has_forward:
            parts["data"] = parts["data"] if self._has_loader else None
            parts["forward"] = None
        self._emit(training.parts, step=self._number, **parts)
        self._emit(training.memory, **self._memory.read(self._clock.device))

    def _emit_layer(self, found: _layers.Found) -> None:
        """Perhaps on the thread that reads tensors."""
        self._context.copy().run(training.layer, **found._asdict())

    def _emit(self, event: Callable[..., None], **fields: Any) -> None:
        event(**fields) if self._trainers_step is None else self._context.run(event, **fields)

    def _tell_of_missing_parts(self) -> None:
        if not self._has_forward:
            warn_once(
                "watch() sees no forward pass, so its time counts as `other`, and a NaN in it gets no layer: "
                "pass the module that the loop calls, which is the compiled one if there is one"
            )
        if not self._usual_passes and not self._dropped:
            warn_once("watch() sees no call of backward(), so it has no loss, and that time counts as `forward`")
