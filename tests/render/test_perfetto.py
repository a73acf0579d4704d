"""Traces, parsed with the perfetto package's own protos."""

import json
import unittest
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from command import ringtap
from exporting import AWKWARD, ExportCase
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

Slice = namedtuple("Slice", "track path start end notes")
Parsed = namedtuple("Parsed", "slices counters instants threads")

STORED = Path(__file__).parents[1] / "recording"


def arguments_of(annotations):
    return {
        each.name: arguments_of(each.dict_entries) or getattr(each, each.WhichOneof("value"))
        for each in annotations
    }


class Perfetto(ExportCase):
    def trace(self, run, *arguments):
        """As the viewer reads it: each track's events by time, and an end closes the latest begin."""
        done = ringtap("export", run, "--to", "perfetto", "-o", self.root / "trace", *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        names, threads, pids, by_track = {}, {}, set(), defaultdict(list)
        for packet in Trace.FromString((self.root / "trace").read_bytes()).packet:
            self.assertNotEqual(packet.trusted_packet_sequence_id, 0)
            if packet.HasField("track_descriptor"):
                track = packet.track_descriptor
                names[track.uuid] = track.name
                if track.HasField("process"):
                    pids.add(track.process.pid)
                if track.HasField("thread"):
                    self.assertIn(track.thread.pid, pids)
                    names[track.uuid] = (track.thread.pid, track.thread.tid)
                    threads[names[track.uuid]] = track.thread.thread_name
            else:
                self.assertIn(packet.track_event.track_uuid, names)
                by_track[packet.track_event.track_uuid].append((packet.timestamp, packet.track_event))

        parsed = Parsed([], defaultdict(list), [], threads)
        for track, events in by_track.items():
            stack = []
            for time, event in sorted(events, key=lambda each: each[0]):
                notes = arguments_of(event.debug_annotations)
                if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                    stack.append(
                        Slice(
                            names[track], (*(stack[-1].path if stack else ()), event.name), time, None, notes
                        )
                    )
                elif event.type == TrackEvent.TYPE_SLICE_END:
                    parsed.slices.append(stack.pop()._replace(end=time))
                elif event.type == TrackEvent.TYPE_COUNTER:
                    parsed.counters[names[track]].append(event.double_counter_value)
                else:
                    parsed.instants.append((names[track], event.name, notes))
            parsed.slices.extend(stack)
        return parsed

    def assert_durations_are_kept(self, slices):
        """They would not be if a viewer paired a begin with another slice's end."""
        for each in slices:
            self.assertAlmostEqual(each.end - each.start, each.notes["duration"] * 1e9, delta=10)

    def test_scopes_nest_as_they_did_in_the_program(self):
        slices = self.trace(self.record("run", "scopes")).slices
        paths = [("step",), ("step", "forward"), ("step", "backward"), ("step", "backward", "kernel")]
        self.assertEqual(Counter(each.path for each in slices), dict.fromkeys(paths, 200))
        self.assert_durations_are_kept(slices)

    def test_the_scopes_of_each_thread_nest_on_its_own_track(self):
        trace = self.trace(self.record("run", *["threads"] * 5))
        by_thread = Counter(each.track for each in trace.slices)
        self.assertEqual(by_thread, {(pid, tid): 4000 if tid == pid else 800 for pid, tid in trace.threads})
        self.assertEqual(list(Counter(each.path for each in trace.slices).values()), [2000] * 4)
        self.assert_durations_are_kept(trace.slices)

    def test_threads_have_their_last_names_and_requests_their_ids_and_tags(self):
        trace = self.trace(STORED / "format2" / "run")
        names = Counter(
            trace.threads[each.track] for each in trace.slices if each.path != ("inference small",)
        )
        self.assertEqual(
            names, {f"worker {number}": 1 for number in range(130)} | {"worker 0": 2, "after": 2}
        )
        workers = [tid for (_, tid), name in trace.threads.items() if name != "after"]
        self.assertCountEqual(workers, trace.counters["tid"])
        tags = {each.notes["request_id"]: each.notes["tags"] for each in trace.slices if "span" in each.notes}
        self.assertEqual((len(tags), tags["r6"]), (130, {"tenant": "größe", "worker": "0"}))

    def test_format_1_has_no_threads_so_its_scopes_are_laid_out_by_their_times(self):
        trace = self.trace(STORED / "format1" / "spans")
        self.assertEqual(trace.threads, {})
        scopes = Counter(each.path for each in trace.slices if each.track == "scopes 1")
        self.assertEqual((scopes["step", "backward", "kernel"], scopes.total()), (200, 800))
        self.assertEqual(len({each.track for each in trace.slices if "span" in each.notes}), 3)
        self.assert_durations_are_kept(trace.slices)

    def test_requests_at_one_time_get_a_track_each(self):
        slices = self.trace(self.record("run", "spans")).slices
        self.assertEqual(len({each.track for each in slices}), 3)
        self.assertEqual([each.notes.get("reason") for each in slices], [None, "out of memory", None])
        self.assert_durations_are_kept(slices)

    def test_what_a_dead_process_was_doing_has_no_end(self):
        host = self.host(RINGTAP_DIR=self.root / "run")
        for order in ("spans", "open", "die"):
            host.order(order)
        host.end()
        ringtap("recover", self.root / "run")
        unfinished = [each.path for each in self.trace(self.root / "run").slices if each.end is None]
        self.assertEqual(unfinished, [("inference hung",)])

    def test_counters_anomalies_and_any_name(self):
        trace = self.trace(self.record("run", "steps 1000", lambda host: host.values(AWKWARD, [1.5, "nan"])))
        self.assertEqual(trace.counters["training.step.loss"][699:702], [2 + 3 / 64, 9, 2 + 5 / 64])
        self.assertEqual(trace.counters['a"b\\c\\x0ad\\x01\\xff</script>{x=1}'], [1.5])
        anomalies = [(name, notes) for track, name, notes in trace.instants if track == "anomalies"]
        self.assertEqual((len(anomalies), anomalies[0][0]), (2, "spike: training.step.loss"))
        self.assertEqual(anomalies[0][1]["step"], 700)

    def test_a_time_range(self):
        run = self.record(
            "run", *(lambda host, value=value: host.values("depth", [value]) for value in range(5))
        )
        times = [
            json.loads(line)["time"] for line in ringtap("export", run, "--to", "jsonl").stdout.splitlines()
        ]
        self.assertEqual(
            self.trace(run, "--since", times[1], "--until", times[3]).counters, {"depth": [1, 2]}
        )


if __name__ == "__main__":
    unittest.main()
