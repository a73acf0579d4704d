"""Telling a gap in a DataFrame from a value that is NaN. pandas writes both as NaN."""

from typing import Any

# A column belongs in rows of a kind if it has a number in this share of them.
USUAL_SHARE = 2 / 3
FEWEST_NUMBERS = 3
MOST_KINDS = 256


def columns_of(frame: Any) -> dict[str, list[Any]]:
    """With None in the gaps."""
    import numpy

    is_filled = frame.notna().to_numpy()
    if is_filled.all():
        return {str(name): column.tolist() for name, column in frame.items()}
    kinds, kind_of_row = numpy.unique(is_filled, axis=0, return_inverse=True)
    is_alike = (  # for each two kinds, whether the second has at least the first's cells
        ~(kinds[:, None] & ~kinds).any(axis=2) if len(kinds) <= MOST_KINDS else numpy.ones((1, len(kinds)))
    )
    is_loss = numpy.array(["loss" in str(name).lower() for name in frame.columns])
    is_unlogged = _where_unlogged(frame, is_filled, is_loss)
    columns = {}
    for index, (name, column) in enumerate(frame.items()):
        cells = column.tolist()
        if not is_filled[:, index].all():
            is_due = _where_due(kinds, kind_of_row.ravel(), is_alike, index, is_loss[index])
            is_due &= ~is_unlogged[:, index]
            for row in numpy.flatnonzero(~is_filled[:, index]):
                cells[row] = cells[row] if is_due[row] and isinstance(cells[row], float) else None
        columns[str(name)] = cells
    return columns


def _where_unlogged(frame: Any, is_filled: Any, is_loss: Any) -> Any:
    """The cells of a column that their run has no number in, where a column of text tells runs apart.

    But a run with no loss at all may have been NaN from its start.
    """
    import numpy

    is_unlogged = numpy.zeros_like(is_filled)
    for _, column in frame.select_dtypes(["object", "string", "category"]).items():
        run_of_row, runs = column.astype(str).factorize()
        for run in range(len(runs) if len(runs) <= min(MOST_KINDS, len(frame) / FEWEST_NUMBERS) else 0):
            is_logged = is_filled[run_of_row == run].any(axis=0)
            is_unlogged[run_of_row == run] |= ~is_logged & (~is_loss | (is_logged & is_loss).any())
    return is_unlogged


def _where_due(kinds: Any, kind_of_row: Any, is_alike: Any, column: int, is_loss: bool) -> Any:
    """The rows in which the column should have a number. A row's kind is which of its cells are filled.

    It should if, up to its last number, it usually has one in the rows that have at least this row's cells.
    So a loss is due beside its learning rate, and an evaluation's loss is not. Only a loss is due before its
    first number, or with next to none.
    """
    import numpy

    filled = numpy.flatnonzero(kinds[kind_of_row, column])
    if len(filled) < (1 if is_loss else FEWEST_NUMBERS):
        return numpy.full(len(kind_of_row), is_loss)
    first = 0 if is_loss else filled[0]
    rows_of_kind = numpy.bincount(kind_of_row[first : filled[-1] + 1], minlength=len(kinds))
    alike, with_number = is_alike @ rows_of_kind, is_alike @ (rows_of_kind * kinds[:, column])
    is_usual = numpy.broadcast_to((with_number > 0) & (with_number >= USUAL_SHARE * alike), len(kinds))
    return is_usual[kind_of_row] & (numpy.arange(len(kind_of_row)) >= first)
