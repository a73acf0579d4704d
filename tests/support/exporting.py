"""What the tests of the exporters share: a program to order about, and a server for it to post to."""

import http.server
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections import namedtuple
from pathlib import Path

from command import RINGTAP, CommandCase

EXPORT_HOST = RINGTAP.with_name("export_host")
IS_SANITIZED = RINGTAP.parents[1].name.endswith("san")
PATIENCE = 60  # seconds for what must happen
AWKWARD = b'a"b\\c\nd\x01\xff</script>{x=1}'
TRACE_ID, PARENT_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE_ID}-{PARENT_ID}-01"

for inherited in [name for name in os.environ if name.startswith("OTEL_") or name.lower().endswith("_proxy")]:
    del os.environ[inherited]


def wait_for(find):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)
    return found


class Host:
    def __init__(self, environment):
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [EXPORT_HOST],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            encoding="utf-8",
            env=os.environ | {name: str(value) for name, value in environment.items()},
        )

    def order(self, *words):
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        answer = ""
        while (line := self.process.stdout.readline()) not in ("done\n", ""):
            answer += line
        return answer

    def values(self, name, numbers, labels=None, order="values"):
        texts = [name, *(text for pair in (labels or {}).items() for text in pair)]
        self.order(order, *(os.fsencode(text).hex() for text in texts), ":", *numbers)

    def counts(self, name, amounts, labels=None):
        self.values(name, amounts, labels, order="counts")

    def request(self, request_id, seconds=1, reason=None):
        """One that starts, and completes or fails."""
        self.order("begin", 1, os.fsencode(request_id).hex())
        if reason is None:
            self.order("finish", 1, seconds)
        else:
            self.order("fail", 1, os.fsencode(reason).hex())

    def alarm(self, name):
        """Raises one critical anomaly."""
        self.values(name, ["nan"])

    def flush(self, seconds=PATIENCE):
        return self.order("flush", seconds).strip()

    def stderr(self):
        return os.pread(self.errors.fileno(), 1 << 20, 0).decode()

    def end(self):
        self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.__exit__(None, None, None)
        self.errors.close()


Request = namedtuple("Request", "path headers body time")
Answer = namedtuple("Answer", "status headers body", defaults=({}, b""))
SILENCE = Answer(None)
HANG_UP = Answer(0)


class Receiver(http.server.ThreadingHTTPServer):
    """Gives its answers in turn, and the last one from then on."""

    def __init__(self, answers, context):
        super().__init__(("127.0.0.1", 0), Recipient)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.answers = list(answers) or [Answer(200)]
        self.requests = queue.Queue()
        self.closing = threading.Event()
        self.url = f"http{'s' if context else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def next(self):
        return self.requests.get(timeout=PATIENCE)

    def rest(self):
        return [self.next() for _ in range(self.requests.qsize())]

    def handle_error(self, *_):
        """The client may hang up."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Recipient(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        self.server.requests.put(Request(self.path, self.headers, body, time.monotonic()))
        if answer is SILENCE:
            self.server.closing.wait()
        elif answer is not HANG_UP:
            self.send_response(answer.status)
            for name, value in (answer.headers | {"Content-Length": len(answer.body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

    def log_message(self, *_):
        pass


class ExportCase(CommandCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        os.environ.update(RINGTAP_SHM_DIR=str(self.root), RINGTAP_OVERFLOW="block")

    def host(self, **environment):
        host = Host(environment)
        self.addCleanup(host.kill)
        return host

    def receiver(self, *answers, context=None):
        receiver = Receiver(answers, context)
        self.addCleanup(receiver.close)
        return receiver

    def record(self, name, *orders, **environment):
        """Returns the directory."""
        host = self.host(RINGTAP_DIR=self.root / name, **environment)
        for order in orders:
            order(host) if callable(order) else host.order(*order.split())
        self.assertEqual(host.end(), 0, host.stderr())
        return self.root / name

    def refusal(self, **environment):
        host = self.host(**environment)
        self.assertEqual(host.end(), 2)
        return host.stderr()

    def lost_by(self, host, backend):
        prefix = f'ringtap_backend_lost_total{{backend="{backend}"}} '
        (line,) = (line for line in host.order("text").split("\n") if line.startswith(prefix))
        return int(line.removeprefix(prefix))

    def assert_delays_nothing(self, host):
        """A backend of the host is stalled. Under `block` a producer would wait for a stalled consumer."""
        host.order("steps", 50_000)
        self.assertIn("training.step.loss spiked to 9 at step 700", host.order("snapshot"))
        self.assertEqual(host.flush(0.2), "timed_out")
        self.assertIn(host.order("stop", 0.5), ("timed_out\n", "write_failed\n"))
        self.assertEqual(host.end(), 0, host.stderr())
