"""The norms of a model's gradients and weights, and what they say of where an explosion or a NaN began."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _tensors
from . import _layers
from ._layers import Found

EXPLOSION = 10.0  # times the usual norm
STEPS_TO_LEARN = 8  # the usual norm; and, after an explosion that lasts, the new one
MEMORY = 0.1  # the weight of each step in that

# On the host, reading every gradient can take a few percent of a step. Beyond this share of the time, and
# this much for each step, it is done only for every few steps: and at once if the loss, or a small gradient
# near the input, jumps.
MOST_SHARE = 0.002
FREE_SECONDS = 60e-6
MOST_STEPS_APART = 16
LOSS_JUMP = 1.5
SENTINEL_JUMP = 4.0


def norms_of(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    """In 32 bits, which a sum of squares needs."""
    first = tensors[0]
    if all(type(each) in _layers.PLAIN and each.dtype == first.dtype and not each.is_sparse for each in tensors):
        wide = torch.float32 if first.element_size() < 4 else None
        norms = list(torch._foreach_norm(list(tensors), 2, dtype=wide))
    else:
        dense = (each.coalesce().values() if each.is_sparse else _layers.local(each) for each in tensors)
        norms = [torch.linalg.vector_norm(each if each.is_complex() else each.float()) for each in dense]
    return torch.stack(norms if first.is_cpu and norms[-1].is_cpu else [each.to(first.device) for each in norms])


class Gradients:
    def __init__(self, tell: Callable[[Found], None]) -> None:
        self._tell = tell
        self._parameters: list[tuple[str, torch.Tensor]] = []
        self._sentinel: torch.Tensor | None = None  # a parameter that has had a gradient
        self._version: int | None = None  # of that gradient, as the last pass left it
        self._norm: Any = None
        self._is_owed = True

        self._usual: dict[str, float] = {}  # by parameter, in the last calm step
        self._usual_norm = 0.0
        self._steps = self._odd_steps = 0

        self._steps_apart = 1
        self._steps_left = 0
        self._measured_at = time.perf_counter()
        self._cost = math.inf
        self._usual_loss = self._usual_sentinel = math.inf

    def use(self, parameters: list[tuple[str, torch.Tensor]]) -> None:
        self._parameters = parameters
        if not any(each is self._sentinel for _, each in parameters):
            self._sentinel = self._version = None

    def were_cleared(self) -> bool:
        """Since the last pass. To clip or unscale them counts too, as no pass is added after that."""
        if self._sentinel is None or self._version is None:
            return False
        gradient = self._sentinel.grad
        return gradient is None or gradient._version != self._version

    def note_loss(self, loss: float) -> None:
        if not abs(loss) <= LOSS_JUMP * self._usual_loss:
            self._steps_left = 0
        is_first = math.isinf(self._usual_loss)
        if math.isfinite(loss):
            self._usual_loss = abs(loss) if is_first else self._usual_loss + MEMORY * (abs(loss) - self._usual_loss)

    def end_pass(self, is_last: bool, scale: Any, is_loss_finite: bool, calls: list[_layers.Call]) -> None:
        """A step's last pass is measured at once, before anything clips its gradients."""
        self._norm, self._is_owed = None, not is_last and scale is None
        if is_last and (self._is_due(scale) or not is_loss_finite):
            self._measure(scale, calls if is_loss_finite else None)
        gradient = None if self._sentinel is None else self._sentinel.grad
        self._version = None if gradient is None else gradient._version

    def take_norm(self) -> Any:
        """A number or a promise; or None, for a step that was passed over."""
        if self._is_owed:  # it had fewer passes than the one before, or none was seen
            self._measure(None, [])
        norm, self._norm, self._is_owed = self._norm, None, True
        return norm

    def _is_due(self, scale: Any) -> bool:
        self._steps_left -= 1
        gradient = None if self._sentinel is None else self._sentinel.grad
        if self._steps_left <= 0 or gradient is None:
            return True
        size = torch.linalg.vector_norm(gradient).item() / (1 if scale is None else scale.item())
        return not size <= SENTINEL_JUMP * self._usual_sentinel

    def _measure(self, scale: Any, calls: list[_layers.Call] | None) -> None:
        """With no `calls`, the forward pass is known to be at fault."""
        began = time.perf_counter()
        present = [(name, each, gradient) for name, each in self._parameters if (gradient := each.grad) is not None]
        if not present:
            self._norm = 0.0 if self._parameters else None
            return
        if self._sentinel is None or self._sentinel.grad is None:
            self._sentinel = min((each for _, each, _ in present[:4]), key=torch.Tensor.numel)
        names = [name for name, _, _ in present]
        with torch.no_grad():
            norms = norms_of([gradient for _, _, gradient in present])
            norms = norms if scale is None else norms / scale.to(norms.device)
        if not norms.is_cpu:
            self._norm = _tensors.read_all_later(norms, lambda all: self._judge(names, all, calls and []))
            return
        values = norms.tolist()
        self._pace(began, next(size for (_, each, _), size in zip(present, values, strict=True) if each is self._sentinel))
        self._norm = self._judge(names, values, calls)
        if self._odd_steps:
            self._steps_left = 0

    def _pace(self, began: float, sentinel: float) -> None:
        now = time.perf_counter()
        self._cost = min(now - began, 1.25 * self._cost)  # one that was interrupted says little
        step = (now - self._measured_at) / max(self._steps_apart - self._steps_left, 1)
        is_plain = self._sentinel is not None and type(self._sentinel.grad) is torch.Tensor
        wanted = self._cost / max(MOST_SHARE * step, FREE_SECONDS) if is_plain and not self._sentinel.grad.is_sparse else 1  # type: ignore[union-attr]
        is_learning = self._steps < STEPS_TO_LEARN
        self._steps_left = self._steps_apart = 1 if is_learning else min(math.ceil(wanted), MOST_STEPS_APART)
        self._measured_at = now
        if math.isfinite(sentinel):
            is_first = math.isinf(self._usual_sentinel)
            self._usual_sentinel = sentinel if is_first else self._usual_sentinel + MEMORY * (sentinel - self._usual_sentinel)

    def _judge(self, names: list[str], norms: list[float], calls: list[_layers.Call] | None) -> float:
        """Tells where it began, for the first step of an explosion or of a NaN. Returns the whole norm."""
        norm = math.hypot(*norms) if not any(map(math.isnan, norms)) else math.nan
        is_finite = math.isfinite(norm)
        if is_finite and (self._steps < STEPS_TO_LEARN or norm <= EXPLOSION * self._usual_norm):
            self._steps += 1
            self._usual_norm += max(MEMORY, 1 / self._steps) * (norm - self._usual_norm)
            self._usual, self._odd_steps = dict(zip(names, norms, strict=True)), 0
            return norm
        is_news = self._odd_steps == 0 or (not is_finite and self._odd_steps > 0)
        self._odd_steps = max(self._odd_steps, 0) + 1 if is_finite else -1
        if self._odd_steps > STEPS_TO_LEARN:
            self._steps = 0
        if is_news and calls is not None and (found := self._find_layer(names, norms, norm, calls)):
            self._tell(found)
        return norm

    def _find_layer(self, names: list[str], norms: list[float], norm: float, calls: list[_layers.Call]) -> Found | None:
        """A gradient flows from the last layer to the first. If the last has it already, it came from the
        forward pass, or from another rank."""
        layers: dict[str, list[float]] = {}  # each one's norm, and its usual one
        for name, size in zip(names, norms, strict=True):
            both = layers.setdefault(name.rpartition(".")[0] or name, [0.0, 0.0])
            both[:] = math.hypot(both[0], size), math.hypot(both[1], self._usual.get(name, 0))
        if not math.isfinite(norm):
            struck = [Found(name, True, None) for name, (size, _) in layers.items() if not math.isfinite(size)]
        else:
            layers = {name: both for name, both in layers.items() if both[1] > 0}
            least = math.sqrt(norm / max(self._usual_norm, 1e-300))
            struck = [Found(name, True, now / usual) for name, (now, usual) in layers.items() if now > least * usual]
        if struck and struck[-1].layer != next(reversed(layers)):
            return struck[-1]
        return _layers.find_explosion(calls) if math.isfinite(norm) else None


class Weights:
    FIRST_INTERVAL, LONGEST_INTERVAL = 10, 50  # steps

    def __init__(self) -> None:
        self._norms: torch.Tensor | None = None
        self._due = 1

    def is_due(self, steps: int) -> bool:
        if steps < self._due:
            return False
        self._due = steps + min(self.FIRST_INTERVAL + steps // 10, self.LONGEST_INTERVAL)
        return True

    def share_changed(self, parameters: list[torch.Tensor]) -> torch.Tensor | None:
        """Since the last call, by their norms."""
        if not parameters:
            return None
        with torch.no_grad():
            before, self._norms = self._norms, norms_of(parameters)
            if before is None or before.shape != self._norms.shape or before.device != self._norms.device:
                return None
            return (before != self._norms).float().mean()
