"""Whether the user has asked for the plug-in, and the Monitor that it then emits to."""

import contextlib
import logging
import os
from typing import Any

from .. import _native, _workers
from .._diagnostics import log
from .._integration import SharedMonitor
from .._monitor import Monitor

# Each asks for an output or an alarm. Other variables only tune a Monitor, and OTEL_ ones may be for vLLM.
_ASKING = ("DIR", "LIMITS", "LOG", "OTLP", "PROMETHEUS", "TENSORBOARD", "WEBHOOK")

# A burst may fill the KV cache for a moment. One that stays full makes the engine compute prompts twice.
PREEMPTION_LIMIT = "vllm.preemptions:rate>0.1/s over 30s for 1min:medium"

# It is never released: vLLM tells a logger of no shutdown, so the Monitor ends with the process.
_monitor = SharedMonitor({})


class _OneOfSeveral(Monitor):
    """For one of several API servers. At an ordinary shutdown, vLLM kills them without waiting."""

    _may_be_killed = True

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # The parent, which would recover its workers, has no Monitor. So each start recovers the last.
        if directory := self._paths["directory"]:
            with contextlib.suppress(ValueError):  # a recording that cannot be made has been told of
                _native.recover(directory, self._paths["shm_directory"])


def is_wanted() -> bool:
    """Raises ValueError for a bad RINGTAP_VLLM."""
    if choice := os.environ.get("RINGTAP_VLLM"):
        if choice not in ("on", "off"):
            raise ValueError(f"RINGTAP_VLLM must be on or off, not {choice!r}")
        return choice == "on"
    is_asked = any(os.environ.get(f"RINGTAP_{name}", "") not in ("", "off") for name in _ASKING)
    return is_asked or Monitor.current() is not None


def join_monitor() -> None:
    """The program's, or a new one. Raises as Monitor() does."""
    if log.level == logging.NOTSET:
        # A package that vLLM's server imports sets the root logger to ERROR, which would hide each anomaly.
        log.setLevel(logging.WARNING)
    _monitor.kind = _OneOfSeveral if _workers.is_worker() else Monitor
    has_own_limit = "vllm.preemptions" in os.environ.get("RINGTAP_LIMITS", "")
    _monitor.acquire(limits=[] if has_own_limit else [PREEMPTION_LIMIT])
