"""What stands behind ringtap.torch.watch(): following a training loop by its hooks.

forward ─▶ backward ─▶ (forward ─▶ backward ...) ─▶ optimizer.step() ─▶ the next batch ─▶ forward

A step's update is emitted as the optimiser returns. Its time runs on until the next forward pass, so that it
has the logging, the evaluation and the wait for data that come between.

What runs in every step makes few calls: with the caches that a step leaves, each costs some microseconds.
"""

from __future__ import annotations

import contextvars
import math
import time
import weakref
from collections.abc import Callable
from threading import get_ident
from typing import Any

import torch

from .. import _native, _tensors, training
from .._diagnostics import warn_once
from .._integration import SharedMonitor
from .._monitor import Monitor
from . import _hooks, _layers
from ._clock import BACKWARD, DATA, FORWARD, GC, OPTIMIZER, OTHER, DeviceClock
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
        self._monitor = SharedMonitor({})
        self._monitor.acquire()
        self._model = weakref.ref(model, lambda _: self._let_go())
        self._clock: _native.PartClock | DeviceClock = _native.PartClock()
        self._gradients = Gradients(self._emit_layer)
        self._weights = Weights()
        self._memory = MemoryGauge()
        self._device: Any = None  # unless it is the host
        self._device_type = "cpu"
        self._thread = 0  # that trains
        self._context = contextvars.copy_context()  # and so the experiment, for what is emitted late

        self._seen = 1 << GC | 1 << OTHER  # the parts that it can tell
        self._gap = DATA  # what the time before a forward pass is: with no DataLoader to time, loading
        self._is_evaluating = False
        self._is_stepping = False  # an optimiser may run the passes itself, through a closure
        self._is_step_done = False
        self._steps = self._evaluated_at = self._passes = self._usual_passes = self._dropped = 0
        self._heartbeat_due = 0.0

        self._calls: list[_layers.Call] = []  # of the latest forward pass
        self._loss: Any = None  # the sum of this step's
        self._coming_loss: Callable[[], float | None] | None = None  # the latest pass's, from a device
        self._was_finite = True
        self._scaled: tuple[Any, Any] | None = None  # a scaler's last loss as it was, and its scale

        self._first_step = step
        self._trainers_step = trainers_step
        self._number: int | None = None  # the integration's, of the last step
        self._held_loss: Any = None  # the first step's
        self._own_steps = _native.steps_emitted() if trainers_step is None else -1  # while no other comes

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
        return dict.get, ({}, None)

    def close(self) -> None:
        """Removes its hooks, and emits what is left of the last step."""
        if self._end():
            if self._steps and self._own_steps == _native.steps_emitted():
                self._context.copy().run(training.stop)
            self._monitor.release()

    def _end(self) -> bool:
        hooks, self._hooks = self._hooks, None
        if hooks is None or not hooks.remove():
            return False
        Monitor._at_end(None)
        if self._is_step_done:
            self._context.copy().run(self._emit_parts)
        self._clock.turn(OTHER, OTHER)
        self._let_go()
        self._memory.close()
        return True

    def _let_go(self) -> None:
        self._calls, self._loss, self._coming_loss, self._scaled = [], None, None, None
        self._gradients.use([])

    def _is_own_thread(self) -> bool:
        self._thread = self._thread or get_ident()
        return self._thread == get_ident()

    # The hooks call the rest.

    def begin_forward(self, *call: Any) -> None:
        """With a module's name, itself and its arguments; or with none, as an integration's batch begins."""
        part = self._clock.part
        if part == BACKWARD or (self._thread != get_ident() and not self._is_own_thread()):
            return  # the former is a checkpoint that is being computed again
        if not torch.is_grad_enabled():
            return self._evaluate()
        if part != FORWARD:
            if self._coming_loss is not None:
                self._look_for_loss()
            self._calls = []
            self._seen |= 1 << FORWARD | 1 << DATA
            self._clock.turn(FORWARD, OTHER if self._is_evaluating else self._gap)
            self._is_evaluating = False
            if self._is_step_done:
                self._emit_parts()
        if call and len(self._calls) < _layers.MOST_CALLS:
            kind = self._device_type
            self._calls.append(
                (*call, torch.is_autocast_enabled(kind) and (kind, torch.get_autocast_dtype(kind)))
            )

    def _evaluate(self) -> None:
        """A pass with no gradient in every step is a part of the step, and no pause."""
        if self._clock.part == FORWARD:
            return
        is_pause = not self._is_evaluating and self._steps > self._evaluated_at + 1
        self._is_evaluating, self._evaluated_at = True, self._steps
        if is_pause or time.monotonic() >= self._heartbeat_due:
            self._heartbeat_due = time.monotonic() + HEARTBEAT_SECONDS
            self._context.run(training.heartbeat, phase="evaluation" if is_pause else None)

    def load(self, fetch: Callable[[Any], Any], batches: Any) -> Any:
        outer = self._clock.part
        if outer == DATA or self._is_evaluating or self._thread != get_ident():
            return fetch(batches)
        self._clock.turn(DATA, OTHER)
        try:
            return fetch(batches)
        finally:
            self._gap = OTHER
            self._seen |= 1 << DATA
            self._clock.turn(outer, OTHER)

    def note_scaling(self, loss: Any, scale: Any) -> None:
        self._scaled = loss, scale

    def backward(self, run: Callable[..., None], loss: Any, *arguments: Any, **keywords: Any) -> None:
        if self._clock.part == BACKWARD or (self._thread != get_ident() and not self._is_own_thread()):
            return run(loss, *arguments, **keywords)
        if not self._seen & 1 << BACKWARD:
            self._seen |= 1 << BACKWARD
            self._meet_model()
        if self._device is not None and _tensors.is_capturing(_tensors.module_of(self._device)):
            return run(loss, *arguments, **keywords)
        if self._passes and (self._passes >= MOST_PASSES or self._gradients.were_cleared()):
            self._drop_passes()
        plain, scale = self._scaled or (loss, None)
        self._scaled = None
        value = self._add_loss(plain) if not arguments or arguments[0] is None else None
        self._clock.turn(BACKWARD, OTHER)
        if self._is_step_done:  # no forward pass was seen
            self._emit_parts()
        try:
            run(loss, *arguments, **keywords)
        finally:
            self._clock.turn(OPTIMIZER if self._is_stepping else OTHER, OTHER)
        self._passes += 1
        if self._coming_loss is not None:
            self._look_for_loss()
        elif value is not None and not (self._was_finite and math.isfinite(value)):
            self._judge_loss(value)
        is_last = self._passes >= self._usual_passes
        self._gradients.end_pass(is_last, value, scale, self._calls if self._was_finite else None)
        if self._coming_loss is None:
            self._calls = []

    def _meet_model(self) -> None:
        """Only now, as a model may be moved to its device, or be lazy, until it runs."""
        if (model := self._model()) is None:
            return
        parameters = _layers.parameters_of(model)
        self._gradients.use(parameters)
        if self._device is None and parameters and _tensors.module_of(device := parameters[0][1].device):
            self._device, self._device_type = device, device.type
            self._clock = DeviceClock(device, self._clock.part)
        if not self._calls and self._hooks is not None:
            self._hooks.add_to_children(model)

    def _add_loss(self, loss: Any) -> float | None:
        """Returns its value, if that is on the host."""
        if type(loss) is not torch.Tensor:
            if not isinstance(loss, torch.Tensor):
                return None
            loss = _layers.local(loss)
        if loss.numel() != 1:
            return None
        value = loss.item().real if loss.is_cpu else None
        if value is None:
            self._coming_loss = _tensors.peek_later(loss := loss.detach())
        addend = loss if value is None else value
        self._loss = addend if self._loss is None else self._loss + addend
        return value

    def _look_for_loss(self) -> None:
        """Whenever it may have reached the host, for as long as the weights are those that gave it."""
        if self._coming_loss is not None and (value := self._coming_loss()) is not None:
            self._coming_loss = None
            self._judge_loss(value)

    def _judge_loss(self, value: float) -> None:
        was_finite, self._was_finite = self._was_finite, math.isfinite(value)
        # Gradients that were not finite have spoilt all weights, and the first layer would get the blame.
        is_news = was_finite and not self._was_finite and self._gradients.were_finite()
        if is_news and (found := _layers.find_nonfinite(self._calls)):
            self._emit_layer(found)

    def _drop_passes(self) -> None:
        self._dropped += 1
        if self._dropped >= MOST_DROPPED or self._passes >= MOST_PASSES:
            self._end_step(None)
        self._passes, self._loss = 0, None

    def begin_update(self, *_: Any) -> None:
        if torch.compiler.is_dynamo_compiling() or (
            self._thread != get_ident() and not self._is_own_thread()
        ):
            return
        if self._coming_loss is not None:
            self._look_for_loss()
        self._is_stepping = True
        self._clock.turn(OPTIMIZER, self._gap if self._is_step_done else OTHER)

    def end_update(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if torch.compiler.is_dynamo_compiling() or self._thread != get_ident():
            return
        self._is_stepping = False
        self._clock.turn(OTHER, OTHER)
        self._seen |= 1 << OPTIMIZER
        if not self._steps and not self._passes:
            self._meet_model()
        if self._is_step_done and not self._passes:  # neither pass was seen
            self._emit_parts()
        self._usual_passes, self._dropped = self._passes, 0
        self._end_step(optimizer.param_groups[0].get("lr"))
        self._passes, self._loss, self._coming_loss = 0, None, None

    def _end_step(self, learning_rate: Any) -> None:
        self._steps += 1
        self._is_step_done = True
        if self._trainers_step is None:
            self._context = contextvars.copy_context()
        else:
            self._number = self._trainers_step()
        changed = self._check_weights() if self._steps >= self._weights.due else None
        norm = self._gradients.take_norm()
        if isinstance(changed, float) and changed == 0 and self._gradients.are_gone():
            norm = 0.0  # which is what the optimiser saw
        self._context.run(
            training.update,
            grad_norm=norm,
            learning_rate=learning_rate,
            weights_changed=changed,
            step=self._number,
            skipped=self._dropped != 0,
        )
        if self._steps == 1:  # the loop's own event for it may be yet to come
            self._held_loss = self._loss
        elif self._own_steps >= 0:
            self._emit_step(self._loss)
        if self._steps == STEPS_TO_SETTLE:
            self._tell_of_missing_parts()

    def _check_weights(self) -> Any:
        model = self._model()
        parameters = [] if model is None else _layers.parameters_of(model)  # some may have been unfrozen
        self._gradients.use(parameters)
        return self._weights.share_changed([each for _, each in parameters], self._steps)

    def _emit_step(self, loss: Any) -> None:
        if self._own_steps != _native.steps_emitted():
            self._own_steps = -1
            return
        training.step(step=self._first_step + self._steps - 1, loss=loss)
        self._own_steps = _native.steps_emitted()

    def _emit_parts(self) -> None:
        self._is_step_done = False
        if self._steps == 1:
            self._context.run(self._emit_step, self._held_loss)
        self._context.run(self._clock.emit, self._number, self._seen)
        if self._steps >= self._memory.due:
            self._context.run(self._memory.emit, self._steps, self._device)

    def _emit_layer(self, found: _layers.Found) -> None:
        """Perhaps on the thread that reads tensors."""
        self._context.copy().run(training.layer, **found._asdict())

    def _tell_of_missing_parts(self) -> None:
        if not self._seen & 1 << FORWARD:
            warn_once(
                "watch() sees no forward pass, so its time counts as `other`, and a NaN in it gets no layer: "
                "pass the module that the loop calls, which is the compiled one if there is one"
            )
        if not self._seen & 1 << BACKWARD:
            warn_once(
                "watch() sees no call of backward(), so it has no loss, and that time counts as `forward`"
            )
