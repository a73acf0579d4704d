"""A stat logger that gives a vLLM server the serving alarms. vLLM loads it by its entry point.

RINGTAP_DIR=runs/server vllm serve MODEL
"""

from typing import Any

from vllm.v1.metrics import loggers, stats  # type: ignore[import-not-found,unused-ignore]

from ._vllm import start_watching

__all__ = ["StatLogger"]


class StatLogger(loggers.AggregateStatLoggerBase):  # type: ignore[misc,name-defined,unused-ignore]
    """Emits the requests of one API server, and the load of its engines. It does nothing unless the program
    has a Monitor, or a RINGTAP_ variable asks for one. No method raises."""

    def __init__(self, vllm_config: Any, engine_indexes: list[int]) -> None:
        has_ids = hasattr(stats.FinishedRequestStats, "request_id")
        self._watch = start_watching(vllm_config, engine_indexes, has_ids)

    def record(
        self,
        scheduler_stats: Any,
        iteration_stats: Any,
        mm_cache_stats: Any = None,
        engine_idx: int = 0,
        **newer: Any,
    ) -> None:
        if self._watch is not None:
            self._watch.record(scheduler_stats, iteration_stats, engine_idx)

    def record_admission_rejection(self, reason: str, *newer: Any, **newer_keywords: Any) -> None:
        if self._watch is not None:
            self._watch.reject(reason)

    def log_engine_initialized(self) -> None:
        """Required by vLLM."""
