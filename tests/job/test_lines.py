"""`ringtap analyze` on event lines, its own and other programs', and on a period of any input."""

import json
import random
import subprocess
import unittest
from datetime import datetime, timezone

from command import HOST, RINGTAP, CommandCase, RecordingCase, execute, ringtap

START = 1_772_442_000


def run_on(lines, *arguments):
    text = "".join((line if isinstance(line, str) else json.dumps(line) + "\n") for line in lines)
    command = [RINGTAP, "analyze", "-", *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def line(second, event, **fields):
    stamp = datetime.fromtimestamp(START + second, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"time": stamp, "thread": "main", "event": event, "fields": fields}


def losses(count, spikes):
    noise = random.Random(1)
    return [9 if step in spikes else noise.gauss(2 if step else 3, 0.02) for step in range(count)]


def steps(count, spikes=()):
    """One a second."""
    return [line(n, "training.step", step=n, loss=loss) for n, loss in enumerate(losses(count, spikes))]


def series_of(report):
    return {series["name"]: series for series in report["series"]}


def rounded(value):
    """A sum depends a little on how its samples were cut into batches."""
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.9g}"))


class LinesCase(CommandCase):
    def analyze_lines(self, lines, *arguments):
        return self.report(run_on(lines, "--json", *arguments))


class RoundTrip(RecordingCase, LinesCase):
    def assert_same(self, lines=None):
        recorded, read_back = self.analyze(), self.analyze_lines(lines or self.events())
        self.assertEqual(read_back["anomalies"], recorded["anomalies"])
        self.assertEqual(rounded(read_back), rounded(recorded))
        return read_back

    def test_a_run_is_judged_by_the_options_and_settings_that_it_had(self):
        options = {"RINGTAP_LIMITS": "depth>0.05", "RINGTAP_PRESETS": "odd=zscore", "RINGTAP_WINDOW": "64"}
        execute(HOST, "steps=800", "types", 'name=<a\n"b>', "flush", "detach", "flush", "steps=5", **options)
        report = self.assert_same()
        self.assertLessEqual({"spike", "limit", "nonfinite"}, {each["kind"] for each in report["anomalies"]})
        self.assertEqual((report["training"][0]["steps"], report["has_gaps"]), (800, False))

    def test_processes_that_ran_at_once_are_kept_apart_and_in_their_order(self):
        first = self.start(HOST, "wait", "steps=800")
        for rank in "012":
            execute(HOST, "steps=800", RANK=rank, WORLD_SIZE="3")
        execute(HOST)
        first.communicate()
        report = self.assert_same()
        self.assertEqual([process["read"] for process in report["processes"]], [800] * 4 + [0])
        self.assertEqual(
            [a["incident"] and a["incident"]["ranks"] for a in report["anomalies"]], [3, 3, 3, None]
        )

    def test_drops_and_a_death_are_told(self):
        execute(HOST, "steps=20", "burst=1000", "flush", "steps=20", "abort", RINGTAP_RING_BYTES="4096")
        ringtap("recover", self.directory)
        report = self.assert_same()
        self.assertEqual((report["anomalies"][-1]["kind"], report["has_gaps"]), ("failure", True))
        self.assertGreater(report["processes"][0]["lost"]["dropped"], 0)

    def test_anomalies_are_found_anew_whatever_the_lines_say(self):
        execute(HOST, "steps=800")
        lines = self.events()
        program = [each for each in lines if each["event"] != "ringtap.anomaly"]
        self.assertEqual((len(lines), len(program)), (801, 800))
        forged = line(0, "ringtap.anomaly", series="loss", kind="spike", severity="critical", message="no")
        self.assertEqual(len(self.assert_same([forged, *program])["anomalies"]), 1)

    def test_an_export_that_is_cut_passes_no_gate(self):
        execute(HOST, "steps=100")
        lines = self.events()
        statuses = [run_on(part, "--fail-on", "high").returncode for part in (lines, lines[:50])]
        self.assertEqual(statuses, [0, 2])
        self.assertIn("its last line is not here", run_on(lines[:50]).stderr)

    def test_a_filtered_export_keeps_its_schemas(self):
        execute(HOST, "steps=5", "types")
        sizes = [
            s for s in self.analyze_lines(self.events("--name", "shop"))["series"] if "size" in s["name"]
        ]
        self.assertEqual([(s["unit"], s["min"]) for s in sizes], [("bytes", -7), ("bytes", 0)])


