#!/usr/bin/env python3
"""examples/llm_server.py under Poisson traffic, and three faults in turn: what does ringtap tell, and when?

The server runs in a process of its own, with the faults put in from outside. After a healthy time come a
burst of failures, one slow tenant and long garbage collections, each followed by calm. Each fault should be
told once, with its cause, and nothing else should be. The exit status is 1 if that is not so.
"""

import argparse
import asyncio
import collections
import contextlib
import contextvars
import gc
import logging
import multiprocessing
import random
import socket
import sys
import time
import urllib.parse
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple

import ringtap

TENANTS = ("acme", "globex", "hooli", "initech", "umbrella")
SLOW_TENANT = "initech"
WORDS = "the a of to and model server request token quick slow city river night people found said".split()
FAILING_SHARE = 0.3
SLOW_TOKEN_SECONDS = 0.15  # more for each token; one takes about a fifth of that
HEAP_OBJECTS = 12_000_000  # about 1 GB, whose full collection takes half a second or more
COLLECTION_INTERVAL = 2  # seconds
GRACE = 30  # seconds after a fault's end in which an anomaly still belongs to it

# Each fault, with the kind of evidence that should come first, and words of that.
FAULTS = {
    "failures": ("reason", "out of memory"),
    "slow tenant": ("tag", SLOW_TENANT),
    "collections": ("scope", "gc.duration"),
}
STATES = ("healthy", *FAULTS)


class Phase(NamedTuple):
    name: str
    began: float  # Unix seconds
    ended: float


class Faults:
    """In the server's process. It wraps the example's application and its stream of tokens."""

    def __init__(self, example: Any, state: Any) -> None:
        self._app, self._stream, self._state = example.app, example.stream, state
        self._tenant = contextvars.ContextVar("tenant", default="")
        self._random = random.Random(1)
        self._collector: asyncio.Task[None] | None = None
        example.stream = self._faulty_stream

        # The heap is built before the server starts, and is kept from the collector until its turn.
        gc.disable()
        self._heap: list[list[None]] = [[] for _ in range(HEAP_OBJECTS)]
        gc.freeze()
        gc.enable()

    def release_heap(self) -> None:
        self._heap.clear()
        gc.unfreeze()

    def _is_on(self, fault: str) -> bool:
        return bool(STATES[self._state.value] == fault)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self._collector = self._collector or asyncio.create_task(self._collect())
        self._tenant.set(dict(scope.get("headers", ())).get(b"x-tenant", b"").decode())
        await self._app(scope, receive, send)

    async def _faulty_stream(self, *arguments: Any) -> AsyncIterator[str]:
        if self._is_on("failures") and self._random.random() < FAILING_SHARE:
            raise RuntimeError(f"out of memory: tried to allocate {self._random.randrange(64, 4096)} MiB")
        async for text in self._stream(*arguments):
            yield text
            if self._is_on("slow tenant") and self._tenant.get() == SLOW_TENANT:
                await asyncio.sleep(SLOW_TOKEN_SECONDS)

    async def _collect(self) -> None:
        while True:
            await asyncio.sleep(COLLECTION_INTERVAL)
            if self._is_on("collections"):
                gc.unfreeze()
                gc.collect()
                gc.freeze()


def serve(listener: socket.socket, directory: Path, state: Any, is_ready: Any, began: Any) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
    import llm_server
    import torch
    import uvicorn
    from transformers import DynamicCache

    torch.set_num_threads(1)  # the other core is for the event loop, ringtap and the clients
    llm_server.next_token([0], DynamicCache())  # the first call reads the weights from disk
    app = Faults(llm_server, state)

    def tell(what: str, anomaly: ringtap.Anomaly) -> None:
        lines = [f"{time.time() - began.value:6.0f} s  {what}: {anomaly}"]
        lines += [f"{'':12}{each.kind}: {each}" for each in anomaly.evidence if anomaly.ended is None]
        print("\n".join(lines), flush=True)

    logging.getLogger("uvicorn.error").disabled = True  # it would print each failure's traceback
    with ringtap.Monitor(directory=directory) as monitor, contextlib.suppress(KeyboardInterrupt):
        monitor.on_anomaly(lambda anomaly: tell(anomaly.severity, anomaly))
        monitor.on_recovery(lambda anomaly: tell("over", anomaly))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))

        async def run() -> None:
            serving = asyncio.create_task(server.serve([listener]))
            is_ready.set()
            while is_ready.is_set() and not serving.done():
                await asyncio.sleep(0.2)
            server.should_exit = True
            await serving

        asyncio.run(run())
    app.release_heap()


