"""Real-time instrumentation for training loops and inference servers.

with ringtap.Monitor(directory="runs/exp1") as monitor:
    monitor.on_anomaly(print)
    for step, batch in enumerate(loader):
        with ringtap.scope("train_step"):
            loss = train(batch)
        ringtap.training.step(step=step, loss=loss)
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from . import _contexts, _events, _monitor, _native, _ranks, _spans, _stacks, _tensors
from ._analysis import Analyzer, analyze, follow, predict, profile
from ._callbacks import Subscription
from ._contexts import experiment
from ._events import Field, declare_event, known_events
from ._monitor import Counts, Monitor
from ._native import Hedger, LossGuard, Request, Series, Span, Tags, Verdict, count, sample, scope, value
from ._recording import Recording, read
from ._results import Anomaly, Event, Evidence, Forecast, Pattern, Result, SeriesSummary, Snapshot, ThreadInfo
from ._spans import declare_span
from ._sweeps import Comparison, compare, log

if TYPE_CHECKING:
    from . import asgi as asgi
    from . import torch as torch
    from ._category_stubs import *  # noqa: F403
else:

    def __getattr__(name):
        """These are imported at their first use, as they need asyncio and PyTorch."""
        if name in ("asgi", "torch"):
            return importlib.import_module(f"ringtap.{name}")
        raise AttributeError(f"module 'ringtap' has no attribute {name!r}")


#: The installed C++ package, with bin/, include/ and lib/: for CMAKE_PREFIX_PATH.
prefix = Path(_native.__file__).parent
__version__ = _native.version
__all__ = [
    "Analyzer",
    "Anomaly",
    "Comparison",
    "Counts",
    "Event",
    "Evidence",
    "Field",
    "Forecast",
    "Hedger",
    "LossGuard",
    "Monitor",
    "Pattern",
    "Recording",
    "Request",
    "Result",
    "Series",
    "SeriesSummary",
    "Snapshot",
    "Span",
    "Subscription",
    "Tags",
    "ThreadInfo",
    "Verdict",
    "analyze",
    "compare",
    "count",
    "declare_event",
    "declare_span",
    "experiment",
    "follow",
    "known_events",
    "log",
    "predict",
    "prefix",
    "profile",
    "read",
    "sample",
    "scope",
    "value",
]

_native.connect(
    _tensors.read_number,
    _monitor.first_emit,
    _contexts.decorate,
    _spans.end_by_exception,
    _tensors.device_scope,
    _contexts.current_experiment,
    _stacks.read_stack,
    _ranks.any_rank,
)
globals().update(_events.make_modules())
