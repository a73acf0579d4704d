"""An engine's queues and KV cache, as series."""

import time
from typing import Any

from .._events import Field, declare_event
from .._native import Series

SAMPLE_SECONDS = 1.0  # an engine may report hundreds of steps in that time

# These follow the load all day. They are evidence when requests suffer, and no alarm of their own.
_emit_sample = declare_event(
    "vllm.engine",
    {
        "model": "label",
        "engine": "label",
        "running": Field("integer", preset="none"),
        "waiting": Field("integer", preset="none"),
        "kv_cache_usage": Field("real", unit="ratio", preset="none"),
        "prefix_cache_hit_rate": Field("real", preset="none"),
    },
    level="debug",
)


class EngineLoad:
    def __init__(self, model: str, index: int) -> None:
        self._labels = {"model": model, "engine": str(index)}
        self._preemptions = Series("vllm.preemptions", self._labels, role="counter")
        self._preemptions.count(0)  # or a limit on it would seem to match nothing
        self._queried_tokens = self._cached_tokens = 0  # since the last sample
        self._next_sample = 0.0
        self._was_busy = False  # in the last sample

    def record(self, scheduler_stats: Any, iteration_stats: Any) -> None:
        """Either may be None."""
        # Older versions count preemptions with the iteration.
        source = scheduler_stats if hasattr(scheduler_stats, "num_preempted_reqs") else iteration_stats
        if preempted := getattr(source, "num_preempted_reqs", 0):
            self._preemptions.count(preempted)
        if scheduler_stats is None:
            return
        if (prefixes := getattr(scheduler_stats, "prefix_cache_stats", None)) is not None:
            self._queried_tokens += prefixes.queries
            self._cached_tokens += prefixes.hits

        running = scheduler_stats.num_running_reqs
        waiting = scheduler_stats.num_waiting_reqs + getattr(scheduler_stats, "num_skipped_waiting_reqs", 0)
        is_busy = running + waiting != 0
        now = time.monotonic()
        # An idle engine reports nothing more, so its last word is never skipped.
        if now < self._next_sample and (is_busy or not self._was_busy):
            return
        _emit_sample(
            **self._labels,
            running=running,
            waiting=waiting,
            kv_cache_usage=getattr(scheduler_stats, "kv_cache_usage", None),
            prefix_cache_hit_rate=self._cached_tokens / self._queried_tokens
            if self._queried_tokens
            else None,
        )
        self._queried_tokens = self._cached_tokens = 0
        self._next_sample, self._was_busy = now + SAMPLE_SECONDS, is_busy
