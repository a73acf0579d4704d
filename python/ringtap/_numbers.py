"""Numbers that are not Python's own. It imports no library: one that made a value is imported already."""

import datetime
import operator
import sys
from typing import Any

from . import _tensors
from ._native import FieldType, Promise


def read_number(value: Any, kind: FieldType, is_wanted: bool) -> float | Promise | None:
    """Raises TypeError, to which the caller adds the field's name. None is a tensor that was not read."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _read_tensor(value, kind, is_wanted)
    if kind is FieldType.duration and isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if kind is FieldType.flag:
        if getattr(getattr(value, "dtype", None), "kind", None) != "b" or value.size != 1:
            raise TypeError
        return bool(value)
    if getattr(value, "ndim", 0) and getattr(value, "size", 0) == 1:
        value = value.item()
    if not hasattr(value, "__index__" if kind is FieldType.integer else "__float__"):
        raise TypeError
    return operator.index(value) if kind is FieldType.integer else float(value)


def _read_tensor(tensor: Any, kind: FieldType, is_wanted: bool) -> float | Promise | None:
    if tensor.numel() != 1:
        raise TypeError(f"it has {tensor.numel()} elements")
    is_fraction = kind is FieldType.integer and tensor.is_floating_point()
    if kind is FieldType.flag or is_fraction or tensor.is_complex():
        raise TypeError(f"its dtype is {tensor.dtype}" if kind is not FieldType.flag else "")
    if not is_wanted:
        return None
    if hasattr(tensor, "to_local"):  # a DTensor
        tensor = tensor.to_local()
    return tensor.item() if tensor.is_cpu else _tensors.read_later(tensor)