class OtherPrograms(LinesCase):
    def test_requests_need_only_a_time_an_event_and_fields(self):
        report = self.analyze_lines(
            [
                line(0, "inference.start", model="llm", span=1, request_id=7, tags={"worker": 5}),
                line(0, "inference.start", model="llm", span=2),
                {
                    "time": START + 1.5,
                    "event": "inference.stop",
                    "fields": {"model": "llm", "span": 1, "duration": 1.5},
                },
                line(2, "inference.exception", model="llm", span=2, reason="no memory", colour="red"),
            ]
        )
        (summary,) = report["inference"]
        self.assertEqual((summary["failures"], summary["in_flight"], summary["latency"]["max"]), (1, 0, 1.5))
        self.assertIn('"colour" of inference.exception on line 4', report["notes"][0])
        self.assertFalse(report["has_gaps"])

    def test_a_value_outside_the_fields_is_named(self):
        report = self.analyze_lines([line(0, "inference.stop", model="llm") | {"duration": 2}])
        self.assertEqual(
            report["notes"],
            ['1 value was left out, as it is outside "fields"; the first: "duration" on line 1'],
        )

    def test_a_rule_for_failures_matches_where_there_are_requests(self):
        rule = ("--preset", "inference.exception=none")
        self.assertEqual(self.analyze_lines([line(0, "inference.stop", duration=2)], *rule)["notes"], [])
        self.assertIn("matches no series", self.analyze_lines(steps(3), *rule)["notes"][0])

    def test_an_unknown_event_has_a_series_for_each_number(self):
        lines = [
            line(0, "db.query", rows=3, duration=0.25, user_id=81, table="t", cached=True, step=4),
            line(1, "db.query", rows=0.5, **{"bytes-out": float("nan")}, step=5),
            line(2, "login", tries=2) | {"labels": {"site": "a"}},
        ]
        report = self.analyze_lines(lines)
        self.assertEqual(
            [(s["name"], s["labels"], s["unit"], s["count"], s["min"]) for s in report["series"]],
            [
                ("db.query.rows", {}, "", 2, 0.5),
                ("db.query.duration", {}, "s", 1, 0.25),
                ("db.query.bytes-out", {}, "", 0, None),
                ("login.tries", {"site": "a"}, "", 1, 2),
            ],
        )
        self.assertEqual([(a["kind"], a["step"]) for a in report["anomalies"]], [("nonfinite", 5)])

    def test_ranks_need_no_stream(self):
        lines = [each | {"rank": rank} for each in steps(800, [700]) for rank in (0, 1)]
        self.assertEqual([a["incident"]["ranks"] for a in self.analyze_lines(lines)["anomalies"]], [2, 2])

    def test_a_stall_is_found_when_it_is_due_unless_the_process_was_paused_or_events_are_missing(self):
        def stalls(*between, **more):
            lines = [*steps(50), *between, line(1000, "training.step", step=50) | more]
            return [a["time"] - START for a in self.analyze_lines(lines)["anomalies"] if a["kind"] == "stall"]

        (due,) = stalls()
        self.assertAlmostEqual(due, 49 + 120, delta=0.002)
        self.assertEqual(
            stalls(ticks=[{"time": START + 999, "paused": START + 50, "resumed": START + 999}]), []
        )
        self.assertEqual(stalls(line(50, "ringtap.gap", events=900, cause="damaged")), [])
        (beside_others,) = stalls(*(line(n, "user.value", series="depth", value=1) for n in range(50, 1000)))
        self.assertAlmostEqual(beside_others, 49 + 5 * 120, delta=2)

    def test_a_bad_line_is_named_and_costs_only_itself(self):
        good = steps(800, [700])
        expected = self.analyze_lines(good)
        wrong_role = {"fields": [{"name": "a", "type": "text", "role": "measurement"}]}
        for place, bad, cause in (
            (0, "starting up\n", '"starting up" is no JSON object'),
            (0, {"event": "a.b", "fields": {}}, 'it has no "time"'),
            (9, line(9, "training.step") | {"time": "noon"}, '"time" is "noon", which is not a time'),
            (9, line(9, "training.step", loss="high"), '"loss" is "high", which is not a number'),
            (9, line(9, "training.step", step=1.5), '"step" is 1.5, which is not a whole number'),
            (9, line(9, "user.scope", series="a", duration=-1), '"duration" is -1, which is not a duration'),
            (9, line(9, "inference.start", tags=dict.fromkeys("abcdefghi", "")), "8"),
            (9, line(9, "a b"), '"a b" is no name'),
            (9, line(9, "a.b") | {"schema": wrong_role}, 'the field "a" of its schema'),
            (9, line(1e8, "training.step", step=9), "not within an hour"),
            (0, line(1e8, "training.step", step=0), "not within an hour"),
            (9, "[" * 100_000 + "\n", "no JSON object"),
            (9, line(9, "a.b", text="x" * (1 << 22)), "longer than the limit"),
            (800, json.dumps(line(800, "training.step", loss=2))[:-9], "it is cut short"),
        ):
            with self.subTest(cause):
                report = self.analyze_lines([*good[:place], bad, *good[place:]])
                (note,) = report["notes"]
                self.assertTrue(note.startswith(f"skipped line {place + 1}: ") and cause in note, note)
                self.assertEqual((report["events"]["dropped"], report["has_gaps"]), (1, True))
                self.assertEqual(
                    [report[key] for key in ("series", "anomalies")],
                    [expected["series"], expected["anomalies"]],
                )

    def test_many_bad_lines_are_counted_and_only_bad_ones_are_refused(self):
        notes = self.analyze_lines([*steps(100), *["?\n"] * 30])["notes"]
        self.assertEqual((len(notes), notes[-1]), (11, "skipped 30 bad lines in all"))
        self.assert_refused(run_on([line(0, "training.step", loss="x")]), "no line is a good event; line 1")

    def test_other_json_lines_are_still_a_table(self):
        rows = [{"time": START + n, "event": "step", "loss": 2 + n} for n in range(5)]
        self.assertEqual(list(series_of(self.analyze_lines(rows))), ["loss"])


