"""What the vLLM plug-in does without vLLM: its switch, and objects that are not as it expects.
tests/vllm has the tests in a real vLLM."""

import logging
from types import SimpleNamespace as Object

import pytest

import ringtap
from ringtap._vllm import ServerWatch, _guard, start_watching
from ringtap._vllm._engine import follow

CONFIG = Object(model_config=Object(served_model_name="small"))


@pytest.fixture(autouse=True)
def fresh_log(monkeypatch):
    monkeypatch.setattr(_guard, "_told", set())
    yield
    logging.getLogger("ringtap").setLevel(logging.NOTSET)


def start():
    return start_watching(CONFIG, [0], has_ids=True)


def iteration(**finished):
    return Object(finished_requests=[Object(**{"finish_reason": "length"} | finished)])


def load(running, **more):
    return Object(num_running_reqs=running, num_waiting_reqs=0, **more)


def fields(events, name):
    return [event.fields for event in events if event.name == name]


class Processor:
    def __init__(self):
        self.request_states = {}

    def add_request(self, request):
        stats = Object(num_generation_tokens=0)
        self.request_states[request.request_id] = Object(**{"stats": stats, "prompt_len": 7} | vars(request))

    def abort_requests(self, ids):
        return [id for id in ids if self.request_states.pop(id, None)]

    def propagate_error(self, error):
        pass


@pytest.fixture
def followed(seen):
    processor = Processor()
    requests = follow(Object(output_processor=processor, engine_core=None), "small")
    return processor, ServerWatch("small", requests, [0])


def test_importing_ringtap_does_not_import_the_plug_in(script):
    script("import sys, ringtap; assert not [name for name in sys.modules if 'vllm' in name]")


@pytest.mark.parametrize(
    ("variables", "is_on"),
    [
        ({}, False),
        ({"RINGTAP_DIR": "", "RINGTAP_LOG": "off", "RINGTAP_STALL_SECONDS": "5"}, False),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://localhost:4318"}, False),
        ({"RINGTAP_DIR": "run"}, True),
        ({"RINGTAP_LIMITS": "*:failures>1%"}, True),
        ({"RINGTAP_VLLM": "on"}, True),
        ({"RINGTAP_VLLM": "off", "RINGTAP_DIR": "run"}, False),
    ],
)
def test_it_starts_only_when_asked(variables, is_on, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (start() is not None, ringtap.Monitor.current() is not None) == (is_on, is_on)


@pytest.mark.parametrize("name", ["RINGTAP_VLLM", "RINGTAP_PROMETHEUS"])
def test_a_bad_variable_is_logged_and_does_not_stop_the_server(name, monkeypatch, caplog):
    monkeypatch.setenv(name, "yes please")
    assert start() is None
    assert "vLLM runs unwatched" in caplog.text and name in caplog.text


def test_one_of_several_api_servers_may_be_killed_and_the_next_recovers_it(script):
    script(
        """
        import multiprocessing, os, signal
        from types import SimpleNamespace as Object
        from ringtap._vllm import start_watching

        def serve(is_killed):
            watch = start_watching(Object(model_config=Object(served_model_name="small")), [0], True)
            watch.record(None, Object(finished_requests=[Object(finish_reason="stop")]), 0)
            if is_killed:
                os.kill(os.getpid(), signal.SIGKILL)

        if __name__ == "__main__":
            for is_killed in (True, False):
                server = multiprocessing.get_context("spawn").Process(target=serve, args=[is_killed])
                server.start()
                server.join()
        """,
        RINGTAP_DIR="run",
    )
    report = ringtap.analyze("run")
    assert (sum(summary.requests for summary in report.inference), report.anomalies) == (2, [])


def test_with_no_engine_to_follow_finished_requests_reach_the_programs_monitor(monitor, seen):
    figures = {"e2e_latency": 2.0, "decode_time": 1.5, "queued_time": 0.25, "num_generation_tokens": 4}
    start().record(None, iteration(request_id="a", num_prompt_tokens=9, **figures), 0)
    (started,), (stop,) = fields(seen(), "inference.start"), fields(seen(), "inference.stop")
    assert ringtap.Monitor.current() is monitor
    assert (started["request_id"], started["span"]) == ("a", stop["span"])
    expected = {"duration": 2, "time_to_first_token": 0.5, "queue_time": 0.25, "tokens": 4, "input_tokens": 9}
    assert {key: stop[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("finished", "counts"),
    [
        ({"finish_reason": "abort", "queued_time": -5000.0}, (0, 1)),
        ({"finish_reason": "error"}, (1, 0)),
        ({"is_corrupted": True}, (1, 0)),
        ({"finish_reason": "one of a later version"}, (0, 0)),
    ],
)
def test_a_request_with_few_fields_still_counts(finished, counts, monitor, caplog):
    start().record(load(0), iteration(**finished), 0)
    monitor.flush()
    (summary,) = monitor.snapshot().inference
    assert (summary.requests, summary.failures, summary.cancellations) == (1, *counts)
    assert "could not be read" not in caplog.text


def test_statistics_that_cannot_be_read_are_told_once_and_hide_no_others(seen, caplog):
    watch = start()
    for _ in range(3):
        watch.record(object(), iteration(), 0)
    watch.record(load(1), object(), 0)
    assert caplog.text.count("could not be read") == 2
    assert (len(fields(seen(), "inference.stop")), len(fields(seen(), "vllm.engine"))) == (3, 1)


def test_the_load_is_sampled_and_ends_idle_while_each_preemption_counts(monitor, seen, monkeypatch):
    monkeypatch.setattr("ringtap._vllm._load.SAMPLE_SECONDS", 1e6)
    watch = start()
    watch.record(load(3, num_preempted_reqs=1), None, 0)
    watch.record(load(2), Object(finished_requests=[], num_preempted_reqs=2), 0)  # as older versions do
    watch.record(load(0), None, 0)
    watch.record(load(0), None, 0)
    assert [sample["running"] for sample in fields(seen(), "vllm.engine")] == [3, 0]
    assert sum(count["count"] for count in fields(seen(), "user.count")) == 3


class VLLMValidationError(Exception):
    pass


@pytest.mark.parametrize(("error", "failures"), [(RuntimeError("paused"), 1), (VLLMValidationError(), 0)])
def test_a_refused_request_ends_and_fails_unless_it_was_a_bad_one(error, failures, followed, monitor):
    processor, watch = followed
    processor.add_request(Object(request_id="a-1", external_req_id="a", queue=Object(output=error)))
    watch.record(None, None, 0)
    del processor.request_states["a-1"]
    watch.record(None, None, 0)
    monitor.flush()
    (summary,) = monitor.snapshot().inference
    assert (summary.requests, summary.failures, summary.in_flight) == (1, failures, 0)


def test_requests_that_cannot_be_followed_leave_none_open_and_vllm_unharmed(followed, monitor, caplog):
    processor, watch = followed
    processor.add_request(Object(request_id="a-1", external_req_id="a"))
    processor.add_request(Object(request_id="b-1", external_req_id="b", stats=None))
    assert processor.abort_requests(["b-1"]) == ["b-1"]
    processor.add_request(Object(request_id="c-1", external_req_id="c"))
    monitor.flush()
    assert "the open requests could not be read" in caplog.text
    assert monitor.snapshot().inference[0].in_flight == 0
