"""Reading a recording or a file: event by event, or as columns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._diagnostics import log_notes
from ._monitor import as_list
from ._options import Path
from ._results import Event, event_from

if TYPE_CHECKING:
    import numpy
    import pandas

Moment = str | float | None  # a date, or Unix seconds

# The codes of cells, as in native/columns.hpp.
MISSING, INTEGER, REAL, FALSE, TRUE, FIRST_TEXT, WIDE = *range(6), 255


def _array_of(codes: Any, numbers: Any, texts: dict[int, str], make_texts: Callable[[Any], Any]) -> Any:
    """Numbers stay in the memory that they came in."""
    import numpy

    low, high = codes.min(initial=WIDE), codes.max(initial=MISSING)
    if low == high == INTEGER:
        return numbers
    if FALSE <= low <= high <= TRUE:
        return codes == TRUE
    if INTEGER <= high <= REAL:
        reals, is_integer = numbers.view(float), codes == INTEGER
        reals[is_integer] = numbers[is_integer]
        reals[codes == MISSING] = numpy.nan
        return reals
    if high == WIDE:
        codes = numpy.where(codes == WIDE, numbers, codes)
    cells = numpy.array([texts.get(code) for code in range(FIRST_TEXT + len(texts))], object)
    if not ((codes > MISSING) & (codes < FIRST_TEXT)).any():
        return make_texts(cells)[codes]
    cells[[FALSE, TRUE]] = False, True
    mixed = cells[codes]
    for code, dtype in ((INTEGER, numpy.int64), (REAL, float)) if numbers is not None else ():
        mixed[codes == code] = numbers.view(dtype)[codes == code]
    return mixed


class Recording:
    """What read() returns. Iterating it streams the events of all processes, merged by time. Each use reads
    anew, logs what is missing as warnings, and raises ValueError with the cause if it cannot read."""

    def __init__(self, path: str, *filters: Any) -> None:
        self._path, self._filters = path, filters

    def __iter__(self) -> Iterator[Event]:
        reader, is_empty = _native.read(self._path, *self._filters), True
        while events := reader.take_events():
            is_empty = False
            yield from map(event_from, events)
        log_notes(self._path, reader.notes() + ["no event matches"] * is_empty)

    def _columns(self, make_texts: Callable[[Any], Any]) -> dict[str, Any]:
        reader = _native.read(self._path, *self._filters)
        times, columns = reader.take_columns()
        log_notes(self._path, reader.notes() + ["no event matches"] * (times.size == 0))
        arrays = {"time": times.view("datetime64[ns]")}
        for name in list(columns):
            short = name.removeprefix("field.")
            arrays[name if short in arrays else short] = _array_of(*columns.pop(name), make_texts)
        return arrays

    def to_numpy(self) -> dict[str, numpy.typing.NDArray[Any]]:
        """A row for each event. The columns are time, stream, rank, experiment, event, `label.KEY` for each
        label, `tag.KEY` for each tag, and the fields (`field.time` if the name is taken). A missing number is
        NaN, and all else None.
        """
        return self._columns(lambda texts: texts)

    def to_pandas(self) -> pandas.DataFrame:
        """The columns of to_numpy(), with those of text as categoricals. Times are in UTC."""
        import pandas

        return pandas.DataFrame(self._columns(pandas.Categorical), copy=False)


def period_of(since: Moment, until: Moment, last: float | None) -> _native.Period:
    return None if since is None else str(since), None if until is None else str(until), last


def read(
    path: Path,
    names: str | Sequence[str] = (),
    *,
    since: Moment = None,
    until: Moment = None,
    last: float | None = None,
    decimal: str | None = None,
) -> Recording:
    """The events of a run's directory, or each number of a file as a `user.value`. Raises FileNotFoundError.

    `names` select events or series. `since` and `until` are dates or Unix seconds, and `last` is seconds.
    """
    os.stat(path)
    return Recording(os.path.abspath(path), as_list(names), period_of(since, until, last), decimal)
