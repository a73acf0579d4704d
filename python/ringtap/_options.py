# Written by tools/write_stubs.py.
# fmt: off
# ruff: noqa
import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

Path = str | os.PathLike[str]

class AnalysisOptions(TypedDict, total=False):
    rules: Sequence[str] | None
    limits: Sequence[str] | None
    window: int | None
    history: int | None
    max_series: int | None

class Options(AnalysisOptions, total=False):
    name: str | None
    directory: Path | None
    overflow: Literal['drop', 'block'] | None
    ring_bytes: int | None
    max_nap: float | None
    disabled_categories: Sequence[str] | None
    log_level: Literal['off', 'debug', 'info', 'warning', 'error'] | None
    stall_floor: float | None
    max_threads: int | None
    max_names: int | None
    max_experiments: int | None
    max_recording_bytes: int | None
    shm_directory: Path | None
    prometheus_port: int | None
    prometheus_host: str | None
    prometheus_buckets_per_octave: int | None
    otlp_endpoint: str | None
    otlp_is_enabled: bool | None
    otlp_headers: Mapping[str, str] | None
    otlp_interval: float | None
    otlp_log_level: Literal['off', 'debug', 'info', 'warning', 'error'] | None
    otlp_max_request_bytes: int | None
    otlp_gen_ai_operation: str | None
    otlp_gen_ai_provider: str | None
    webhook_url: str | None
    webhook_format: Literal['slack', 'json'] | None
    webhook_least_severity: Literal['low', 'medium', 'high', 'critical'] | None
    webhook_messages_per_minute: float | None
    tensorboard_directory: Path | None
    system_interval: float | None
    rank: int | None
    operator_table: Path | None
    config: object | None
    consumer_cpu: int | None
    time_gc: bool | None
