"""The C interface from outside: a C99 program, and Python's ctypes."""

import json
import os
import re
import sys
import tempfile
import unittest
from pathlib import Path

from command import RINGTAP, RecordingCase, execute

BUILD = Path(os.environ["RINGTAP_BUILD"])
INCLUDE = Path(os.environ["RINGTAP_SOURCE"]) / "backends" / "include"
HERE = Path(__file__).parent
LIBRARY = BUILD / "libringtap.so"
STRICT_C = [
    "cc",
    "-std=c99",
    "-pedantic",
    "-Wall",
    "-Wextra",
    "-Wstrict-prototypes",
    "-Werror",
    f"-I{INCLUDE}",
]
TIMED = {"duration", "elapsed", "time_to_first_token"}
needs_shared_library = unittest.skipUnless(LIBRARY.exists(), "the library is static")


def output_of(*command, **environment):
    done = execute(*command, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def link_flags():
    """What pkg-config gives, and for a static library the C++ runtime."""
    (line,) = re.findall(r"^Libs: (.*)", (BUILD / "ringtap.pc").read_text(), re.M)
    flags = line.replace("${libdir}", str(BUILD)).split()
    return flags + ([f"-Wl,-rpath,{BUILD}"] if LIBRARY.exists() else ["-lstdc++", "-lm"])


def declared_functions():
    return set(
        re.findall(r"^(?:int|const char\*) (\w+)\(", (INCLUDE / "ringtap/ringtap.h").read_text(), re.M)
    )


class Program(RecordingCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.program = Path(folder.name) / "program"
        output_of(*STRICT_C, HERE / "program.c", "-o", cls.program, *link_flags())

    def recorded(self):
        lines = output_of(RINGTAP, "export", self.directory, "--to", "jsonl").splitlines()
        return [json.loads(line) for line in lines]

    def recorded_values(self):
        values = [each["fields"] for each in self.recorded() if each["event"] == "user.value"]
        return [(each["series"], each["value"]) for each in values]

    def test_each_call_emits_its_event_and_only_while_a_monitor_runs(self):
        self.assertEqual(output_of(self.program, "events"), "14 emitted\n")
        events = [
            (each["event"], {key: ... if key in TIMED else value for key, value in each["fields"].items()})
            for each in self.recorded()
        ]
        first, second = ({"model": "llama", "span": span} for span in (1, 2))
        totals = {"tokens": 5, "input_tokens": 200, "queue_time": 0.25}
        expected = [
            ("training.step", {"step": 7, "loss": 2.5}),
            ("user.value", {"series": "depth", "value": 4}),
            ("user.count", {"series": "miss", "count": 3}),
            ("user.scope", {"series": "load", "duration": ...}),
            ("inference.start", first | {"request_id": "req-1", "tags": {"tenant": "acme", "worker": "3"}}),
            ("inference.first_token", first | {"elapsed": ...}),
            ("inference.tokens", first | {"count": 2}),
            ("inference.tokens", first | {"count": 3}),
            ("inference.stop", first | totals | {"duration": ..., "time_to_first_token": ...}),
            ("inference.start", second | {"request_id": "req-2"}),
            ("inference.first_token", second | {"elapsed": ...}),
            ("inference.exception", second | {"reason": "out of memory", "duration": ...}),
            ("inference.start", {"span": 3}),
            ("inference.stop", {"span": 3, "duration": ..., "cancelled": True}),
        ]
        self.assertEqual(events, expected)

    def test_calls_before_a_start_after_a_stop_and_twice_have_their_codes(self):
        output_of(self.program, "lifetime")

    def test_a_bad_argument_is_refused_with_its_reason_and_emits_nothing(self):
        output_of(self.program, "mistakes")
        self.assertEqual(self.recorded_values(), [("x" * 1024, 1)])

    def test_a_callback_can_emit_but_cannot_stop_the_monitor(self):
        output_of(self.program, "callback")
        self.assertEqual(self.recorded_values(), [("from_the_callback", 9)])

    def test_a_forked_child_records_on_its_own_with_or_without_a_start(self):
        output_of(self.program, "forks")
        self.assertEqual(self.recorded_values(), [("process", 0), ("process", 1), ("process", 2)])

    def test_an_exit_without_a_stop_loses_nothing(self):
        output_of(self.program, "no_stop")
        self.assertEqual(self.recorded_values(), [("in_main", 1), ("at_exit", 2)])
        self.assertEqual(list(self.shm.iterdir()), [])

    def test_trouble_around_the_program_has_its_code(self):
        output_of(self.program, "failing_disk", RINGTAP_DIR=str(self.program / "is no directory"))
        output_of(self.program, "failing_start", RINGTAP_OPERATOR_TABLE=str(self.root / "missing.csv"))


class Disabled(RecordingCase):
    def test_no_call_needs_the_library(self):
        source = (HERE / "program.c").read_text()
        self.assertEqual({name for name in declared_functions() if f"{name}(" not in source}, set())
        output_of(*STRICT_C, "-DRINGTAP_DISABLE", HERE / "program.c", "-o", self.root / "program")
        self.assertEqual(output_of(self.root / "program", "events"), "0 emitted\n")
        self.assertFalse(self.directory.exists())


@needs_shared_library
class Ffi(RecordingCase):
    def test_the_library_exports_just_what_the_header_declares(self):
        symbols = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY).split()
        self.assertEqual({name for name in symbols if not name.startswith("_Z")}, declared_functions())

    def test_the_callbacks_are_told_what_the_recording_has(self):
        settings = {
            "RINGTAP_LIMITS": "inference.stop.queue_time>1,burst:rate>0 over 1s",
            "RINGTAP_PRESETS": "*.duration=none",
        }
        printed = output_of(sys.executable, HERE / "ffi.py", LIBRARY, **settings)
        told = json.loads(printed, parse_constant=lambda _: None)  # as the report writes an infinity
        report = self.analyze()
        found = {each["series"]: each for each in report["anomalies"]}
        self.assertCountEqual(found, ["training.step.loss", "inference.stop.queue_time", "burst"])
        self.assertCountEqual([each["series"] for each in told["anomalies"]], found)
        for anomaly in told["anomalies"]:
            expected = found[anomaly["series"]]
            expected["evidence"] = [
                [each["kind"], each["text"], each["name"]] for each in expected["evidence"]
            ]
            self.assertAlmostEqual(anomaly.pop("time") / 1e9, expected["time"], places=5)
            self.assertEqual(anomaly, {key: expected[key] for key in anomaly})
        self.assertEqual(found["inference.stop.queue_time"]["evidence"][0][2], "req-400")
        self.assertEqual([each["series"] for each in told["recoveries"]], ["burst"])
        (workers,) = (each for each in report["series"] if each["name"] == "workers")
        self.assertEqual((workers["count"], workers["min"], workers["max"]), (600, 8, 8))


if __name__ == "__main__":
    unittest.main()
