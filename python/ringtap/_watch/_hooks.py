"""Where a Watch hooks into PyTorch, and taking that back.

A module and an optimiser have hooks for the purpose. The start and the end of a backward pass, a loss before
it is scaled, and a DataLoader's batch have none, so those three functions are wrapped while a Watch lives.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data.dataloader import _BaseDataLoaderIter

if TYPE_CHECKING:
    from . import Watch

_active: Watch | None = None


def innermost(optimizer: Any) -> torch.optim.Optimizer:
    """Accelerate, Lightning and DeepSpeed each wrap the one that steps."""
    while (inner := getattr(optimizer, "optimizer", None)) is not None:
        optimizer = inner
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise TypeError(f"optimizer must be a torch.optim.Optimizer, not {type(optimizer).__name__}")
    return optimizer


class _ForwardHook:
    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, module: torch.nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if not torch.compiler.is_compiling() and _active is not None:
            _active.begin_forward(self.name, module, arguments, keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the model gets a function that does nothing, and that loads where ringtap is absent."""
        return getattr, (contextlib.nullcontext(), "__exit__")


def _watched_backward(original: Callable[..., None]) -> Callable[..., None]:
    """Within a function that is being compiled, it takes itself out of the graph."""

    def backward(*arguments: Any, **keywords: Any) -> None:
        if torch.compiler.is_dynamo_compiling():
            return uncompiled(*arguments, **keywords)
        if _active is None or not arguments:
            return original(*arguments, **keywords)
        return _active.backward(original, *arguments, **keywords)

    uncompiled: Callable[..., None] = torch.compiler.disable(backward)  # type: ignore[no-untyped-call]
    return backward


def _watched_scale(original: Callable[..., Any]) -> Callable[..., Any]:
    def scale(scaler: Any, outputs: Any) -> Any:
        scaled = original(scaler, outputs)
        if not torch.compiler.is_compiling() and _active is not None and scaler.is_enabled():
            _active.note_scaling(outputs, scaler._scale)
        return scaled

    return scale


def _watched_next(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def next_batch(batches: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() or _active is None:
            return original(batches)
        return _active.load(original, batches)

    return next_batch


_WRAPPED: list[tuple[Any, str, Callable[[Any], Any]]] = [
    (torch.autograd, "backward", _watched_backward),
    (torch.amp.grad_scaler.GradScaler, "scale", _watched_scale),
    (_BaseDataLoaderIter, "__next__", _watched_next),
]


def _callable_children(module: torch.nn.Module, prefix: str = "") -> Iterator[tuple[str, torch.nn.Module]]:
    for name, child in module.named_children():
        if isinstance(child, torch.nn.ModuleList | torch.nn.ModuleDict):
            yield from _callable_children(child, f"{prefix}{name}.")
        elif next(child.parameters(), None) is not None:
            yield prefix + name, child


class Hooks:
    def __init__(self, watch: Watch, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        global _active
        if _active is not None:
            _active.close()
        _active = watch
        self._process = os.getpid()
        self._handles = [
            optimizer.register_step_pre_hook(watch.begin_update),
            optimizer.register_step_post_hook(watch.end_update),
        ]
        self._add_to("", model)
        self._wrapped = []
        for owner, name, wrap in _WRAPPED:
            original = getattr(owner, name)
            setattr(owner, name, wrapper := functools.wraps(original)(wrap(original)))
            self._wrapped.append((owner, name, original, wrapper))

    def _add_to(self, name: str, module: torch.nn.Module) -> None:
        if not isinstance(module, torch.jit.ScriptModule):  # which takes no hook
            self._handles.append(module.register_forward_pre_hook(_ForwardHook(name), with_kwargs=True))

    def add_to_children(self, model: torch.nn.Module) -> None:
        """For a model whose own forward() the loop does not call."""
        for name, child in _callable_children(model):
            self._add_to(name, child)

    def remove(self) -> bool:
        """Returns whether this is the process that was watched."""
        global _active
        for handle in self._handles:
            handle.remove()
        for owner, name, original, wrapper in self._wrapped:
            if getattr(owner, name) is wrapper:  # or another has wrapped ours, which now only passes calls on
                setattr(owner, name, original)
        is_own_process = self._process == os.getpid()
        if is_own_process:
            _active = None
        return is_own_process


def _after_fork() -> None:
    """A DataLoader's worker is not the loop."""
    global _active
    if _active is not None:
        _active._thread = -1
    _active = None


os.register_at_fork(after_in_child=_after_fork)