class Period(RecordingCase, LinesCase):
    def test_its_statistics_are_its_own_and_its_anomalies_are_judged_by_what_came_before(self):
        spikes = [500, 905]
        values = losses(1000, spikes)
        table = ["time,step,loss\n", *(f"{START + n},{n},{loss}\n" for n, loss in enumerate(values))]
        for lines, name in ((steps(1000, spikes), "training.step.loss"), (table, "loss")):
            whole = self.analyze_lines(lines)["anomalies"]
            self.assertEqual([anomaly["step"] for anomaly in whole], spikes)
            for period, rows, anomalies in (
                (("--last", "99s"), values[900:], whole[1:]),
                (("--since", START + 498, "--until", START + 510), values[498:510], whole[:1]),
                (("--until", "2026-03-02T09:08:20"), values[:500], []),
            ):
                report = self.analyze_lines(lines, *period)
                loss = series_of(report)[name]
                self.assertEqual((report["anomalies"], loss["too_short"]), (anomalies, False))
                self.assertEqual((loss["count"], loss["min"], loss["max"]), (len(rows), min(rows), max(rows)))
                self.assertEqual(report["events"]["delivered"], len(rows))

    def test_an_incident_is_in_each_period_that_it_reaches_into(self):
        noise = random.Random(1)
        scopes = [
            line(
                n,
                "user.scope",
                series="load",
                duration=(0.3 if 600 <= n < 800 else 0.05) * noise.gauss(1, 0.03),
            )
            for n in range(1200)
        ]
        (incident,) = self.analyze_lines(scopes)["anomalies"]
        self.assertTrue(START + 599 <= incident["began"] < incident["time"] < START + 700 < incident["ended"])
        for since, until, expected in ((0, 590, []), (700, 710, [incident]), (1000, 1100, [])):
            report = self.analyze_lines(scopes, "--since", START + since, "--until", START + until)
            self.assertEqual(report["anomalies"], expected)
        (unended,) = self.analyze_lines(scopes[:790], "--last", "10s")["anomalies"]
        self.assertEqual((unended["time"], unended["ended"]), (incident["time"], None))

    def test_of_a_recording_it_is_what_export_selects(self):
        execute(HOST, "steps=800", "flush", "steps=10", "abort")
        ringtap("recover", self.directory)
        times = [each["time"] for each in self.events("--name", "training.step")]
        period = ("--since", times[690], "--until", times[790])
        report = self.report(ringtap("analyze", self.directory, "--json", *period))
        (training,) = report["training"]
        self.assertEqual((training["steps"], training["status"]), (len(self.steps(*period)), "running"))
        self.assertEqual([anomaly["step"] for anomaly in report["anomalies"]], [700])

    def test_one_with_nothing_in_it_passes_no_gate_and_a_table_needs_times(self):
        self.assert_refused(run_on(["step,loss\n1,2\n2,3\n"], "--last", "5s"), "it has no times")
        self.assert_refused(run_on(["step,loss\n1,2\n2,3\n"], "--since", START), "it has no times")
        self.assert_refused(run_on(steps(5), "--since", START + 2, "--until", START), "is before")
        done = run_on(steps(5), "--since", START + 60, "--fail-on", "low")
        self.assertEqual(done.returncode, 2)
        self.assertIn("no event in the time that was asked for", done.stderr)


if __name__ == "__main__":
    unittest.main()
