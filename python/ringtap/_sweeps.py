"""What makes runs comparable: their config, their logged numbers, and the table of them all."""

import argparse
import dataclasses
import enum
import json
import numbers
import os
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native
from ._options import Path
from ._results import Result


def settings_in(config: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Of a mapping, a dataclass or argparse's arguments. Nested ones are named as in "optimizer.lr"."""
    items = _items_of(config)
    if items is None:
        raise TypeError(f"config must be a dict, a dataclass or a Namespace, not {type(config).__name__}")
    for key, value in items.items():
        if _items_of(value) is not None:
            yield from settings_in(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _text_of(value).encode(errors="backslashreplace").decode()


def _items_of(config: Any) -> Mapping[Any, Any] | None:
    if dataclasses.is_dataclass(config) and not isinstance(config, type):
        return {field.name: getattr(config, field.name, None) for field in dataclasses.fields(config)}
    if isinstance(config, argparse.Namespace):
        return vars(config)
    return config if isinstance(config, Mapping) else None


def _text_of(value: Any) -> str:
    """An object whose text would be its address, and so differ in each run, is its type's name."""
    if isinstance(value, enum.Enum):
        return str(value.value)
    text = str(value)
    return getattr(value, "__name__", type(value).__name__) if " at 0x" in text or "\n" in text else text


def log(metrics: Mapping[str, Any], step: int | None = None) -> None:
    """Adds each number, or tensor of one number, to the series that its key names. Those of a nested mapping
    are named as in "accuracy/top5". What is no number is left out."""
    if not isinstance(metrics, Mapping):
        raise TypeError(f"metrics must be a dict, not {type(metrics).__name__}; value() takes a single one")
    for name, value in numbers_in(metrics):
        _native.value(name, value, step)


def numbers_in(metrics: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Whatever holds one real number. Those of a nested mapping are named as in "accuracy/top5"."""
    for key, value in metrics.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from numbers_in(value, f"{name}/")
        elif hasattr(value, "numel"):  # a tensor stays on its device
            if value.numel() == 1 and not value.is_complex():
                yield name, value
        elif (number := as_number(value)) is not None:
            yield name, number


def as_number(value: Any) -> float | None:
    if isinstance(value, list | tuple) and len(value) == 1:
        return as_number(value[0])
    if hasattr(value, "item") and getattr(value, "size", 1) == 1:  # an array, of NumPy or its like
        value = value.item()
    is_real = isinstance(value, numbers.Real) or (
        isinstance(value, numbers.Number) and hasattr(value, "is_nan")
    )
    return float(value) if is_real else None


class Comparison(Result):
    """A row for each run. `print` gives the table."""

    runs: list[Result]
    settings: list[str]  #: the keys of the config that differ
    series: list[str]  #: the most telling first
    text: str

    def __str__(self) -> str:
        return self.text

    def to_pandas(self) -> Any:
        """Indexed by run: the settings that differ, each series' last value and its `.best`, and the rest."""
        import pandas

        taken = {*self.series, "status", "steps", "anomalies", "worst"}
        columns: dict[str, list[Any]] = {}
        for key in self.settings:
            columns[f"config.{key}" if key in taken else key] = [
                _typed(run.config.get(key)) for run in self.runs
            ]
        for name in self.series:
            results = [run.results.get(name, {}) for run in self.runs]
            columns[name] = [each.get("last") for each in results]
            if any(each.get("best") is not None for each in results):
                columns[f"{name}.best"] = [each.get("best") for each in results]
        for key in ("status", "steps", "anomalies", "worst"):
            columns.setdefault(key, [run[key] for run in self.runs])
        return pandas.DataFrame(columns, index=pandas.Index([run.run for run in self.runs], name="run"))


def _typed(text: str | None) -> Any:
    if text is None or text in ("True", "False", "None"):
        return {"True": True, "False": False}.get(text or "")
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if isinstance(value, numbers.Real) else text


def compare(*paths: Path) -> Comparison:
    """What `ringtap compare` gives. Each path is a run, or a directory of runs. Raises FileNotFoundError, or
    ValueError with the cause."""
    if not paths:
        raise TypeError("name some runs, or a directory of them")
    for path in paths:
        os.stat(path)
    return Comparison(json.loads(_native.compare([*paths]), object_hook=Result))
