"""Minutes of traffic through a real engine in this process, on a simulated clock. The plug-in's recording is
then given that clock's times, and analysed."""

import json
import math
import random
import subprocess
import sys
import time
from dataclasses import dataclass, replace

import pytest
from vllm import EngineArgs, SamplingParams
from vllm.v1.engine.llm_engine import LLMEngine

import ringtap
from ringtap._vllm._switch import PREEMPTION_LIMIT
from ringtap.vllm import StatLogger

EPOCH = 1_800_000_000


@dataclass(frozen=True)
class Traffic:
    seconds: float
    rate: float = 4  # of arrivals
    tokens: int = 40  # at most, of an answer
    patience: float = math.inf  # of a client, in seconds
    fault: str = ""  # of the device


HEALTHY = Traffic(240)


class Simulation:
    def __init__(self, monkeypatch, set_fault, **options):
        monkeypatch.setenv("RINGTAP_DIR", "run")
        monkeypatch.setenv("RINGTAP_OVERFLOW", "block")
        monkeypatch.setenv("RINGTAP_GC", "off")  # its times would be real ones
        self.monkeypatch, self.set_fault = monkeypatch, set_fault
        arguments = EngineArgs(
            model="distilbert/distilgpt2",
            served_model_name="small",
            enforce_eager=True,
            block_size=16,
            **options,
        )
        monkeypatch.setenv("VLLM_ENABLE_V1_MULTIPROCESSING", "0")
        self.engine = LLMEngine.from_engine_args(arguments, stat_loggers=[StatLogger])
        self.random = random.Random(1)
        self.now = time.monotonic()
        self.began = self.now
        self.deadlines = {}
        self.arrived = 0

    def sleep(self, seconds):
        self.now += seconds
        ringtap.value("clock", self.now - self.began)

    def arrive(self, traffic):
        self.arrived += 1
        prompt = self.random.choices(range(1000), k=self.random.randint(100, 400))
        tokens = self.random.randint(traffic.tokens // 2, traffic.tokens)
        id = f"req-{self.arrived}"
        self.engine.add_request(id, {"prompt_token_ids": prompt}, SamplingParams(max_tokens=tokens))
        self.deadlines[id] = self.now + traffic.patience

    def serve(self, traffic):
        self.set_fault(traffic.fault)
        end = self.now + traffic.seconds
        next_arrival = self.now if traffic.rate else math.inf
        while self.now < end:
            while next_arrival <= self.now:
                self.arrive(traffic)
                next_arrival += self.random.expovariate(traffic.rate)
            for id in [id for id, deadline in self.deadlines.items() if deadline <= self.now]:
                self.engine.abort_request([id])
                del self.deadlines[id]
            if traffic.fault == "frozen" or not self.engine.has_unfinished_requests():
                self.sleep(0.05)
                continue
            for output in self.engine.step():
                if output.finished:
                    del self.deadlines[output.request_id]

    def anomalies(self, *phases):
        with self.monkeypatch.context() as patch:
            patch.setattr(time, "sleep", self.sleep)
            patch.setattr(time, "monotonic", lambda: self.now)
            patch.setattr(time, "time", lambda: EPOCH + self.now - self.began)
            for traffic in phases:
                self.serve(traffic)
        assert ringtap.Monitor.current().stop() == "ok"

        export = [sys.executable, "-m", "ringtap", "export", "run", "--to", "jsonl"]
        clock = 0
        with open("simulated.jsonl", "w") as lines:
            for event in map(json.loads, subprocess.check_output(export).splitlines()):
                if event["fields"].get("series") == "clock":
                    clock = event["fields"]["value"]
                elif not event["event"].startswith("ringtap."):
                    print(json.dumps(event | {"time": EPOCH + clock}), file=lines)
        self.report = ringtap.analyze("simulated.jsonl", limits=[PREEMPTION_LIMIT])
        print(self.report)
        return self.report.anomalies


@pytest.fixture
def simulation(monkeypatch, set_fault):
    return lambda **options: Simulation(monkeypatch, set_fault, **options)


def first_of(anomalies, series):
    """It must have this series, and come after the healthy time."""
    first = min(anomalies, key=lambda anomaly: anomaly.time)
    print(f"Told {series} after {first.time - EPOCH - HEALTHY.seconds:.0f} s")
    assert first.series == series and first.time >= EPOCH + HEALTHY.seconds
    return first


def test_a_healthy_server_raises_nothing_through_bursts_and_idle_times(simulation):
    server = simulation()
    idle, burst = Traffic(600, rate=0), Traffic(15, rate=10)
    assert server.anomalies(idle, HEALTHY, burst, HEALTHY, idle, Traffic(240, rate=0.3), burst, idle) == []
    (summary,) = server.report.inference
    assert (summary.requests, summary.failures, summary.in_flight) == (server.arrived, 0, 0)


def test_an_answer_that_takes_minutes_is_no_hang(simulation):
    server = simulation(max_model_len=8192, hf_overrides={"n_positions": 8192})
    assert server.anomalies(HEALTHY, Traffic(0.01, tokens=7000), HEALTHY) == []
    assert server.report.inference[0].latency.max > 60


def test_a_request_that_hangs_is_named(simulation):
    server = simulation()
    anomaly = first_of(server.anomalies(HEALTHY, Traffic(90, fault="loses a request")), "inference.stop")
    assert anomaly.evidence[0].name == min(server.deadlines, key=lambda id: int(id.removeprefix("req-")))


def test_slower_steps_are_told(simulation):
    found = simulation().anomalies(HEALTHY, Traffic(90, fault="slow steps"))
    first_of(found, "inference.stop.duration_per_token")


def test_a_later_first_token_is_told(simulation):
    light = replace(HEALTHY, rate=1.5, tokens=4)
    found = simulation().anomalies(light, replace(light, seconds=90, fault="slow prompts"))
    first_of(found, "inference.stop.time_to_first_token")


def test_a_growing_queue_is_the_evidence_of_a_later_first_token(simulation):
    found = simulation(max_num_seqs=8).anomalies(HEALTHY, Traffic(120, tokens=120))
    anomaly = first_of(found, "inference.stop.time_to_first_token")
    assert {"vllm.engine.waiting", "inference.stop.queue_time"} <= {each.name for each in anomaly.evidence}


def test_failures_are_told_with_their_reason(simulation):
    anomaly = first_of(simulation().anomalies(HEALTHY, Traffic(60, fault="NaN")), "inference.exception")
    assert "NaN in the logits" in anomaly.message


def test_clients_that_leave_are_told(simulation):
    first_of(simulation().anomalies(HEALTHY, Traffic(60, patience=0.7)), "inference.stop.cancelled")


def test_a_full_kv_cache_is_told_and_so_is_its_end(simulation):
    server = simulation(num_gpu_blocks_override=256)
    found = server.anomalies(HEALTHY, Traffic(120, tokens=160), Traffic(300, rate=1))
    assert all(anomaly.time >= EPOCH + HEALTHY.seconds for anomaly in found)
    (limit,) = (anomaly for anomaly in found if anomaly.series.startswith("vllm.preemptions"))
    print(f"Told preemptions after {limit.time - EPOCH - HEALTHY.seconds:.0f} s")
    assert limit.ended is not None


@pytest.mark.parametrize("patience", [math.inf, 5])
def test_an_engine_that_freezes_while_idle_is_told(simulation, patience):
    phases = HEALTHY, Traffic(30, rate=0), Traffic(40, fault="frozen", patience=patience)
    stalls = [anomaly for anomaly in simulation().anomalies(*phases) if anomaly.kind == "stall"]
    assert first_of(stalls, "inference.stop").severity == "critical"
