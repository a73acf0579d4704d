"""Events' schemas, and the function that emits each."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeVar

from . import _native

Choice = TypeVar("Choice", bound=enum.Enum)
FieldType = Literal["integer", "real", "duration", "flag", "text", "label"]


class Field(NamedTuple):
    """With no role, a number is a measurement, `step` is the step, a label is a label, and the rest are
    attributes."""

    type: FieldType
    role: Literal["measurement", "label", "step", "attribute"] | None = None
    unit: str = ""
    preset: str = "automatic"


def choice(choices: type[Choice], name: str, of: str) -> Choice:
    if name not in choices.__members__:
        raise ValueError(f"{of} is {name!r}: use one of {', '.join(choices.__members__)}")
    return choices[name]


def function_for(kind: _native.EventKind) -> Callable[..., None]:
    name = kind.name.partition(".")[2].replace(".", "_")
    parameters = [f"{keyword}=None" for keyword, *_ in kind.fields]
    if len(parameters) > 1:
        parameters.insert(1, "*")
    return kind.function(name, f"{name}({', '.join(parameters)})\n--\n\nEmits {kind.name}.")


def _role_of(name: str, field: Field) -> str:
    if field.role is not None:
        return field.role
    if field.type == "integer" and name in ("step", "span"):
        return "step" if name == "step" else "attribute"
    return {"label": "label", "flag": "attribute", "text": "attribute"}.get(field.type, "measurement")


def declare_event(
    name: str, fields: Mapping[str, Field | FieldType], *, level: str = "info", wording: str = ""
) -> Callable[..., None]:
    """Returns the function that emits it.

    batch_loaded = ringtap.declare_event("data.batch_loaded", {"dataset": "label", "wait": "duration"})
    batch_loaded(dataset="c4", wait=0.02)
    """
    described = []
    for key, given in fields.items():
        field = given if isinstance(given, Field) else Field(given)
        kind = choice(_native.FieldType, field.type, f"the type of {key}")
        role = choice(_native.FieldRole, _role_of(key, field), f"the role of {key}")
        preset = choice(_native.Preset, field.preset, f"the preset of {key}")
        described.append((key, kind, role, field.unit, preset))
    return function_for(_native.declare(name, described, choice(_native.LogLevel, level, "level"), wording))


def known_events() -> dict[str, dict[str, Field]]:
    """The built-in events, and those that Python or C++ has declared."""
    return {
        name: {
            keyword: Field(kind.name, role.name, unit, preset.name)  # type: ignore[arg-type]
            for keyword, kind, role, unit, preset in _native.kind_named(name).fields
        }
        for name in _native.event_names()
    }
