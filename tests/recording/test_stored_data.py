"""What format 1 stored opens for good. The files in format1/ are never to be made anew.

Three ranks of tests/tools/host.cpp made them, with rings of 64 records:

    rank 0   steps=800 types burst=100 flush detach name=größe
    rank 1   steps=10 flush steps=20 abort         and was recovered
    rank 2   steps=5 flush steps=90 types abort    and its spool is in format1/shm
"""

import gzip
import shutil
import unittest
from pathlib import Path

from command import RecordingCase, ringtap

FORMAT_1 = Path(__file__).parent / "format1"


def steps(*counts):
    losses = [(step, 9 if step == 700 else 2 + step % 8 / 64) for count in counts for step in range(count)]
    return [("", "training.step", {"step": step, "loss": loss}) for step, loss in losses]


TYPES = [
    (
        "trial",
        "shop.request",
        {"cached": True, "note": "n" * 100, "model": "small", "wait": 0.0015, "size": -7},
    ),
    ("trial", "shop.request", {"size": 0}),
    ("trial", "user.value", {"series": "depth", "value": 0.1, "step": 3}),
    ("trial", "user.value", {"series": "odd", "value": "nan"}),
    ("trial", "user.value", {"series": "odd", "value": "-inf"}),
]


class Format1(RecordingCase):
    def setUp(self):
        super().setUp()
        shutil.copytree(FORMAT_1 / "run", self.directory)

    def of_rank(self, rank):
        return [
            (event.get("experiment", ""), event["event"], event["fields"] | event.get("nonfinite", {}))
            for event in self.events()
            if event["rank"] == str(rank) and not event["event"].startswith("ringtap.")
        ]

    def test_every_event_is_as_it_was_emitted(self):
        burst = [("", "user.value", {"series": "burst", "value": value}) for value in range(64)]
        named = [
            ("größe", "user.value", {"series": "größe", "value": 1}),
            ("größe", "shop.request", {"note": "größe", "model": "größe", "size": 1}),
        ]
        self.assertEqual(self.of_rank(0), [*steps(800), *TYPES, ("", "training.start", {}), *burst, *named])
        self.assertEqual(self.of_rank(1), steps(10, 20))
        self.assertEqual(self.events("--name", "depth")[0]["labels"], {"queue": "a"})
        self.assertEqual(self.events()[0]["time"][:19], "2026-12-25T19:44:15")

    def test_what_ringtap_added_is_there_too(self):
        own = [event["fields"] for event in self.events("--name", "ringtap")]
        self.assertEqual([(a["kind"], a.get("step")) for a in own[:2]], [("spike", 700), ("nonfinite", None)])
        self.assertEqual(
            own[2:], [{"events": 36, "cause": "dropped"}, {"detached": "training", "disabled": ""}]
        )

    def test_it_is_analysed_with_its_own_options(self):
        report = self.analyze()
        self.assertEqual(report["events"], {"emitted": 943, "delivered": 907, "dropped": 36})
        self.assertEqual([p["ending"] for p in report["processes"]], ["closed", "recovered", "unknown"])
        self.assertEqual([s["preset"] for s in report["series"] if s["name"] == "burst"], ["none"])
        self.assertIn(700, [anomaly["step"] for anomaly in report["anomalies"]])

    def test_a_spool_is_still_recovered(self):
        (packed,) = (FORMAT_1 / "shm").iterdir()
        (self.shm / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
        self.assertIn("recovered 95 events", ringtap("recover", self.directory).stdout)
        self.assertEqual(self.of_rank(2), [*steps(5, 90), *TYPES])


if __name__ == "__main__":
    unittest.main()
