"""From the results to tables, and those as Markdown."""

from ratios import ratios_of
from results import TAIL_SAMPLES, Results, Table
from subjects import MANY_SERIES

LOOPS = [f"{bound}, {step}" for bound in ("compute", "memory") for step in ("1 µs", "10 µs", "1 ms")]


def tables_of(results: Results, threads: int) -> list[Table]:
    column = results.column
    rates = {f"{int(each.split()[1]):,} series": column(each, "million_per_s") for each in MANY_SERIES}
    tables = [
        ratios_of(results),
        Table(
            "What each does for an event",
            "",
            [{"subject": each.name, "work": each.work} for each in results.subjects],
        ),
        results.table(
            "Bursts",
            "Nanoseconds an event, in bursts of 1,024 that take turns with bare clock reads. A warm burst "
            "follows another; that one comes after a pause of 3 ms.",
            {
                "p50": column("burst", "ns"),
                "p99": column("burst", "ns", 0.99),
                "times the clock": results.clock_ratio,
                "the same after a pause": results.paused_ratio,
                f"{threads} threads, p50": column("threads", "ns"),
                f"{threads} threads, times the clock": lambda subject: results.clock_ratio(
                    subject, "threads"
                ),
            },
        ),
        results.table(
            "One at a time",
            "Nanoseconds between two fences, less the fences' own. Cold is after writing 8 MiB. "
            f"Its p99.9 needs {TAIL_SAMPLES:,} samples. A thread's first event has no preparation.",
            {
                **{f"p{100 * share:g}": column("warm", "ns", share) for share in (0.5, 0.9, 0.99, 0.999)},
                **{f"cold p{100 * share:g}": column("cold", "ns", share) for share in (0.5, 0.99)},
                "cold p99.9": results.cold_tail,
                "first, µs": lambda subject: results.at(subject, "first", "ns") / 1000,
            },
        ),
        results.table(
            "Lossless throughput",
            "Millions of events a second from one thread, until the last is handled. Series take turns.",
            {**rates, "1 series, fastest round": column(MANY_SERIES[0], "million_per_s", 1)},
        ),
        results.table(
            "Slowdown of a loop",
            "Percent, with one event in each step: the median of shuffled pairs of 200 µs slices or steps.",
            {loop: column("loops", loop) for loop in LOOPS},
        ),
        results.table(
            "Reaction, idling and compiling",
            "From an emit to the consumer's callback, at about 100 events a second; an idle process "
            "after one event; a file with one call site; and the code and data of each further site.",
            {
                "reaction p50, µs": column("reaction", "us"),
                "p99, µs": column("reaction", "us", 0.99),
                "idle, % of a core": column("idle", "cpu_percent"),
                "resident, MiB": column("idle", "resident_mib"),
                "compiling, s": column("compile", "seconds"),
                "bytes a site": column("compile", "bytes"),
            },
        ),
    ]
    return [table for table in tables if table.rows]


def text_of(cell: str | float) -> str:
    if isinstance(cell, str):
        return cell
    return f"{cell:,.{0 if abs(cell) >= 100 else 1 if abs(cell) >= 10 else 2 if abs(cell) >= 0.2 else 3}f}"


def markdown_of(table: Table) -> str:
    columns = list(dict.fromkeys(key for row in sorted(table.rows, key=len, reverse=True) for key in row))
    lines = [["", *columns[1:]], ["---"] * len(columns)]
    lines += [[text_of(row.get(column, "")) for column in columns] for row in table.rows]
    rows = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return "\n\n".join(filter(None, [f"## {table.title}", table.method, rows]))
