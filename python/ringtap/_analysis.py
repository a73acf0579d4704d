"""The analysis without a Monitor: of files, of arrays, of values one moment at a time, and of operators."""

from __future__ import annotations

import itertools
import json
import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _frames, _native
from ._diagnostics import log_notes
from ._options import AnalysisOptions, Path
from ._recording import Moment, period_of
from ._results import Anomaly, Forecast, Result, Snapshot, anomaly_from, snapshot_from

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _rules(*given: str | Sequence[str] | None) -> list[str]:
    """A bare preset is for every series."""
    return [
        rule if "=" in rule else f"*={rule}"
        for each in given
        for rule in ([each] if isinstance(each, str) else each or ())
    ]


def analyze(
    source: Any,
    *,
    preset: str | None = None,
    rules: Sequence[str] = (),
    limits: Sequence[str] = (),
    window: int | None = None,
    table: Path | None = None,
    since: Moment = None,
    until: Moment = None,
    last: float | None = None,
    decimal: str | None = None,
) -> Snapshot:
    """What `ringtap analyze` finds in a path, an array, a dict of arrays, a list of dicts or a DataFrame.

    `table` has measured operators. `since` and `until`, as dates or Unix seconds, or `last`, in seconds,
    choose a period to report on. Raises FileNotFoundError, or ValueError with the cause.
    """
    given = {"rules": _rules(preset, rules), "limits": limits, "window": window, "operator_table": table}
    options = _native.Options(given), window is not None, period_of(since, until, last), decimal
    if isinstance(source, str | os.PathLike):
        os.stat(source)
        return snapshot_from(_native.analyze("./-" if os.fspath(source) == "-" else source, *options))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as lines:
        encode = json.JSONEncoder(default=_plain).encode
        lines.writelines(encode(row) + "\n" for row in _rows_of(source))
        lines.flush()
        try:
            return snapshot_from(_native.analyze(lines.name, *options))
        except ValueError as error:
            raise ValueError(str(error).removeprefix(f"{lines.name}: ")) from None


def follow(path: Path, *, rules: Sequence[str] = (), limits: Sequence[str] = ()) -> Iterator[Anomaly]:
    """What `ringtap analyze --follow` prints: an anomaly for each incident of a growing run, and
    the same with `ended` set once that is over. It ends when a recording's processes have, and never for
    another file. Raises FileNotFoundError, or ValueError with the cause."""
    os.stat(path)
    follower = _native.Follower(path, _native.Options({"rules": _rules(rules), "limits": limits}))

    def news() -> Iterator[Anomaly]:
        while True:
            yield from map(anomaly_from, follower.poll())
            if follower.is_over():
                return
            time.sleep(0.5)

    return news()


def _plain(cell: Any) -> Any:
    """A tensor's or NumPy's number; otherwise text, which a date is read from."""
    return cell.tolist() if hasattr(cell, "tolist") else str(cell)


def _cells_of(column: Any) -> Any:
    if getattr(getattr(column, "dtype", None), "kind", None) == "M" and not hasattr(column, "dt"):
        return column.astype(str).tolist()  # NumPy's dates would become integers
    return column.tolist() if hasattr(column, "tolist") else column


def _rows_of(source: Any) -> Iterator[Mapping[str, Any]]:
    if hasattr(source, "index") and hasattr(source, "reset_index") and any(source.index.names):
        source = source.reset_index()  # of pandas: the index may be the step
    if hasattr(source, "to_frame"):
        source = source.to_frame(source.name if source.name is not None else "value")
    if hasattr(source, "notna") and len(source):
        source = _frames.columns_of(source)
    if hasattr(source, "items"):
        columns = {str(name): _cells_of(column) for name, column in source.items()}
        for cells in itertools.zip_longest(*columns.values()):
            yield dict(zip(columns, cells, strict=True))
        return
    for item in _cells_of(source):
        if isinstance(item, Mapping):
            yield item
        elif isinstance(item, list | tuple):
            yield {f"column_{number}": cell for number, cell in enumerate(item, 1)}
        else:
            yield {"value": item}


class Analyzer:
    """Values in, anomalies out, on the caller's thread. Any number can exist. `preset` is for every series.
    Options that are not given come from the environment."""

    def __init__(self, preset: str | None = None, **options: Unpack[AnalysisOptions]) -> None:
        rules = _rules(preset, options.get("rules"))
        self.__setstate__(dict(options, rules=rules))

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the options, and no history."""
        return self._options

    def __setstate__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._native = _native.Analyzer(_native.Options(options))

    def add(self, values: Mapping[str, float], step: int | None = None) -> list[Anomaly]:
        """Adds the values of one moment to the history, and returns the anomalies that they raise."""
        return [anomaly_from(text) for text in self._native.add(values, step)]

    def preview(self, values: Mapping[str, float], step: int | None = None) -> Result:
        """The `anomalies` that add() would return, and the `patterns` after it. Nothing is added."""
        found = snapshot_from(self._native.preview(values, step))
        return Result(anomalies=found.anomalies, patterns=found.patterns)

    def snapshot(self) -> Snapshot:
        """The statistics, anomalies and patterns of all that was added."""
        return snapshot_from(self._native.snapshot())


def profile(directory: Path, table: Path) -> None:
    """Writes the times of a recording's operators to a CSV file. Raises ValueError with the cause."""
    log_notes(directory, _native.profile(directory, table))


def predict(
    workload: Path, *, device: Path, table: Path | None = None, decimal: str | None = None
) -> Forecast:
    """What the calls in a CSV file or a recording will take. Raises ValueError with the cause."""
    return Forecast(json.loads(_native.predict(workload, device, table or "", decimal), object_hook=Result))
