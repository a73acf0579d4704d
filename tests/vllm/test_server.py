"""`vllm serve`, as a user starts it. vLLM finds the plug-in by its entry point."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ringtap


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()


def total(metrics, name):
    """Of all that Prometheus's text has under this name."""
    return sum(float(line.split()[-1]) for line in metrics.splitlines() if line.startswith(name + "{"))


class Server:
    def __init__(self, *arguments, **environment):
        self.port = free_port()
        command = [Path(sys.executable).with_name("vllm"), "serve", "distilbert/distilgpt2", *arguments]
        command += ["--served-model-name=small", "--enforce-eager", "--host=127.0.0.1", f"--port={self.port}"]
        with open("server.log", "w") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | environment, start_new_session=True
            )

    def log(self):
        return Path("server.log").read_text()

    def has_started(self, api_servers):
        assert self.process.poll() is None
        return self.log().count("Application startup complete") == api_servers

    def send(self, id="a", **body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        headers = {"Content-Type": "application/json", "X-Request-Id": id}
        text = json.dumps({"prompt": "Once upon a time", "max_tokens": 5} | body)
        connection.request("POST", "/v1/completions", text, headers)
        return connection

    def complete(self, id="a", **body):
        with contextlib.closing(self.send(id, **body)) as connection:
            return connection.getresponse().status

    def complete_many(self, count):
        with ThreadPoolExecutor(6) as clients:
            assert set(clients.map(self.complete, map(str, range(count)))) == {200}

    def stop(self):
        self.process.terminate()
        self.process.wait(600)


@pytest.fixture
def serve():
    servers = []

    def start(*arguments, api_servers=1, **environment):
        servers.append(server := Server(*arguments, f"--api-server-count={api_servers}", **environment))
        wait_until(lambda: server.has_started(api_servers))
        return server

    yield start
    for server in servers:
        print(server.log())
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()


def events(name):
    return [event for event in ringtap.read("run") if event.name == name]


def test_it_does_nothing_unasked(serve):
    server = serve()
    assert server.complete() == 200
    assert "ringtap -> ringtap.vllm:StatLogger" in server.log()
    threads = [path.read_text() for path in Path(f"/proc/{server.process.pid}/task").glob("*/comm")]
    assert not [name for name in threads if "ringtap" in name]
    assert "ringtap:" not in server.log()


def test_each_end_of_a_request_is_recorded_and_a_frozen_engine_is_told_live(serve, set_fault):
    port = free_port()
    server = serve(
        "--max-num-queued-reqs=10",
        RINGTAP_DIR="run",
        RINGTAP_PROMETHEUS=str(port),
        RINGTAP_STALL_SECONDS="40",
    )
    server.complete_many(60)
    assert server.complete("several", n=3) == 200
    assert server.complete("stopped", max_tokens=500, stop=" the the") == 200
    assert server.complete("bad", structured_outputs={"grammar": "root ::= nothing"}) == 400
    vllms = get(server.port, "/metrics")
    assert total(vllms, "vllm:request_success_total") == 64

    set_fault("frozen")
    waiting = [server.send(f"waiting-{number}") for number in range(10)]
    wait_until(lambda: total(get(port, "/metrics"), "ringtap_inference_in_flight") == 10)
    assert server.complete("one too many") == 503
    wait_until(lambda: "Severity: critical" in server.log())
    for connection in waiting:
        connection.close()
    wait_until(lambda: total(get(port, "/metrics"), "ringtap_inference_in_flight") == 0)
    set_fault("")
    server.stop()

    assert "could not be read" not in server.log()
    assert list(Path("shm").glob("ringtap-*")) == []  # a recording that was not closed leaves its spool
    report = ringtap.analyze("run")
    (summary,) = report.inference
    assert (summary.model, summary.failures, summary.cancellations, summary.in_flight) == ("small", 1, 10, 0)
    assert summary.tokens == total(vllms, "vllm:generation_tokens_total")
    assert summary.failure_reasons[0].reason == "rejected by the limit max_num_queued_reqs"
    assert summary.time_per_output_token.mean == pytest.approx(
        total(vllms, "vllm:request_time_per_output_token_seconds_sum") / 64, rel=1e-3
    )
    assert [start.fields.get("request_id") for start in events("inference.start")].count(
        "cmpl-several-0"
    ) == 3
    assert "failure" not in [anomaly.kind for anomaly in report.anomalies]


def test_an_engine_that_dies_is_the_runs_failure(serve, set_fault):
    server = serve("--disable-log-stats", RINGTAP_DIR="run")
    assert server.complete() == 200
    set_fault("out of memory")
    assert server.complete() == 500
    server.process.wait(600)

    report = ringtap.analyze("run")
    (anomaly,) = report.anomalies
    assert (anomaly.kind, anomaly.severity) == ("failure", "critical")
    assert "EngineDeadError" in anomaly.message and anomaly.message in server.log()
    assert (report.inference[0].requests, report.inference[0].failures) == (2, 1)


def test_several_engines_and_api_servers_add_up(serve):
    port = free_port()
    server = serve("--data-parallel-size=2", api_servers=2, RINGTAP_DIR="run", RINGTAP_PROMETHEUS=str(port))
    server.complete_many(100)
    wait_until(lambda: total(get(port, "/metrics"), "ringtap_inference_requests_total") == 100)
    vllms = get(server.port, "/metrics").splitlines()
    os.killpg(server.process.pid, signal.SIGINT)  # Ctrl-C
    server.process.wait(600)
    subprocess.run([sys.executable, "-m", "ringtap", "recover", "run"], check=True)  # vLLM has killed them

    engines = [start.tags["engine"] for start in events("inference.start")]
    for engine in "01":
        own = "\n".join(line for line in vllms if f'engine="{engine}"' in line)
        assert engines.count(engine) == total(own, "vllm:request_success_total") > 0
    assert {sample.fields["engine"] for sample in events("vllm.engine")} == {"0", "1"}
    assert len(events("inference.stop")) == 100
    assert "failure" not in [anomaly.kind for anomaly in ringtap.analyze("run").anomalies]
