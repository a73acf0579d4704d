"""Writes the type stubs of the categories' modules, from the schemas of the ringtap that is installed."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ringtap import _categories, _native
from ringtap._events import function_for

HEADING = "# Written by tools/write_stubs.py.\n# fmt: off\n# ruff: noqa\n"


def parameters(kinds: Iterable[_native.EventKind], leave_out: str = "") -> str:
    fields = {
        keyword: type_.name for kind in kinds for keyword, type_, *_ in kind.fields if keyword != leave_out
    }
    each = [
        f"{keyword}: {type_.replace('label', 'text').title()} = None" for keyword, type_ in fields.items()
    ]
    return ", ".join([each[0], "*", *each[1:]] if len(each) > 1 else each)


def lines_of(events: dict[str, _native.EventKind]) -> Iterator[str]:
    yield "from ._native import Duration, Flag, Integer, Real, Text"
    yield "from ._spans import Computation, Request, Span\n"
    for kind in events.values():
        yield f"def {function_for(kind).__name__}({parameters([kind])}) -> None: ..."
    for span in _categories.spans_of(events):
        yield f"def {span.name}({parameters([span.start, span.stop], 'span')}) -> {span.type.__name__}: ..."


def main(folder: Path) -> None:
    categories = _categories.categories()
    for category, events in categories.items():
        (folder / f"{category}.pyi").write_text(HEADING + "".join(line + "\n" for line in lines_of(events)))
    imports = "".join(f"from . import {category} as {category}\n" for category in categories)
    (folder / "_category_stubs.pyi").write_text(HEADING + imports)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "python" / "ringtap")
