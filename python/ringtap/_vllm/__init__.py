"""The work of ringtap.vllm. It does not import vLLM, and reads its objects only by their attributes."""

from collections.abc import Sequence
from typing import Any

from .._diagnostics import log, warn_once
from ._engine import calling_engine, follow
from ._guard import guarded
from ._load import EngineLoad
from ._requests import Requests
from ._switch import is_wanted, join_monitor


class ServerWatch:
    def __init__(self, model: str, requests: Requests, engine_indexes: Sequence[int]) -> None:
        self._model = model
        self._requests = requests
        self._loads = {index: EngineLoad(model, index) for index in engine_indexes}

    def record(self, scheduler_stats: Any, iteration_stats: Any, engine_index: int) -> None:
        self._requests.record(iteration_stats)
        self._record_load(scheduler_stats, iteration_stats, engine_index)

    def reject(self, limit: str) -> None:
        self._requests.reject(limit)

    @guarded("an engine's load")
    def _record_load(self, scheduler_stats: Any, iteration_stats: Any, engine_index: int) -> None:
        if engine_index not in self._loads:
            self._loads[engine_index] = EngineLoad(self._model, engine_index)
        self._loads[engine_index].record(scheduler_stats, iteration_stats)


def start_watching(config: Any, engine_indexes: Sequence[int], has_ids: bool) -> ServerWatch | None:
    """For a stat logger that is being made. Returns None if ringtap is not wanted, or cannot start.
    `has_ids` says whether the statistics of a finished request name it."""
    try:
        if not is_wanted():
            return None
        join_monitor()
        model = config.model_config.served_model_name
        engine = calling_engine() if has_ids else None
        if engine is None:
            warn_once("this vLLM shows only finished requests, so cancellations, hangs and freezes go unseen")
        requests = Requests(model) if engine is None else follow(engine, model)
        return ServerWatch(model, requests, engine_indexes)
    except Exception as error:
        log.error("ringtap: vLLM runs unwatched: %s", error)
        return None
