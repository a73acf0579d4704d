"""Compares ringtap with its peers, in interleaved rounds, and writes the tables as Markdown and as JSON."""

import argparse
import dataclasses
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import call_sites
from results import Results, Rounds, Samples
from subjects import CLOCK, COLD_TAILS, SUBJECTS, Subject
from tables import markdown_of, tables_of
from versions import PEERS, version_of

THREADS = max(2, min(4, len(os.sched_getaffinity(0))))
KINDS = (*dict.fromkeys(each.split()[0] for subject in SUBJECTS for each in subject.measurements), "compile")
MOST_ROUNDS = {"idle": 1, "compile": 2, "threads": 2, "loops": 3}  # these take long, and are steady
COLD_TAIL_EFFORT = 40  # of all rounds together: at 300 samples each, enough for a p99.9
TIMEOUT_SECONDS = 60  # for an effort of 1 or less, which takes a few
# The user's own settings would record or export.
OWN_SETTINGS = ("RINGTAP_", "OTEL_", "TRACY_", "LTTNG_")
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith(OWN_SETTINGS)}


class ProgramError(Exception):
    pass


def output_of(command: list[str | Path], environment: dict[str, str], effort: float = 1) -> str:
    timeout = TIMEOUT_SECONDS * max(effort, 1)
    words = " ".join(Path(word).name for word in command)
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            env=ENVIRONMENT | environment,
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ProgramError(f"`{words}` did not end in {timeout:g} s") from None
    if done.returncode != 0:
        raise ProgramError(f"`{words}` failed with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def program_of(subject: Subject, build: Path) -> Path:
    return build / "bin" / f"compare_{subject.program}"


def measure(subject: Subject, measurement: str, build: Path, effort: float) -> Samples:
    what, _, number = (f"burst {THREADS}" if measurement == "threads" else measurement).partition(" ")
    launcher = [Path(__file__).resolve().with_name(subject.launcher)] if subject.launcher else []
    command: list[str | Path] = [
        *launcher,
        program_of(subject, build),
        what,
        number or "1",
        str(effort),
        subject.variant,
    ]
    samples: Samples = {}
    for line in output_of(command, subject.environment, effort).splitlines():
        for key, values in json.loads(line).items():
            samples.setdefault(key, []).extend(values)
    return samples


def absent_peers(subjects: list[Subject], build: Path) -> dict[str, str]:
    """Why each cannot take part, by program. Once a peer has started, any failure ends the run."""
    reasons = {}
    for program, subject in {each.program: each for each in subjects if each.is_peer}.items():
        if not call_sites.build_command(subject, build):
            reasons[program] = "not installed"
            continue
        try:
            measure(subject, "nothing", build, 0)
        except ProgramError as error:
            reasons[program] = " ".join(str(error).split())
    return reasons


def run_rounds(subjects: list[Subject], kinds: list[str], build: Path, count: int, effort: float) -> Rounds:
    """What is to be compared runs close together in time, in an order that changes."""
    rounds: Rounds = {}
    for number in range(count):
        print(f"round {number + 1} of {count}", file=sys.stderr)
        for kind in (each for each in KINDS if each in kinds and number < MOST_ROUNDS.get(each, count)):
            turns = [
                (subject, each)
                for subject in subjects
                for each in (*subject.measurements, "compile")
                if each.split()[0] == kind
            ]
            for subject, each in random.sample(turns, len(turns)):
                if kind != "compile":
                    scale = COLD_TAIL_EFFORT / count if kind == "cold" and subject in COLD_TAILS else 1
                    samples = measure(subject, each, build, effort * scale)
                elif subject.call_site:
                    samples = call_sites.measure(subject, subject.call_site, build, with_size=number == 0)
                else:
                    continue
                rounds.setdefault((subject.name, each), []).append(samples)
    return rounds


def machine_of(build: Path) -> dict[str, str | int]:
    own = json.loads(output_of([build / "bin" / "ringtap", "overhead", "--json"], {}))
    compiler = call_sites.command_for(CLOCK, build)[0]
    # A guest's CPU may be named only "AMD EPYC".
    model = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": own["cpu"] + (model.expand(r" (family \1, model \2)") if model else ""),
        "clock": own["clock"],
        "instruction_set": own["instruction_set"],
        "cpus": len(os.sched_getaffinity(0)),
        "compiler": output_of([compiler, "--version"], {}).splitlines()[0],
    }


def subjects_named(word: str) -> list[Subject]:
    """All of a program's, or the one of that name."""
    named = [each for each in SUBJECTS if word in (each.program, each.name)]
    if not named:
        words = dict.fromkeys([*(each.program for each in SUBJECTS), *(each.name for each in SUBJECTS)])
        raise argparse.ArgumentTypeError(f"{word!r} is none of {', '.join(map(repr, words))}")
    return named


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/dev bench",
        description=__doc__,
        epilog="--quill DIR builds with the Quill in DIR/include/quill, such as a clone of its repository.",
    )
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N", help="5")
    parser.add_argument("--effort", type=float, default=1, help="scales each measurement's length: 1")
    parser.add_argument(
        "--measurements", nargs="+", choices=KINDS, default=KINDS, metavar="KIND", help=", ".join(KINDS)
    )
    parser.add_argument(
        "--subjects",
        nargs="+",
        type=subjects_named,
        default=[SUBJECTS],
        metavar="NAME",
        help=f"names from the tables, or all of a program's: clock, ringtap, {', '.join(PEERS)}",
    )
    parser.add_argument("--output", type=Path, default="build/bench", help="gets .md and .json: build/bench")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    build = arguments.build
    chosen = [subject for subject in SUBJECTS if any(subject in named for named in arguments.subjects)]
    absent = absent_peers(chosen, build)
    subjects = [subject for subject in chosen if subject.program not in absent]
    left_out = {PEERS[program].name: reason for program, reason in absent.items()}
    if skipped := os.environ.get("RINGTAP_SKIPPED"):  # .ci/run names them in its last line
        with open(skipped, "a", encoding="utf-8") as file:
            file.writelines(f"the peer {name}\n" for name in left_out)

    machine = machine_of(build)
    versions = {
        PEERS[program].name: version_of(PEERS[program], call_sites.command_for(subject, build))
        for program, subject in {each.program: each for each in subjects if each.is_peer}.items()
    }
    rounds = run_rounds(subjects, arguments.measurements, build, arguments.rounds, arguments.effort)
    tables = tables_of(Results(subjects, rounds), THREADS)

    paragraphs = [
        "# ringtap beside its peers",
        "{cpu}, {cpus} CPUs; the clock {clock}, and {instruction_set}; {compiler} at -O2; ".format(**machine)
        + f"rounds: {arguments.rounds}; effort: {arguments.effort:g}.",
        f"Peers: {', '.join(f'{name} {version}' for name, version in versions.items()) or 'none'}.",
        *(f"{name} is left out: {reason}" for name, reason in left_out.items()),
    ]
    markdown = "\n".join(["\n\n".join(paragraphs) + "\n", *map(markdown_of, tables)])
    report = {
        "machine": machine,
        "rounds": arguments.rounds,
        "effort": arguments.effort,
        "versions": versions,
        "left_out": left_out,
        "tables": [dataclasses.asdict(table) for table in tables],
    }
    arguments.output.with_suffix(".md").write_text(markdown, encoding="utf-8")
    arguments.output.with_suffix(".json").write_text(json.dumps(report, indent=1) + "\n")
    print(markdown)
    print(f"This is also in {arguments.output}.md and .json", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except ProgramError as error:
        sys.exit(str(error))
