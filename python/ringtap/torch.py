"""For PyTorch: watching a training loop, and recording a model's operators for the operator model.

with ringtap.Monitor(directory="runs/exp1"):
    ringtap.torch.watch(model, optimizer)
    train(model, optimizer)

with ringtap.Monitor(directory="runs/profile"), ringtap.torch.operators():
    model(batch)
"""

import contextlib
import functools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._guards import active_fake_mode
from torch.utils._python_dispatch import TorchDispatchMode, is_traceable_wrapper_subclass

from . import _native, _tensors, op
from ._diagnostics import warn_once
from ._watch import Watch

__all__ = ["Watch", "operators", "watch"]

_MOST_INPUTS = 24  # their shapes fit an event; more, as an optimizer has, are given as one size
_COLLECTIVES = {
    "allreduce": "all_reduce",
    "allgather": "all_gather",
    "reducescatter": "reduce_scatter",
    "alltoall": "all_to_all",
    "broadcast": "broadcast",
    "reduce": "reduce",
    "send": "send",
    "recv": "recv",
}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_invoke = _native.kind_named("op.invoke")


def watch(model: torch.nn.Module, optimizer: torch.optim.Optimizer, *, step: int = 0) -> Watch:
    """Follows a training loop, with no other change to it: each step's time by part, the gradient's norm, the
    learning rate, memory, and the layer in which a NaN or an explosion began.

    `model` is the module that the loop calls, so the compiled one if there is one. Unless the loop emits
    `training.step` itself, this does, from `step` on and with the loss that backward() is called on. With no
    Monitor it makes one, from the environment. One model is watched at a time. Raises TypeError.
    """
    return Watch(model, optimizer, step)


def operators() -> contextlib.AbstractContextManager[Any]:
    """Emits an op.invoke for each operator that this thread runs within it, and its backward passes too.

    Tensors that are fake or on the device `meta` give shapes and no times: a workload that was never run.
    """
    if not _invoke.is_on:
        warn_once("operators are recorded only while a Monitor lives, with the category op switched on")
    return _Recorder()  # type: ignore[no-untyped-call]


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _tensors_in(each)


def _by_name(function: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    return {
        each.name: value for each, value in zip(function._schema.arguments, arguments, strict=False)
    } | keywords


@functools.cache
def _is_composite(function: Any) -> bool:
    """It only calls other operators, and has no kernel of its own."""
    own = ("CPU", "CUDA", "CompositeExplicitAutograd")
    has_own = any(function.has_kernel_for_dispatch_key(getattr(torch._C.DispatchKey, key)) for key in own)
    return not has_own and torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), _COMPOSITE)


@functools.cache
def _outputs_of(function: Any) -> set[str]:
    return {each.name for each in function._schema.arguments if each.is_out}


@functools.cache
def _collective_of(function: Any) -> str | None:
    if "c10d" not in function.namespace:
        return None
    letters = function.__name__.replace("_", "")
    return next((name for start, name in _COLLECTIVES.items() if letters.startswith(start)), None)


def _describe(
    function: Any, given: dict[str, Any], inputs: list[torch.Tensor], outputs: list[torch.Tensor]
) -> tuple[str, list[torch.Tensor]]:
    """Its name, and the tensors that say what it did, as the model knows operators."""
    name: str = function.overloadpacket.__name__
    backward = "_backward" if "_backward" in name else ""
    if name.startswith("_scaled_dot_product") and "query" in given:
        stem = "attention" if given.get("is_causal") else "full_attention"
        return stem + backward, [given["query"], given["key"], given["value"]]
    if name in ("convolution", "convolution_backward"):
        stem = "conv_transpose" if given["transposed"] else "convolution"
        return stem + backward, [
            given["input"],
            given["weight"],
            given["grad_output"] if backward else outputs[0],
        ]
    if (collective := _collective_of(function)) is not None:
        own = next((given[key] for key in ("input", "input_tensor", "input_tensors") if key in given), inputs)
        return collective, list(_tensors_in(own))
    return name, inputs or outputs


def _shapes_text(tensors: list[torch.Tensor]) -> str:
    tensors = [tensor for tensor in tensors if tensor.numel()]
    if len(tensors) > _MOST_INPUTS or any(tensor.is_nested for tensor in tensors):
        return str(sum(tensor.numel() for tensor in tensors))
    return ";".join("x".join(map(str, tensor.shape)) or "1" for tensor in tensors) or "1"


def _run(function: Any, arguments: Sequence[Any], keywords: dict[str, Any], device: Any) -> tuple[Any, Any]:
    """Its result and its seconds. A device is never waited for."""
    if _tensors.module_of(device) is None:
        began = time.perf_counter()
        return function(*arguments, **keywords), time.perf_counter() - began
    start = None if function.is_view else _tensors.mark(device)  # a view queues nothing
    result = function(*arguments, **keywords)
    end = None if start is None else _tensors.mark(device)
    return result, None if end is None else _tensors.seconds_between(start, end)


class _Recorder(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        keywords = kwargs or {}
        if not _invoke.is_on or func.namespace in ("prim", "profiler"):
            return func(*args, **keywords)
        # Under inference_mode, `linear` and its like arrive whole. A table is to fit either way.
        if _is_composite(func):
            with self:
                return func._op_dk(_COMPOSITE, *args, **keywords)
        read = [value for name, value in keywords.items() if name not in _outputs_of(func)]
        inputs = list(_tensors_in([args, read]))
        # A wrapper, such as a DTensor, comes back here with its parts.
        if any(map(is_traceable_wrapper_subclass, inputs)):
            return NotImplemented

        devices = [tensor.device for tensor in inputs] + [keywords.get("device") or torch.device("cpu")]
        device = next((each for each in devices if each.type != "cpu"), devices[0])
        # A fake tensor's device need not exist, and a collective only begins here.
        is_fake = device.type == "meta" or active_fake_mode() is not None
        if is_fake or _collective_of(func) is not None:
            result, seconds = func(*args, **keywords), None
        else:
            result, seconds = _run(func, args, keywords, device)
        outputs = list(_tensors_in(result))
        name, tensors = _describe(func, _by_name(func, args, keywords), inputs, outputs)
        if tensors:
            main = max(tensors, key=lambda each: (each.is_floating_point(), each.numel()))
            dtype = str(main.dtype).removeprefix("torch.")
            op.invoke(op=name, dtype=dtype, shapes=_shapes_text(tensors), duration=seconds)
        return result
