"""Serves a simulated language model, whose decoding becomes five times slower after 150 requests."""

import contextlib
import itertools
import sys
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import ringtap

requests = itertools.count()


def generate() -> Iterator[str]:
    seconds_per_token = 0.002 if next(requests) < 150 else 0.010
    time.sleep(0.002)
    yield "Hello"
    for token in (",", " world"):
        time.sleep(seconds_per_token)
        yield token


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/metrics":
            return self.answer(monitor.prometheus_text())
        with ringtap.inference.span(model="tiny") as request:
            tokens = []
            for token in generate():
                request.add_tokens(1)  # the first call also gives the time to the first token
                tokens.append(token)
        self.answer("".join(tokens) + "\n")

    def answer(self, text: str) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
with ringtap.Monitor() as monitor, contextlib.suppress(KeyboardInterrupt):
    monitor.on_anomaly(print)
    print(f"listening on 127.0.0.1:{server.server_port}")
    server.serve_forever()
