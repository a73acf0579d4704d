"""What the plug-in adds to an API server's event loop, beside vLLM's own Prometheus logger.

After tests/vllm/run: build/vllm/bin/python tests/vllm/record_cost.py
"""

import os
import tempfile
import time
from collections import Counter
from pathlib import Path

BATCH = 64
TOKENS = 100
ROUNDS = 10


def timed(owner, name, spent, key):
    """In the CPU time of this thread, less that of reading the clock."""
    method = getattr(owner, name)

    def call(*arguments, **keywords):
        before, start = time.thread_time_ns(), time.thread_time_ns()
        result = method(*arguments, **keywords)
        spent[key] += time.thread_time_ns() - start - (start - before)
        spent[key, "calls"] += 1
        return result

    setattr(owner, name, call)


def main(directory):
    (fault := Path(directory, "fault")).touch()
    os.environ.update(
        RINGTAP_DIR=directory,
        SIMULATED_FAULT=str(fault),
        VLLM_ENABLE_V1_MULTIPROCESSING="0",
        VLLM_LOGGING_LEVEL="ERROR",
        VLLM_NO_USAGE_STATS="1",
    )
    from vllm import EngineArgs, SamplingParams
    from vllm.v1.engine.llm_engine import LLMEngine

    import ringtap
    from ringtap.vllm import StatLogger

    arguments = EngineArgs(model="distilbert/distilgpt2", enforce_eager=True, max_num_seqs=BATCH)
    engine = LLMEngine.from_engine_args(arguments, stat_loggers=[StatLogger])
    spent = Counter()
    for logger in engine.logger_manager.stat_loggers:
        timed(logger, "record", spent, f"{type(logger).__name__}.record")
    timed(engine.logger_manager.stat_loggers[0]._watch._requests, "open", spent, "opening a request")

    for number in range(BATCH * ROUNDS):
        parameters = SamplingParams(max_tokens=TOKENS // 2 + number % TOKENS)
        engine.add_request(str(number), {"prompt_token_ids": [number] * 20}, parameters)
        while engine.get_num_unfinished_requests() >= BATCH:
            engine.step()
    ringtap.Monitor.current().stop()
    for key in (key for key in spent if isinstance(key, str)):
        print(f"{key}: {spent[key] / spent[key, 'calls'] / 1000:.1f} µs, the mean of {spent[key, 'calls']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(directory)
