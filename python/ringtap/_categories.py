"""ringtap.training, ringtap.inference and the rest: a module for each category, made from the schemas."""

import sys
import types
from collections.abc import Iterator
from typing import NamedTuple

from . import _native
from ._events import function_for
from ._spans import Computation, Request, Span, span_maker

# Their events are emitted by value(), scope() and the library.
INTERNAL = ("user", "ringtap")

SPECIAL_SPANS: dict[str, type[Span]] = {"inference.": Request, "regularizer.compute.": Computation}


class SpanKind(NamedTuple):
    name: str
    type: type[Span]
    start: _native.EventKind
    stop: _native.EventKind
    failure: _native.EventKind | None


def categories() -> dict[str, dict[str, _native.EventKind]]:
    """Of the events that are known by now."""
    found: dict[str, dict[str, _native.EventKind]] = {}
    for name in _native.event_names():
        if (category := name.partition(".")[0]) not in INTERNAL:
            found.setdefault(category, {})[name] = _native.kind_named(name)
    return found


def spans_of(events: dict[str, _native.EventKind]) -> Iterator[SpanKind]:
    """A start that has a `span` begins one. Where a category has several, each is named for its stem."""
    stems = [
        name.removesuffix("start")
        for name, kind in events.items()
        if name.endswith("start") and any(keyword == "span" for keyword, *_ in kind.fields)
    ]
    for stem in stems:
        name = "span" if len(stems) == 1 else stem.partition(".")[2] + "span"
        failure = events.get(stem + "exception") or events.get(stem + "error")
        yield SpanKind(
            name, SPECIAL_SPANS.get(stem, Span), events[stem + "start"], events[stem + "stop"], failure
        )


def make_modules() -> dict[str, types.ModuleType]:
    modules = {}
    for category, events in categories().items():
        module = modules[category] = types.ModuleType(f"ringtap.{category}", f"The events of {category}.")
        for function in map(function_for, events.values()):
            setattr(module, function.__name__, function)
        for name, *kinds in spans_of(events):
            setattr(module, name, span_maker(*kinds))  # type: ignore[arg-type]
        sys.modules[module.__name__] = module
    return modules
