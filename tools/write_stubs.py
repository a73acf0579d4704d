"""Writes what follows from the installed ringtap's tables: the categories' stubs, and the options' keywords
and their table in the manual. With a folder as its argument, it writes there in place of the repository."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ringtap import _events, _native

ROOT = Path(__file__).parents[1]
HEADING = ["# Written by tools/write_stubs.py.", "# fmt: off", "# ruff: noqa"]
TABLE_HEADING = "| Option | Variable | Default | Allowed | Meaning |"
ANALYZER_OPTIONS = ("rules", "limits", "window", "history", "max_series")
ALIASES = {"label": "Text", "tags": "TagSet"}  # any other type of field has an alias of its own name


def parameters(kinds: Iterable[_native.EventKind], leave_out: str = "") -> str:
    types = {key: ALIASES.get(name, name.title()) for kind in kinds for key, name in kind.types.items()}
    each = [f"{keyword}: {type_} = None" for keyword, type_ in types.items() if keyword != leave_out]
    return ", ".join([each[0], "*", *each[1:]] if len(each) > 1 else each)


def category_stub(events: dict[str, _native.EventKind]) -> Iterator[str]:
    yield "from ._native import Computation, Duration, Flag, Integer, Real, Request, Span, TagSet, Text\n"
    for kind in events.values():
        yield f"def {_events.function_for(kind).__name__}({parameters([kind])}) -> None: ..."
    for name, span, start, stop, _ in _events.spans_of(events):
        yield f"def {name}({parameters([start, stop], 'span')}) -> {span.__name__}: ..."


def keywords() -> Iterator[str]:
    yield "import os\nfrom collections.abc import Mapping, Sequence\nfrom typing import Literal, TypedDict\n"
    yield "Path = str | os.PathLike[str]"
    for name, base in (("AnalysisOptions", "TypedDict"), ("Options", "AnalysisOptions")):
        yield f"\nclass {name}({base}, total=False):"
        for keyword, option in _native.option_table.items():
            choices = option.allowed.split(", ") if option.type == "Literal" else ""
            if (keyword in ANALYZER_OPTIONS) == (name == "AnalysisOptions"):
                type_ = "Path" if option.is_path else "object" if keyword == "config" else option.type
                yield f"    {keyword}: {type_}{choices} | None"
    yield "    time_gc: bool | None"  # Python's own


def options_page() -> Iterator[str]:
    """The table ends the page."""
    yield (ROOT / "docs/options.md").read_text().partition(TABLE_HEADING)[0] + TABLE_HEADING
    yield "|---|---|---|---|---|"
    for option in _native.option_table.values():
        name = f"`{option.name}`" + " \N{DAGGER}" * option.is_parents_own
        default = option.default and f"`{option.default}` {option.unit}".strip()
        variable = option.variable and f"`{option.variable}`"
        yield f"| {name} | {variable} | {default} | {option.allowed} | {option.meaning} |"


def main(root: Path) -> None:
    categories = _events.categories()
    modules: dict[str, Iterable[str]] = {
        f"{name}.pyi": category_stub(each) for name, each in categories.items()
    }
    modules["_category_stubs.pyi"] = [f"from . import {name} as {name}" for name in categories]
    modules["_options.py"] = keywords()
    files = {f"python/ringtap/{name}": [*HEADING, *lines] for name, lines in modules.items()}
    for name, lines in (files | {"docs/options.md": [*options_page()]}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT)
