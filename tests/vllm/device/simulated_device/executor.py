"""The steps of the device. A word in the file $SIMULATED_FAULT gives it a fault."""

import os
import time
from concurrent.futures import Future
from pathlib import Path

import torch
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.executor import Executor
from vllm.v1.kv_cache_interface import AttentionSpec
from vllm.v1.outputs import ModelRunnerOutput

STEP_SECONDS = 0.02
TOKEN_SECONDS = 0.0002
A_TOKEN = 262  # " the"


def read_fault():
    return Path(os.environ["SIMULATED_FAULT"]).read_text()


class Device(Executor):
    def _init_executor(self):
        self.prompt_lengths = {}
        self.steps = 0
        self.lost = None
        spec = AttentionSpec(
            block_size=self.cache_config.block_size, num_kv_heads=1, head_size=64, dtype=torch.float16
        )
        self.answers = {
            "get_kv_cache_layer_configs": {"layer": FullAttentionManager.layer_config(spec)},
            "get_supported_kv_cache_layouts": ["LBNHC"],
            "get_supported_tasks": ("generate",),
            "determine_available_memory": 1 << 30,
        }

    def collective_rpc(self, method, timeout=None, args=(), kwargs=None, non_block=False):
        return [self.answers.get(method)]

    def compile_or_warm_up_model(self):
        return []

    def check_health(self):
        pass

    def execute_model(self, scheduler_output, non_block=False):
        while (fault := read_fault()) == "frozen":
            time.sleep(0.05)
        if fault == "out of memory":
            raise torch.OutOfMemoryError("CUDA out of memory")
        future = Future()
        future.set_result(self.step(scheduler_output, fault))
        return future if non_block else future.result()

    def step(self, batch, fault):
        cached = batch.scheduled_cached_reqs
        computed = dict(zip(cached.req_ids, cached.num_computed_tokens, strict=True))
        for new in batch.scheduled_new_reqs:
            computed[new.req_id] = new.num_computed_tokens
            self.prompt_lengths[new.req_id] = len(new.prefill_token_ids)
        scheduled = batch.num_scheduled_tokens
        prompt_tokens = sum(count for count in scheduled.values() if count > 1)
        work = len(scheduled) + prompt_tokens * (4 if fault == "slow prompts" else 1)
        time.sleep(STEP_SECONDS * (2 if fault == "slow steps" else 1) + TOKEN_SECONDS * work)
        self.steps += 1
        has_nans = fault == "NaN" and self.steps % 50 == 0
        answered = {id for id, count in scheduled.items() if computed[id] + count >= self.prompt_lengths[id]}
        if fault == "loses a request":
            self.lost = self.lost or min(answered, default=None)
        return ModelRunnerOutput(
            req_ids=list(scheduled),
            sampled_token_ids=[[A_TOKEN] if id in answered and id != self.lost else [] for id in scheduled],
            num_nans_in_logits=dict.fromkeys(scheduled, int(has_nans)),
        )
