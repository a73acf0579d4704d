# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa
from ._native import Computation, Duration, Flag, Integer, Real, Request, Span, TagSet, Text

def invoke(op: Text = None, *, dtype: Text = None, shapes: Text = None, duration: Duration = None) -> None: ...
