# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa
from ._native import Computation, Duration, Flag, Integer, Real, Request, Span, TagSet, Text

def infer(model: Text = None, *, duration: Duration = None) -> None: ...
def vote(strategy: Text = None, *, duration: Duration = None, model_count: Integer = None, consensus: Real = None) -> None: ...
