"""Python's garbage collections as the scope `gc`, while a Monitor lives."""

import contextlib
import gc
import os

from . import _native

SWITCH = {"": True, "on": True, "1": True, "off": False, "0": False}


def is_wanted(time_gc: bool | None) -> bool:
    """By the Monitor's keyword, or else by RINGTAP_GC. Raises TypeError or ValueError."""
    if isinstance(time_gc, bool):
        return time_gc
    if time_gc is not None:
        raise TypeError(f"time_gc must be a bool, not {time_gc!r}")
    if (text := os.environ.get("RINGTAP_GC", "")) not in SWITCH:
        raise ValueError(f"RINGTAP_GC is {text!r}: use on or off")
    return SWITCH[text]


def start_timing() -> None:
    _native.prepare_to_time_collections()
    gc.callbacks.append(_native.time_collection)


def time_this_process() -> None:
    """A forked child inherits the callback, which emits nothing there until this is called."""
    if _native.time_collection in gc.callbacks:
        _native.prepare_to_time_collections()


def stop_timing() -> None:
    with contextlib.suppress(ValueError):  # it was not wanted, or the program has cleared the list
        gc.callbacks.remove(_native.time_collection)
