#!/usr/bin/env python3
"""Score `ringtap analyze`, with its shipped defaults, on incidents in a simulated LLM server.

    RINGTAP_TEST_DATA=FOLDER perf/score_serving.py RINGTAP [SEEDS]    a line a scenario, then the totals
    RINGTAP_TEST_DATA=FOLDER perf/score_serving.py --print SCENARIO   one run's events, as JSON Lines

The server batches continuously, and its requests have the sizes of a real trace. It runs in simulated
time, and its events have the form of `ringtap export --to jsonl`. Only medium and worse anomalies count.

* An incident is `found` by an anomaly within its deadline, and `explained` if such a one names the
  cause in its message or in its first three pieces of evidence.
* It is `misblamed` if a message names an innocent tenant or worker.
* `false` anomalies come before any incident, and `pages` after it began.
"""

import argparse
import csv
import functools
import json
import math
import os
import random
import re
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

TRACES = Path(os.environ.get("RINGTAP_TEST_DATA", "")) / "inference"
EPOCH = 1_772_442_000  # the run's start, in Unix seconds

# Each has its deadline in seconds, and what names its cause.
INCIDENTS = {
    "errors": (30, r"CUDA out of memory"),
    "overload": (60, r"arriv"),
    "first_token": (60, r"time_to_first_token"),
    "decode": (30, r"decode_step"),
    "pauses": (90, r"\bgc\b"),
    "tenant": (180, r"\btenant-3\b"),
    "worker": (180, r"\bworker-5\b"),
    "one_hangs": (180, r"\breq-hung\b"),
    "frozen": (60, r"cancel|stall"),
}
HEALTHY = ("steady", "real_arrivals", "daily")
SCENARIOS = (*INCIDENTS, *HEALTHY)

Arrival = tuple[float, int, int]  # time, prompt tokens, output tokens
Event = tuple[float, str, dict[str, Any]]  # time, name, fields


@dataclass(frozen=True)
class Server:
    trace: str = "azure_2023_conv.csv"
    rate: float = 5.0
    onset: float = 1200.0
    strength: float = 1.0
    speed: float = 1.0


@dataclass
class Request:
    span: int
    name: str
    arrived: float
    prompt: int
    length: int
    tags: dict[str, str]
    admitted: float = 0.0
    ready: float = 0.0
    first_token: float = 0.0
    done: float = 0.0

    def event(self, time: float, name: str, **fields: Any) -> Event:
        return time, f"inference.{name}", {"model": "llm", "span": self.span, **fields}


@functools.cache
def read_trace(name: str) -> list[Arrival]:
    def seconds(stamp: str) -> float:
        return float(stamp) / 1000 if stamp.isdigit() else datetime.fromisoformat(stamp[:26]).timestamp()

    with open(TRACES / name, newline="") as file:
        rows = list(csv.reader(file))[1:]
    start = seconds(rows[0][0])
    return [(seconds(stamp) - start, int(prompt), max(1, int(length))) for stamp, prompt, length in rows]


def arrivals(scenario: str, server: Server, source: random.Random) -> Iterator[Arrival]:
    trace, now = read_trace(server.trace), 0.0
    if scenario == "real_arrivals":
        yield from trace
        return
    end = {"steady": 3600, "daily": 86_400}.get(scenario, server.onset + 300)
    while now < end:
        rate = server.rate
        if scenario == "daily":
            angle = math.pi * now / 86_400
            rate *= 0.3 - 0.2 * math.cos(2 * angle) + 0.7 * math.sin(angle) ** 8
        if scenario == "overload" and now >= server.onset:
            rate *= 1 + 2 * server.strength
        now += source.expovariate(rate)
        _, prompt, length = source.choice(trace)
        yield now, prompt, length


def decode(batch: list[Request], now: float, incident: str | None, strength: float) -> Iterator[Event]:
    """Gives each request that is ready its next token, or a part of one if the incident slows it."""
    slow_tag = {"tenant": "tenant-3", "worker": "worker-5"}.get(incident or "")
    slowdown = 1 + (2 if incident == "tenant" else 0.5) * strength
    for request in batch:
        if not request.first_token and request.ready <= now:
            request.first_token = now - request.arrived
            yield request.event(now, "first_token", elapsed=request.first_token)
        if request.first_token:
            request.done += 1 / slowdown if slow_tag in request.tags.values() else 1
        if request.done >= request.length:
            yield request.event(
                now,
                "stop",
                duration=now - request.arrived,
                tokens=request.length,
                input_tokens=request.prompt,
                time_to_first_token=request.first_token,
                queue_time=request.admitted - request.arrived,
            )


