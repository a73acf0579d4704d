"""Workers, Ctrl-C and the interpreter's exit."""

import collections
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ringtap

LOADER = """
    import sys, torch, ringtap

    class Numbers(torch.utils.data.Dataset):
        def __len__(self):
            return 200

        def __getitem__(self, index):
            ringtap.value("index", index)
            return index

    if __name__ == "__main__":
        loader = torch.utils.data.DataLoader(
            Numbers(), 10, num_workers=2,
            multiprocessing_context=sys.argv[1], persistent_workers=sys.argv[2] == "kept",
        )
        with ringtap.Monitor(directory="run", prometheus_port=0):
            for epoch in range(2):
                for batch in loader:
                    ringtap.value("sum", batch.sum())
"""


def assert_whole(events):
    report = ringtap.analyze("run")
    assert (report.events.delivered, report.events.dropped, report.notes) == (events, 0, [])
    assert list(Path("shm").iterdir()) == []


@pytest.mark.parametrize(("method", "workers"), [("fork", "new"), ("fork", "kept"), ("spawn", "kept")])
def test_all_events_of_a_data_loaders_workers_arrive(script, method, workers):
    assert "ringtap" not in script(LOADER, method, workers).stderr
    indices = collections.Counter(event.fields["value"] for event in ringtap.read("run", "index"))
    assert indices == dict.fromkeys(range(200), 2)
    assert_whole(440)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_follows_the_monitor_of_its_start_and_may_make_its_own(script, method):
    done = script(
        """
        import multiprocessing, sys, ringtap
        ringtap.value("at_import", 1)

        def work(own):
            ringtap.value("first", float("nan"))
            if own:
                with ringtap.Monitor(directory=own):
                    ringtap.value("second", 1)

        if __name__ == "__main__":
            for directory, own in (("run", None), ("later", "own"), (None, None)):
                with ringtap.Monitor(directory=directory) as monitor:
                    monitor.on_anomaly(print)
                    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=(own,))
                    worker.start()
                    worker.join()
                    assert worker.exitcode == 0
        """,
        method,
    )
    names = {run: [each.name for each in ringtap.analyze(run).series] for run in ("run", "later", "own")}
    assert names == {"run": ["first"], "later": ["first"], "own": ["second"]}
    assert (done.stdout, done.stderr.count("give the Monitor a directory")) == ("", 1)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("pass", 0), ("raise SystemExit(3)", 3), ("signal.raise_signal(signal.SIGINT)", -signal.SIGINT)],
)
def test_exit_with_a_live_monitor_loses_no_event_and_no_callback(script, ending, status):
    done = script(
        f"""
        import signal, ringtap
        ringtap.Monitor(directory="run").on_anomaly(print)
        for step in range(1000):
            ringtap.training.step(step=step, loss=1.0 if step < 999 else float("nan"))
        {ending}
        """,
        status=status,
    )
    assert "step 999" in done.stdout
    assert_whole(1001 if status < 0 else 1000)
    assert ringtap.analyze("run").training[0].status == ("interrupted" if status < 0 else "completed")


def test_what_the_workers_of_a_pool_leave_when_it_kills_them_is_recovered(script):
    script("""
        import multiprocessing, ringtap

        def work(series):
            series.record(1)

        if __name__ == "__main__":
            with ringtap.Monitor(directory="run"), multiprocessing.get_context("spawn").Pool(2) as pool:
                pool.map(work, [ringtap.Series("depth", {"gpu": "0"})] * 1000)
    """)
    assert_whole(1000)


def test_ctrl_c_ends_an_emit_that_waits_for_room(script):
    done = script("""
        import os, signal, threading, ringtap
        monitor = ringtap.Monitor(overflow="block")
        ringtap.value("loss", never_read := ringtap._native.Promise())
        for _ in range(65_535):
            ringtap.value("depth", 1)
        try:
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()  # it needs the GIL
            ringtap.value("depth", 1)
        except KeyboardInterrupt:
            ringtap._native.abandon_held()
        monitor.stop()
        print(monitor.counts()[:3])
    """)
    assert done.stdout == "(65537, 65535, 2)\n"


