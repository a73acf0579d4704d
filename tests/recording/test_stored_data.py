"""What each format stored opens for good. The files in format1/ and format2/ are never to be made anew.

Three ranks of tests/tools/host.cpp made format1, with rings of 64 records:

    rank 0   steps=800 types burst=100 flush detach name=größe
    rank 1   steps=10 flush steps=20 abort         and was recovered
    rank 2   steps=5 flush steps=90 types abort    and its spool is in format1/shm

format1/spans is of tests/sinks/host.cpp, which was given `scopes` and `spans`.

In format2 each request has a thread of its own, which first emits its id as the value `tid`:

    rank 0   130 requests, so the last have trailers; then a thread that is renamed between two scopes
    rank 1   request 0 is on disk, and 1 is in the outbox. 2 to 5 are in rings, and it died during 5.
"""

import gzip
import shutil
import unittest
from pathlib import Path

from command import RecordingCase, ringtap

FORMAT_1 = Path(__file__).parent / "format1"
FORMAT_2 = Path(__file__).parent / "format2"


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


def unpack_spool(folder, shm):
    (packed,) = (folder / "shm").iterdir()
    (shm / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))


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
        unpack_spool(FORMAT_1, self.shm)
        self.assertIn("recovered 95 events", ringtap("recover", self.directory).stdout)
        self.assertEqual(self.of_rank(2), [*steps(5, 90), *TYPES])
        self.assertFalse(any("thread" in event for event in self.events()))

    def test_a_start_reads_as_todays_with_no_id_and_no_tags(self):
        self.directory = FORMAT_1 / "spans"
        starts = [event["fields"] for event in self.events("--name", "inference.start")]
        self.assertEqual(starts, [{"model": "small", "span": span} for span in (1, 2, 3)])


class Format2(RecordingCase):
    EVENTS = ("value", "start", "first_token", "tokens", "tokens", "count", "stop", "scope")

    def setUp(self):
        super().setUp()
        shutil.copytree(FORMAT_2 / "run", self.directory)

    def threads_of_rank(self, rank):
        threads = {}
        for event in self.events("--name", "user", "--name", "inference"):
            if event["rank"] == str(rank):
                threads.setdefault(event["thread"], []).append(event)
        return threads

    def assert_request(self, number, events, length=8):
        self.assertEqual(tuple(event["event"].split(".")[1] for event in events), self.EVENTS[:length])
        self.assertEqual({event["thread_id"] for event in events}, {events[0]["fields"]["value"]})
        start = events[1]["fields"]
        self.assertEqual(start["request_id"], f"r{number}" + "-" * (number % 2 * 40))
        tenant = "007" if number % 3 else "größe"
        self.assertEqual(start["tags"], {"tenant": tenant, "worker": str(number % 2)})
        self.assertEqual([event["fields"]["count"] for event in events[3:6]], [2, 3, 1])

    def test_every_event_has_its_thread_and_every_request_its_id_and_tags(self):
        threads = self.threads_of_rank(0)
        self.assertEqual(list(threads), [*(f"worker {number}" for number in range(130)), "before", "after"])
        for number in range(130):
            self.assert_request(number, threads[f"worker {number}"])
        self.assertEqual(threads["before"][0]["thread_id"], threads["after"][0]["thread_id"])

    def test_a_spool_is_still_recovered(self):
        unpack_spool(FORMAT_2, self.shm)
        self.assertIn("recovered 39 events", ringtap("recover", self.directory).stdout)
        threads = self.threads_of_rank(1)
        for number in range(6):
            self.assert_request(number, threads[f"worker {number}"], 6 if number == 5 else 8)


if __name__ == "__main__":
    unittest.main()
