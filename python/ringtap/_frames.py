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
    kinds, kind_of_row = numpy.unique(is_filled, axis=0, return_inverse=True)
    columns = {}
    for index, (name, column) in enumerate(frame.items()):
        cells = column.tolist()
        if not is_filled[:, index].all():
            is_due = _where_due(kinds, kind_of_row.ravel(), index, is_loss="loss" in str(name).lower())
            for row in numpy.flatnonzero(~is_filled[:, index]):
                cells[row] = cells[row] if is_due[row] and isinstance(cells[row], float) else None
        columns[str(name)] = cells
    return columns


def _where_due(kinds: Any, kind_of_row: Any, column: int, is_loss: bool) -> Any:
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
    is_alike = (
        ~(kinds[:, None] & ~kinds).any(axis=2) if len(kinds) <= MOST_KINDS else numpy.ones((1, len(kinds)))
    )
    alike, with_number = is_alike @ rows_of_kind, is_alike @ (rows_of_kind * kinds[:, column])
    is_usual = numpy.broadcast_to((with_number > 0) & (with_number >= USUAL_SHARE * alike), len(kinds))
    return is_usual[kind_of_row] & (numpy.arange(len(kind_of_row)) >= first)