def simulate(scenario: str, seed: int, server: Server) -> Iterator[Event]:
    """In nearly the order of time. The scores depend on the order of the random draws."""
    source = random.Random(f"{scenario} {seed}")
    coming = arrivals(scenario, server, source)
    due = next(coming, None)
    queue: deque[Request] = deque()
    batch: list[Request] = []
    now = next_pause = next_gauge = 0.0
    spans, has_hung = 0, False

    def work(seconds: float) -> float:
        return seconds * server.speed * source.lognormvariate(0, 0.05)

    while due is not None:
        incident = scenario if now >= server.onset else None
        while due is not None and due[0] <= now:
            spans += 1
            hangs = incident == "one_hangs" and not has_hung
            tags = {"tenant": f"tenant-{source.randrange(20)}", "worker": f"worker-{source.randrange(8)}"}
            request = Request(spans, "req-hung" if hangs else f"req-{spans}", *due, tags)
            yield request.event(request.arrived, "start", request_id=request.name, tags=tags)
            has_hung |= hangs
            if not hangs:
                queue.append(request)
            due = next(coming, None)
        if now >= next_gauge:
            next_gauge = now + 1
            yield now, "user.value", {"series": "queue_depth", "value": len(queue)}

        if incident == "frozen":  # and clients give up after 20 s
            now += 0.1
            for request in [each for each in (*batch, *queue) if now - each.arrived > 20]:
                (batch if request in batch else queue).remove(request)
                yield request.event(now, "stop", duration=now - request.arrived, cancelled=True)
            continue

        began = now
        while queue and len(batch) < 96 and now - began < 0.03 * server.speed:
            request = queue.popleft()
            request.admitted = now
            now += work(0.004 + 3e-5 * request.prompt)
            elapsed = now - request.arrived
            if source.random() < (0.2 * server.strength if incident == "errors" else 0.001):
                reason = "CUDA out of memory" if incident == "errors" else "invalid grammar"
                yield request.event(now, "exception", reason=reason, duration=elapsed)
                continue
            request.ready = now + (2 * server.strength * elapsed if incident == "first_token" else 0)
            batch.append(request)
        if not batch:
            now = max(now, min(due[0], next_gauge)) if due and not queue else now
            continue

        step = work(0.012 + 0.00025 * len(batch)) * (1 + server.strength if incident == "decode" else 1)
        pause = 0.0
        if now >= next_pause:
            next_pause = now + 10
            pause = 0.3 * server.strength if incident == "pauses" else work(0.002)
            yield now + pause, "user.scope", {"series": "gc", "duration": pause}
        now += step + pause
        if scenario != "daily":
            yield now, "user.scope", {"series": "decode_step", "duration": step + pause}
        yield from decode(batch, now, incident, server.strength)
        batch = [each for each in batch if each.done < each.length]


def as_lines(events: Iterable[Event]) -> Iterator[str]:
    for time, event, fields in sorted(events, key=lambda each: each[0]):
        stamp = datetime.fromtimestamp(EPOCH + time, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        yield json.dumps({"time": stamp, "thread": "scheduler", "event": event, "fields": fields}) + "\n"


def judge(ringtap: str, scenario: str, seed: int, server: Server) -> dict[str, int]:
    done = subprocess.run(
        [ringtap, "analyze", "-", "--json"],
        input="".join(as_lines(simulate(scenario, seed, server))),
        capture_output=True,
        text=True,
        env={name: value for name, value in os.environ.items() if not name.startswith("RINGTAP_")},
    )
    if done.returncode != 0:
        sys.exit(f"{scenario}: exit {done.returncode}: {done.stderr.strip()}")
    report = json.loads(done.stdout)
    if not any(series["name"] == "inference.stop.duration" for series in report["series"]):
        sys.exit("ringtap analyze did not read the events as events")
    alarms = [a for a in report["anomalies"] if a["severity"] != "low"]
    if scenario in HEALTHY:
        return {"false": len(alarms)}
    deadline, cause = INCIDENTS[scenario]
    after = [a for a in alarms if a["time"] - EPOCH >= server.onset]
    timely = [a for a in after if a["time"] - EPOCH <= server.onset + deadline]
    explained = any(re.search(cause, json.dumps([a["message"], a.get("evidence", [])[:3]])) for a in timely)
    blamed = {name for a in after for name in re.findall(r"\b(?:tenant|worker)-\d+", a["message"])}
    return {
        "incidents": 1,
        "found": int(bool(timely)),
        "explained": int(explained),
        "misblamed": int(any(not re.search(cause, name) for name in blamed)),
        "pages": len(after),
        "false": len(alarms) - len(after),
    }


def score(
    ringtap: str, seeds: Sequence[int], server: Server, scenarios: Iterable[str] = SCENARIOS
) -> dict[str, int]:
    totals = dict.fromkeys(("incidents", "found", "explained", "misblamed", "pages", "false"), 0)
    for scenario in scenarios:
        own_seeds = seeds[:1] if scenario in HEALTHY else seeds
        runs = [judge(ringtap, scenario, seed, server) for seed in own_seeds]
        sums = {key: sum(run[key] for run in runs) for key in runs[0]}
        print(f"{scenario:14}", sums, flush=True)
        totals = {key: value + sums.get(key, 0) for key, value in totals.items()}
    return totals


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="The scenarios are " + ", ".join(SCENARIOS) + ".",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("ringtap", nargs="?", help="the command to score")
    add("seeds", nargs="?", type=int, default=3, help="runs of each incident (%(default)s)")
    add("--print", choices=SCENARIOS, metavar="SCENARIO", help="print its events, and score nothing")
    add("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS, metavar="SCENARIO", help="only these")
    add("--trace", default=Server.trace, help="a CSV in the data's inference/, or a full path (%(default)s)")
    for name, meaning in {
        "rate": "requests a second",
        "onset": "seconds until the incident",
        "strength": "scales each incident's size",
        "speed": "scales the time of all work, so 2 is half as fast",
    }.items():
        add(f"--{name}", type=positive, default=getattr(Server, name), help=meaning + " (%(default)s)")
    args = parser.parse_args()
    if (args.ringtap is None) == (args.print is None):
        parser.error("give either RINGTAP or --print")
    if args.seeds < 1:
        parser.error("SEEDS must be at least 1")
    if not (TRACES / args.trace).is_file():
        parser.error(f"there is no trace {TRACES / args.trace}; check RINGTAP_TEST_DATA and --trace")

    server = Server(args.trace, args.rate, args.onset, args.strength, args.speed)
    if args.print:
        sys.stdout.writelines(as_lines(simulate(args.print, 0, server)))
    else:
        print(json.dumps(score(args.ringtap, range(args.seeds), server, args.scenarios)))


if __name__ == "__main__":
    main()
