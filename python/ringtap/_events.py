"""Events' schemas, the function that emits each, and a module for each category, as ringtap.training."""

import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from . import _native
from ._native import Computation, Request, Span, span_maker

FieldType = Literal["integer", "real", "duration", "flag", "text", "label", "tags"]

# Their events are emitted by value(), scope(), count() and the library.
INTERNAL = ("user", "ringtap")
SPECIAL_SPANS: dict[str, type[Span]] = {"inference.": Request, "regularizer.compute.": Computation}


class Field(NamedTuple):
    """One field of a declared event. With no role, a number is a measurement, `step` is the step, a
    label is a label, and the rest are attributes. `series_role` says what a measurement is, such as
    "reward"."""

    type: FieldType
    role: Literal["measurement", "label", "step", "attribute"] | None = None
    unit: str = ""
    preset: str = "automatic"
    series_role: str = "automatic"


def function_for(kind: _native.EventKind) -> Callable[..., None]:
    name = kind.name.partition(".")[2].replace(".", "_")
    parameters = [f"{keyword}=None" for keyword in kind.types]
    if len(parameters) > 1:
        parameters.insert(1, "*")
    return kind.function(name, f"{name}({', '.join(parameters)})\n--\n\nEmits {kind.name}.")


def _role_of(name: str, field: Field) -> str:
    if field.role is not None:
        return field.role
    if field.type == "integer" and name in ("step", "span"):
        return "step" if name == "step" else "attribute"
    if field.type in ("flag", "text", "tags"):
        return "attribute"
    return "label" if field.type == "label" else "measurement"


def declare_event(
    name: str, fields: Mapping[str, Field | FieldType], *, level: str = "info", wording: str = ""
) -> Callable[..., None]:
    """Declares an event, and returns the function that emits it. Raises ValueError for a bad schema.

    batch_loaded = ringtap.declare_event("data.batch_loaded", {"dataset": "label", "wait": "duration"})
    batch_loaded(dataset="c4", wait=0.02)
    """
    given = {key: field if isinstance(field, Field) else Field(field) for key, field in fields.items()}
    described = [(key, each.type, _role_of(key, each), *each[2:]) for key, each in given.items()]
    return function_for(_native.declare(name, described, level, wording))


def known_events() -> dict[str, dict[str, Field]]:
    """The built-in events, and those that Python or C++ has declared."""
    return {
        name: {keyword: Field(*field) for keyword, field in kind.fields.items()}
        for name, kind in _native.known_kinds().items()
    }


def categories() -> dict[str, dict[str, _native.EventKind]]:
    """Of the events that are known by now."""
    found: dict[str, dict[str, _native.EventKind]] = {}
    for name, kind in _native.known_kinds().items():
        if (category := name.partition(".")[0]) not in INTERNAL:
            found.setdefault(category, {})[name] = kind
    return found


def spans_of(events: dict[str, _native.EventKind]) -> Iterator[tuple[Any, ...]]:
    """The name of each, and the arguments of span_maker(). A start that has a `span` begins one. Where a
    category has several, each is named for its stem."""
    starts = [name for name, kind in events.items() if name.endswith("start") and "span" in kind.types]
    for stem in (name.removesuffix("start") for name in starts):
        name = "span" if len(starts) == 1 else stem.partition(".")[2] + "span"
        failure = events.get(stem + "exception") or events.get(stem + "error")
        yield name, SPECIAL_SPANS.get(stem, Span), events[stem + "start"], events[stem + "stop"], failure


def make_modules() -> dict[str, types.ModuleType]:
    modules = {}
    for category, events in categories().items():
        module = modules[category] = types.ModuleType(f"ringtap.{category}", f"The events of {category}.")
        for function in map(function_for, events.values()):
            setattr(module, function.__name__, function)
        for name, *kinds in spans_of(events):
            setattr(module, name, span_maker(*kinds))
        sys.modules[module.__name__] = module
    return modules