@pytest.mark.parametrize(
    "call",
    [
        "ringtap.analyze('endless.csv')",
        "ringtap.read('endless.csv').to_numpy()",
        "list(ringtap.read('endless.csv', 'no_such_series'))",
    ],
)
def test_ctrl_c_ends_the_reading_of_a_file_that_never_ends(script, call):
    """The file's writer is a thread, which needs the GIL."""
    done = script(f"""
        import contextlib, itertools, os, signal, threading, ringtap

        def write():
            with contextlib.suppress(BrokenPipeError), open("endless.csv", "w") as file:
                file.write("value\\n")
                for block in itertools.count():
                    file.write("1.5\\n" * 100_000)
                    if block == 10:
                        os.kill(os.getpid(), signal.SIGINT)

        os.mkfifo("endless.csv")
        threading.Thread(target=write, daemon=True).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert done.stdout == "interrupted\n"


def test_a_handled_signal_does_not_end_the_reading_of_a_pipe(script):
    script("""
        import os, signal, threading, time, ringtap

        def write():
            for piece in range(6):
                for _ in range(10):  # while the reader waits for the pipe to open, and then for each piece
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
                    time.sleep(0.005)
                file = open("pipe.csv", "w") if piece == 0 else file
                print("value" if piece == 0 else piece, file=file, flush=True)
            file.close()

        signal.signal(signal.SIGUSR1, lambda *_: None)
        os.mkfifo("pipe.csv")
        threading.Thread(target=write, daemon=True).start()
        assert ringtap.analyze("pipe.csv").find("value").count == 5
    """)


def test_no_call_starts_a_process(script):
    """Any child, however it was started, would add its page faults to those of the children."""
    script("""
        import multiprocessing.popen_fork, os, resource, numpy, ringtap
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with ringtap.Monitor(directory="run"):  # whose end recovers workers, after that import
            ringtap.op.invoke(op="mm", dtype="float32", shapes="8x8;8x8", duration=1e-5)
        assert ringtap.analyze("run").operators and ringtap.analyze([1, 2, 3]).series
        assert len(list(ringtap.read("run"))) == len(ringtap.read("run").to_numpy()["op"]) == 1
        ringtap.profile("run", "table.csv")
        assert ringtap.predict("run", table="table.csv", device="a100").total_us == 10
        assert resource.getrusage(resource.RUSAGE_CHILDREN) == before
        os.system("true")
        assert resource.getrusage(resource.RUSAGE_CHILDREN) != before
    """)


def test_ringtap_run_records_a_program_that_gives_options():
    program = "import ringtap; ringtap.Monitor(name='baseline'); ringtap.training.step(step=1, loss=2)"
    command = [ringtap.prefix / "bin/ringtap", "run", "-q", "-o", "run", "--", sys.executable, "-c", program]
    subprocess.run(command, check=True)
    assert [(event.name, event.experiment) for event in ringtap.read("run")] == [
        ("training.step", "baseline")
    ]


def test_a_failure_in_a_forked_child_is_the_childs_alone(script):
    script("""
        import os, ringtap
        with ringtap.Monitor(directory="run") as monitor:
            monitor.attach("training", lambda event: 1 / 0, id="parent")
            if os.fork() == 0:
                monitor.attach("*", lambda event: 1 / 0, id="child")
                ringtap.training.step(step=1)
                os._exit(monitor.stop() != "ok")
            assert os.wait()[1] == 0
    """)
    assert [event.fields["handler"] for event in ringtap.read("run", "ringtap.handler_failure")] == ["child"]


def test_daemon_threads_that_are_inside_ringtap_do_not_crash_the_exit(script):
    done = script("""
        import threading, time, ringtap
        monitor = ringtap.Monitor(overflow="block", ring_bytes=4096)

        def repeat(call):
            while True:
                call()

        class Slow:
            def __float__(self):
                time.sleep(0.0001)
                return 1.0

        emits = [lambda: ringtap.value("depth", 1), lambda: ringtap.Series("slow").record(Slow())]
        with open("long.csv", "w") as file:
            file.write("value\\n" + "1.5\\n" * 100_000)
        reads = [lambda: ringtap.analyze("long.csv"), lambda: list(ringtap.read("long.csv"))]
        for call in (*emits, *reads, monitor.flush, monitor.snapshot):
            threading.Thread(target=repeat, args=(call,), daemon=True).start()
        time.sleep(0.2)
    """)
    assert done.stderr == ""


def test_importing_it_imports_no_library_and_starts_no_thread(script):
    script("""
        import os, sys, ringtap
        assert not {"torch", "numpy", "pandas", "typing_extensions"} & set(sys.modules)
        assert len(os.listdir("/proc/self/task")) == 1
    """)
