"""Finding the layer in which a forward pass went wrong, by running that pass again.

A hook on every layer would cost each step more than all the rest of a Watch. So only the pass's inputs are
kept. It is run again with no gradient, up to that layer, and its buffers and random numbers are put back.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import nn

from .._diagnostics import warn_once

MOST_CALLS = 64  # of one pass
LEAST_GAIN = 50.0  # of a layer's output over its input, or over 1: no normalisation does as much
PLAIN = (torch.Tensor, nn.Parameter)


# A module's name within the model, itself, its arguments and keywords, and torch.autocast's if that was on.
Call = tuple[Any, ...]


class Found(NamedTuple):
    """The fields of a training.layer."""

    layer: str | None
    backward: bool
    growth: float | None


def local(tensor: Any) -> Any:
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def _unwrapped(module: nn.Module) -> nn.Module:
    while True:
        if isinstance(module, nn.parallel.DistributedDataParallel | nn.DataParallel):
            module = module.module
        elif "_orig_mod" in module._modules:  # torch.compile's
            module = module.get_submodule("_orig_mod")
        else:
            return module


def _plain_name(name: str) -> str:
    return ".".join(part for part in name.split(".") if part and part != "_orig_mod")


def parameters_of(model: nn.Module) -> list[tuple[str, torch.Tensor]]:
    """Those that are trained, and that this rank has a part of."""
    return [
        (_plain_name(name), each)
        for name, each in _unwrapped(model).named_parameters()
        if each.requires_grad and not nn.parameter.is_lazy(each) and not each.is_meta and each.numel()
    ]


def _floats_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        if value.is_floating_point() and value.layout == torch.strided and value.numel():
            yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _floats_in(each)


def _has_nan(value: Any) -> bool:
    """Or has overflowed. A mask has minus infinity on purpose."""
    return any(not each.max().item() < math.inf for each in _floats_in(value))


def _size_of(value: Any) -> float:
    """The root mean square of its first tensor, or 1 if that is less."""
    first = next(_floats_in(value), None)
    return 1 if first is None else max(first.float().norm().item() / math.sqrt(first.numel()), 1)


class _Stop(BaseException):
    """It passes through the model's own `except Exception`."""

    def __init__(self, found: Found) -> None:
        self.found = found


def _needs_other_ranks(model: nn.Module) -> bool:
    """Then one rank must not run it alone."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return False
    return any(type(each) not in PLAIN or hasattr(each, "ds_id") for each in model.parameters()) or any(
        isinstance(each, nn.SyncBatchNorm)
        or any(word in type(each).__name__ for word in ("Parallel", "FSDP"))
        for each in model.modules()
    )


@contextlib.contextmanager
def _leaving_no_trace(model: nn.Module) -> Iterator[None]:
    buffers = [
        (module, name, each, each.clone())
        for module in model.modules()
        for name, each in module._buffers.items()
        if each is not None
    ]
    devices = list({each.device for each in model.parameters() if each.is_cuda})
    try:
        with torch.random.fork_rng(devices), torch.no_grad(), torch.compiler.set_stance("force_eager"):
            yield
    finally:
        for module, name, buffer, before in buffers:
            buffer.data.copy_(before)  # past autograd, which may still hold it
            module._buffers[name] = buffer


Hook = Callable[..., None]


def _replay(calls: list[Call], hooks_for: Callable[[str], tuple[Hook, Hook]]) -> Found | None:
    """`hooks_for` gives a layer's hooks, before and after it. One of them stops the pass."""
    for prefix, called, arguments, keywords, autocast in calls:
        model = _unwrapped(called)
        if _needs_other_ranks(model):
            warn_once(
                "watch() cannot look for a layer in the forward pass of a model that is split over ranks"
            )
            return None
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(_leaving_no_trace(model))
                if autocast:
                    stack.enter_context(torch.autocast(autocast[0], autocast[1], cache_enabled=False))
                for name, module in model.named_modules():
                    before, after = hooks_for(_plain_name(f"{prefix}.{name}") or type(module).__name__)
                    stack.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
                    stack.enter_context(module.register_forward_hook(after))
                model(*arguments, **keywords)
            except _Stop as stop:
                return stop.found
            except Exception as error:
                warn_once(
                    f"watch() names no layer: the forward pass failed when run again ({type(error).__name__})"
                )
                return None
    return None


def find_nonfinite(calls: list[Call]) -> Found | None:
    """What reaches a layer so was made by the code of the one around it, or was in the batch."""
    open_layers: list[str] = []

    def hooks_for(name: str) -> tuple[Hook, Hook]:
        def before(_: nn.Module, *inputs: Any) -> None:
            if _has_nan(inputs):
                raise _Stop(Found(open_layers[-1] if open_layers else None, False, None))
            open_layers.append(name)

        def after(_: nn.Module, __: Any, output: Any) -> None:
            if _has_nan(output):
                raise _Stop(Found(name, False, None))
            open_layers.pop()

        return before, after

    return _replay(calls, hooks_for)


def find_explosion(calls: list[Call]) -> Found | None:
    sizes: list[float] = []  # of the open layers' inputs

    def hooks_for(name: str) -> tuple[Hook, Hook]:
        def before(_: nn.Module, *inputs: Any) -> None:
            sizes.append(_size_of(inputs))

        def after(_: nn.Module, __: Any, output: Any) -> None:
            if (gain := _size_of(output) / sizes.pop()) > LEAST_GAIN:
                raise _Stop(Found(name, False, gain))

        return before, after

    return _replay(calls, hooks_for)
