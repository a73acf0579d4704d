# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa
from ._native import Computation, Duration, Flag, Integer, Real, Request, Span, TagSet, Text

def dispatch(strategy: Text = None, *, attempt: Integer = None, cost: Real = None) -> None: ...
def winner(strategy: Text = None, *, winner_index: Integer = None, duration: Duration = None) -> None: ...