async def ask(port: int, draw: random.Random, outcomes: collections.Counter[str]) -> None:
    prompt = " ".join(draw.choices(WORDS, k=draw.randint(3, 12)))
    query = urllib.parse.urlencode({"prompt": prompt, "tokens": draw.randint(2, 6)})
    headers = f"X-Tenant: {draw.choice(TENANTS)}\r\nX-Request-Id: req-{draw.getrandbits(32):08x}"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        writer.write(f"GET /generate?{query} HTTP/1.1\r\nHost: localhost\r\n".encode())
        writer.write(f"{headers}\r\nConnection: close\r\n\r\n".encode())
        answer = await reader.read()
    is_whole = answer.startswith(b"HTTP/1.1 200") and answer.endswith(b"\r\n0\r\n\r\n")
    outcomes["answered" if is_whole else "failed"] += 1


async def drive(port: int, arguments: argparse.Namespace, state: Any, began: float) -> list[Phase]:
    draw = random.Random(arguments.seed)
    outcomes: collections.Counter[str] = collections.Counter()
    requests: set[asyncio.Task[None]] = set()
    plan = [("healthy", arguments.healthy)]
    for fault in FAULTS:
        plan += [(fault, arguments.fault), ("healthy", arguments.calm)]
    phases = []
    for name, seconds in plan:
        state.value, start = STATES.index(name), time.time()
        print(f"{start - began:6.0f} s  --- {name} ---", flush=True)
        while time.time() < start + seconds:
            requests.add(request := asyncio.create_task(ask(port, draw, outcomes)))
            request.add_done_callback(requests.discard)
            await asyncio.sleep(draw.expovariate(arguments.rate))
        phases.append(Phase(name, start, time.time()))
    await asyncio.gather(*requests)
    print(f"\nThe clients had {outcomes['answered']} answers and {outcomes['failed']} failures.")
    return phases


def judge(directory: Path, phases: list[Phase]) -> bool:
    """By the recording."""
    unexplained, is_good = ringtap.analyze(directory).anomalies, True
    for name, began, ended in (phase for phase in phases if phase.name in FAULTS):
        own = [each for each in unexplained if began <= (each.time or 0) <= ended + GRACE]
        unexplained = [each for each in unexplained if each not in own]
        if not own:
            print(f"{name}: not told")
        else:
            kind, words = FAULTS[name]
            has_cause = any(each.kind == kind and words in each.text for each in own[0].evidence[:1])
            delay, cause = (own[0].time or 0) - began, "with" if has_cause else "WITHOUT"
            print(f"{name}: told {len(own)} time(s), first after {delay:.0f} s, {cause} its cause")
        is_good &= len(own) == 1 and has_cause
    print(f"Other anomalies: {len(unexplained)}. To see the run again: ringtap analyze {directory}")
    return is_good and not unexplained


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__.partition("\n")[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("directory", type=Path, help="a new one, for the recording")
    parser.add_argument("--healthy", type=float, default=600, help="seconds before the first fault")
    parser.add_argument("--fault", type=float, default=90, help="seconds that each fault lasts")
    parser.add_argument("--calm", type=float, default=150, help="seconds after each fault")
    parser.add_argument("--rate", type=float, default=2, help="requests for each second")
    parser.add_argument("--seed", type=int, default=1, help="of the traffic")
    arguments = parser.parse_args()
    if arguments.directory.exists():
        parser.error(f"{arguments.directory} exists already")

    spawn = multiprocessing.get_context("spawn")
    state, began, is_ready = spawn.Value("i", 0), spawn.Value("d", 0), spawn.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = spawn.Process(target=serve, args=(listener, arguments.directory, state, is_ready, began))
        server.start()
        port = listener.getsockname()[1]
    try:
        while not is_ready.wait(0.5):
            if not server.is_alive():
                sys.exit("the server has not started")
        began.value = time.time()
        phases = asyncio.run(drive(port, arguments, state, began.value))
    finally:
        is_ready.clear()
        server.join(30)
        server.kill()
    return judge(arguments.directory, phases)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
