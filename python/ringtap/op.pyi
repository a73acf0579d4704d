# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa
from ._native import Duration, Flag, Integer, Real, TagSet, Text
from ._spans import Computation, Request, Span

def invoke(op: Text = None, *, dtype: Text = None, shapes: Text = None, duration: Duration = None) -> None: ...
