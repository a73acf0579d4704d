"""Reading the norms of a model's gradients and weights, at a cost that a step can bear."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from .. import _native, _tensors
from . import _layers
from ._explosions import MEMORY, ExplosionWatch

# On the host, reading every gradient can take a few percent of a step. Beyond this share of the time, and
# this much for each step, it is done only for every few steps: and at once if the loss, or a small gradient
# near the input, jumps.
MOST_SHARE = 0.001
FREE_SECONDS = 25e-6
MOST_STEPS_APART = 32
LOSS_JUMP = 1.5
SENTINEL_JUMP = 4.0


def _norm_on_host(tensor: torch.Tensor) -> float:
    is_plain = type(tensor) in _layers.PLAIN and tensor.layout is torch.strided
    norm = _native.norm_on_host(to_dlpack(tensor)) if is_plain and not tensor.is_conj() else None
    return _norm_of_any(tensor).item() if norm is None else norm


def _norm_of_any(tensor: torch.Tensor) -> torch.Tensor:
    """In 32 bits at least, which a sum of squares needs."""
    dense = (tensor.coalesce().values() if tensor.is_sparse else _layers.local(tensor)).detach()
    norm: torch.Tensor = torch.linalg.vector_norm(dense.float() if dense.element_size() < 4 else dense)
    return norm


def norms_of(tensors: Sequence[torch.Tensor]) -> list[float] | torch.Tensor:
    """A list if they are on the host, and otherwise a tensor on the first one's device."""
    first = tensors[0]
    if first.is_cpu:
        return [_norm_on_host(each) for each in tensors]
    with torch.no_grad():
        if all(
            type(each) in _layers.PLAIN and each.dtype == first.dtype and not each.is_sparse
            for each in tensors
        ):
            norms = torch._foreach_norm(
                list(tensors), 2, dtype=torch.float32 if first.element_size() < 4 else None
            )
        else:
            norms = tuple(map(_norm_of_any, tensors))
        return torch.stack([each.to(first.device) for each in norms])


class Gradients:
    def __init__(self, tell: Callable[[_layers.Found], None]) -> None:
        self._explosions = ExplosionWatch(tell)
        self._parameters: list[tuple[str, torch.Tensor]] = []
        self._sentinel: torch.Tensor | None = None  # a small parameter that has had a gradient
        self._version: int | None = None  # of that gradient, as the last pass left it
        self._norm: Any = None
        self._is_owed = True

        self._steps_apart = 1
        self._steps_left = 0
        self._measured_at = time.perf_counter()
        self._cost = math.inf
        self._usual_loss = self._usual_sentinel = 0.0

    def use(self, parameters: list[tuple[str, torch.Tensor]]) -> None:
        self._parameters = parameters
        if not any(each is self._sentinel for _, each in parameters):
            self._sentinel = self._version = None

    def were_finite(self) -> bool:
        """As far as they are known."""
        return self._explosions.is_finite()

    def are_gone(self) -> bool:
        return self._sentinel is not None and self._sentinel.grad is None

    def were_cleared(self) -> bool:
        """Since the last pass. To clip or unscale them counts too, as no pass is added after that."""
        if self._sentinel is None or self._version is None:
            return False
        gradient = self._sentinel.grad
        return gradient is None or gradient._version != self._version

    def end_pass(
        self, is_last: bool, loss: float | None, scale: Any, calls: list[_layers.Call] | None
    ) -> None:
        """A step's last pass is measured at once, before anything clips its gradients. With no `calls`, the
        forward pass is known to be at fault."""
        self._norm, self._is_owed = None, not is_last and scale is None
        gradient = None if self._sentinel is None else self._sentinel.grad
        if is_last:
            self._steps_left -= 1
            if (
                self._steps_left <= 0
                or gradient is None
                or not abs(loss or 0) <= LOSS_JUMP * self._usual_loss
                or not _norm_on_host(gradient)
                <= SENTINEL_JUMP * self._usual_sentinel * (1 if scale is None else scale.item())
            ):
                self._measure(loss, scale, calls)
                gradient = None if self._sentinel is None else self._sentinel.grad
        self._version = None if gradient is None else gradient._version

    def take_norm(self) -> Any:
        """A number or a promise; or None, for a step that was passed over."""
        if self._is_owed:  # it had fewer passes than the one before, or none was seen
            self._measure(None, None, [])
        norm, self._norm, self._is_owed = self._norm, None, True
        return norm

    def _measure(self, loss: float | None, scale: Any, calls: list[_layers.Call] | None) -> None:
        began = time.perf_counter()
        present = [
            (name, each, gradient) for name, each in self._parameters if (gradient := each.grad) is not None
        ]
        if not present:
            self._norm = 0.0 if self._parameters else None
            return
        names, parameters, gradients = zip(*present, strict=True)
        sentinel = min(range(min(len(present), 4)), key=lambda index: parameters[index].numel())
        self._sentinel = parameters[sentinel]
        norms = norms_of(gradients)
        if isinstance(norms, torch.Tensor):
            no_calls: list[_layers.Call] | None = (
                None if calls is None else []
            )  # by then the weights have moved
            norms = norms if scale is None else norms / scale.to(norms.device)
            self._norm = _tensors.read_all_later(
                norms, lambda all: self._explosions.add(names, all, no_calls)
            )
            return
        if scale is not None:
            factor = scale.item()
            norms = [each / factor for each in norms]
        self._pace(time.perf_counter() - began, abs(loss or 0), norms[sentinel])
        self._norm = self._explosions.add(names, norms, calls)
        if not self._explosions.is_calm():
            self._steps_left = self._steps_apart = 1

    def _pace(self, cost: float, loss: float, sentinel: float) -> None:
        now = time.perf_counter()
        step = (now - self._measured_at) / max(self._steps_apart - self._steps_left, 1)
        self._cost = min(cost, 1.25 * self._cost)  # one that was interrupted says little
        wanted = math.ceil(self._cost / max(MOST_SHARE * step, FREE_SECONDS))
        self._steps_left = self._steps_apart = max(min(wanted, MOST_STEPS_APART), 1)
        self._measured_at = now
        if math.isfinite(loss + sentinel):
            weight = 2 * MEMORY if self._usual_sentinel else 1
            self._usual_loss += weight * (loss - self._usual_loss)
            self._usual_sentinel += weight * (sentinel - self._usual_sentinel)


class Weights:
    FIRST_INTERVAL, LONGEST_INTERVAL = 10, 100  # steps

    def __init__(self) -> None:
        self.due = 1  # the step
        self._norms: Any = []

    def share_changed(self, parameters: list[torch.Tensor], steps: int) -> Any:
        """Since the last call, by their norms."""
        self.due = steps + min(self.FIRST_INTERVAL + steps // 4, self.LONGEST_INTERVAL)
        before, self._norms = self._norms, norms_of(parameters) if parameters else []
        if not parameters or type(before) is not type(self._norms) or len(before) != len(self._norms):
            return None
        if isinstance(before, list):
            return sum(old != new for old, new in zip(before, self._norms, strict=True)) / len(before)
        return (before.to(self._norms.device) != self._norms).float().mean()
