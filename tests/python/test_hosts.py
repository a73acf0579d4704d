"""What programs do around a Monitor: servers with workers, gevent, daemons, signals, pickling and failing."""

import contextlib
import copy
import http.client
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ringtap

APP = """
import os, time, ringtap
monitor = ringtap.Monitor()

def answer():
    with ringtap.inference.span(model="small"):
        time.sleep(0.005)
    ringtap.value("loss", float("nan"))
    monitor.flush()
    return str(os.getpid()).encode()

def wsgi(environ, start_response):
    start_response("200 OK", [])
    return [answer()]

async def asgi(scope, receive, send):
    body = answer()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
"""


def get(port, path="/"):
    with (
        contextlib.suppress(OSError),
        contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link,
    ):
        link.request("GET", path)
        return link.getresponse().read().decode()


def until(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.parametrize(
    ("server", "workers"),
    [
        ("gunicorn app:wsgi --bind 127.0.0.1:", 1),
        ("gunicorn app:wsgi --worker-class gevent --bind 127.0.0.1:", 2),
        ("gunicorn app:wsgi --preload --bind 127.0.0.1:", 2),
        ("uvicorn app:asgi --lifespan off --port ", 2),
    ],
)
def test_one_scrape_counts_all_workers_also_after_each_was_killed(server, workers):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        web, metrics = one.getsockname()[1], other.getsockname()[1]
    Path("app.py").write_text(APP)
    command = [sys.executable, "-m", *f"{server}{web} --workers {workers}".split()]
    variables = {"RINGTAP_PROMETHEUS": str(metrics), "RINGTAP_LOG": "warning", "HOME": os.getcwd()}
    answers = []

    def have_answered(number):
        with ThreadPoolExecutor(4) as pool:
            answers.extend(filter(None, pool.map(get, [web] * 4)))
        return len(set(answers)) == number

    with open("log", "w") as log:
        process = subprocess.Popen(
            command, env=os.environ | variables, stdout=log, stderr=log, start_new_session=True
        )
    try:
        for generation in (1, 2):
            earlier = set(answers)
            until(lambda number=generation * workers: have_answered(number))
            page = until(lambda: get(metrics, "/metrics"))
            assert re.findall(r"^ringtap_inference_requests_total.* (\d+)$", page, re.M) == [
                str(len(answers))
            ]
            for pid in set(answers) - earlier:
                os.kill(int(pid), signal.SIGKILL)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert Path("log").read_text().count("loss is NaN") == 2 * workers


def test_under_gevent_greenlets_run_and_callbacks_come_also_while_none_yields(script):
    script("""
        from gevent import monkey
        monkey.patch_all()
        import gevent, ringtap
        heard = []
        with ringtap.Monitor() as monitor:
            monitor.on_anomaly(heard.append)
            gevent.spawn(ringtap.value, "loss", float("nan")).get()
            while not heard:
                pass
            gevent.spawn(ringtap.value, "other", float("nan")).get()
        assert len(heard) == 2
    """)


def test_a_daemon_keeps_its_sockets_and_is_still_served_and_called_back(script):
    script("""
        import os, select, socket, urllib.request, ringtap
        monitor = ringtap.Monitor(prometheus_port=0)
        monitor.on_anomaly((heard := []).append)
        os.closerange(3, 256)
        own = [end for _ in range(16) for end in socket.socketpair()]
        ringtap.value("loss", float("nan"))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"ringtap_loss NaN" in direct.open(f"http://127.0.0.1:{monitor.prometheus_port()}/metrics").read()
        assert (monitor.stop(), len(heard), select.select(own, [], [], 0)[0]) == ("ok", 1, [])
    """)


def test_a_signal_that_the_program_blocks_waits_for_it_and_a_callbacks_child_has_none_blocked(script):
    script("""
        import os, signal, ringtap
        masks = []
        with ringtap.Monitor() as monitor:
            monitor.on_anomaly(lambda _: masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, [])))
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            os.kill(os.getpid(), signal.SIGTERM)
            assert signal.sigwait([signal.SIGTERM]) == signal.SIGTERM
            ringtap.value("loss", float("nan"))
        assert masks == [set()]
    """)


def test_a_stop_that_times_out_leaves_nothing_to_wait_for():
    with ringtap.Monitor() as monitor:
        monitor.attach("*", lambda _: None)
        for _ in range(50_000):
            ringtap.value("depth", 1)
        monitor.stop(0)
    assert ringtap.Monitor.current() is None


def test_what_a_model_may_hold_can_be_pickled_and_copied(monitor):
    guard = ringtap.LossGuard()
    for step in range(100):
        guard.check(2 + step % 8 / 64)
    held = (monitor, guard, ringtap.scope("forward"), ringtap.experiment("trial"))
    held += (ringtap.Analyzer(limits=["depth>5"]), monitor.attach("*", lambda _: None, id="own"))
    saved = pickle.dumps(held)
    for own, copied, scope, experiment, analyzer, subscription in (pickle.loads(saved), copy.deepcopy(held)):
        subscription.detach()
        assert "own" in monitor.handlers() and analyzer.add({"depth": 6})[0].kind == "limit"
        with experiment, scope:
            assert own is monitor and copied.check(50).skip
    assert monitor.snapshot().find("forward.duration", experiment="trial").count == 2
    monitor.stop()
    with pickle.loads(saved)[0] as ended:
        assert ended.flush() == "ok"


@pytest.mark.parametrize(
    ("error", "status", "worst"),
    [
        (RuntimeError("CUDA out of memory"), "failed", "critical"),
        (SystemExit(3), "failed", "critical"),
        (SystemExit(0), "completed", None),
        (KeyboardInterrupt(), "interrupted", None),
    ],
)
def test_an_exception_that_ends_the_block_is_how_the_run_ended(error, status, worst):
    with pytest.raises(type(error)), ringtap.Monitor(directory="run"), ringtap.experiment("trial"):
        ringtap.training.step(step=1, loss=2)
        raise error
    report = ringtap.analyze("run")
    assert (report.training[0].status, report.worst) == (status, worst)
    assert worst is None or report.anomalies[0].message.endswith(str(error))


def test_so_is_one_that_ends_the_interpreter_or_a_worker(script):
    script(
        """
        import multiprocessing, ringtap

        def work():
            ringtap.training.step(step=1)
            raise KeyError("in the worker")

        ringtap.Monitor(directory="run")
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start(), worker.join()
        raise KeyError("in the parent")
        """,
        status=1,
    )
    assert [each.message[-8:-1] for each in ringtap.analyze("run").anomalies] == [" worker", " parent"]


def test_so_is_one_that_passes_a_stop_but_not_one_that_is_older_than_the_monitor():
    monitor = ringtap.Monitor(directory="failed")
    with pytest.raises(KeyError):
        try:
            raise KeyError("no such shard")
        finally:
            monitor.stop()
            ringtap.Monitor(directory="retried").stop()
    assert [each.message for each in ringtap.analyze("failed").anomalies] == [
        "the run failed: KeyError: 'no such shard'"
    ]
    assert ringtap.analyze("retried").anomalies == []


def test_a_spawned_worker_that_its_pool_ends_has_not_failed(script):
    script("""
        import multiprocessing, ringtap

        def work():
            ringtap.training.step(step=1)

        if __name__ == "__main__":
            with ringtap.Monitor(directory="run"), multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(work)
    """)
    report = ringtap.analyze("run")
    assert (report.training[0].steps, report.anomalies) == (1, [])


def test_a_file_that_has_taken_the_number_of_standard_error_gets_no_warning(script):
    script("""
        import os, ringtap
        monitor = ringtap.Monitor()
        os.close(2)
        data = open("data", "w")
        assert data.fileno() == 2
        ringtap.value("loss", float("nan"))
        monitor.stop()
    """)
    assert Path("data").read_text() == ""
