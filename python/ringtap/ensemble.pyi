# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa
from ._native import Duration, Flag, Integer, Real, TagSet, Text
from ._spans import Computation, Request, Span

def infer(model: Text = None, *, duration: Duration = None) -> None: ...
def vote(strategy: Text = None, *, duration: Duration = None, model_count: Integer = None, consensus: Real = None) -> None: ...
