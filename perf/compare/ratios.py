"""The first table: ringtap's figures, and its nearest peers', as ratios within one run."""

import math
from collections.abc import Callable, Iterator

import subjects as s
from results import Results, Row, Table
from versions import PEERS

METHOD = (
    "Nothing was lost, and ringtap's default detection was on. Warm bursts are over the bare clock reads "
    "next to them. Throughput is the median round, over the fastest round of the bare Boost queue."
)


def rows_of(results: Results) -> Iterator[Row]:
    def row(what: str, figure: Callable[[s.Subject], float], *subjects: s.Subject) -> Row:
        figures = {PEERS[each.program].name if each.is_peer else "ringtap": figure(each) for each in subjects}
        return {"what": what, **{name: value for name, value in figures.items() if not math.isnan(value)}}

    def over(base: s.Subject, figure: Callable[[s.Subject], float]) -> Callable[[s.Subject], float]:
        # The counter may move in steps that are longer than the base's event.
        return lambda subject: figure(subject) / figure(base) if figure(base) > 0 else math.nan

    def of_queue(measurement: str) -> Callable[[s.Subject], float]:
        return lambda subject: results.of_queue(subject, measurement)

    for what, subjects in {
        "Four numbers": (s.EMIT, s.QUILL, s.LTTNG, s.MOODYCAMEL),
        "One number": (s.VALUE, s.QUILL_VALUE, s.TRACY, s.PROMETHEUS),
        "A sample": (s.SAMPLE,),
        "A scope": (s.SCOPE, s.TRACY_ZONE),
        "51 bytes of text": (s.TEXT, s.QUILL_TEXT, s.TRACY_TEXT),
        "A request's span": (s.REQUEST,),
        "A request's span with an id and tags": (s.TAGGED,),
    }.items():
        yield row(f"{what}, times the clock", results.clock_ratio, *subjects)

    events = (s.EMIT, s.QUILL, s.TRACY, s.LTTNG, s.MOODYCAMEL, s.PROMETHEUS)
    cold, first = results.column("cold", "ns"), results.column("first", "ns")
    yield row("With cold caches, over the least ring's", over(s.LEAST_RING, cold), *events)
    yield row("Its p99.9, over the least ring's", over(s.LEAST_RING, results.cold_tail), *events)
    yield row("Its p99.9, over Quill's", over(s.QUILL, results.cold_tail), s.EMIT)
    yield row("A thread's first event, over moodycamel's", over(s.MOODYCAMEL, first), *events)

    for measurement in s.MANY_SERIES:
        what = f"Values of {int(measurement.split()[1]):,} series, over the bare queue"
        yield row(what, of_queue(measurement), s.VALUE, s.TRACY, s.PROMETHEUS)
    steps = (s.EMIT, s.QUILL, s.LTTNG, s.MOODYCAMEL)
    yield row("Training steps, over the bare queue", of_queue(s.ONE_SERIES[0]), *steps)


def ratios_of(results: Results) -> Table:
    return Table("Ratios", METHOD, [row for row in rows_of(results) if len(row) > 1])
