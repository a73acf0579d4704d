# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa
from ._native import Computation, Duration, Flag, Integer, Real, Request, Span, TagSet, Text

def gpu(gpu: Text = None, *, gpu_utilization: Real = None, memory_usage: Real = None, power_consumption: Real = None, bandwidth_utilization: Real = None) -> None: ...
def process(cpu_cores: Real = None, *, cpu_utilization: Real = None, resident_bytes: Real = None, memory_usage: Real = None) -> None: ...
