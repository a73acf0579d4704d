"""`ringtap analyze`, run as a user runs it."""

import gzip
import json
import os
import pty
import random
import select
import statistics
import subprocess
import sys
import tempfile
import unittest
import unittest.mock

from command import DATA, IS_OPTIMISED, RINGTAP, FileCase, execute, needs_data, ringtap

CLEAN = "step,loss,tokens\n10,2.5,1000\n20,2.25,2500\n30,nan,1234567\n40,-1.5,4000\n"


@needs_data
class RealRuns(FileCase):
    def loss_alarms(self, name, **environment):
        report = self.report(ringtap("analyze", f"{DATA}/training/{name}.csv", "--json", **environment))
        return [a["step"] for a in report["anomalies"] if a["series"] == "loss"]

    def test_a_loss_spike_is_found_in_time(self):
        self.assertTrue(any(1300 <= step <= 1325 for step in self.loss_alarms("pythia-160m-seed4")))

    def test_a_healthy_run_raises_no_loss_alarm(self):
        self.assertEqual(self.loss_alarms("llmc-gpt2-124m"), [])

    @unittest.skipUnless(os.uname().machine == "x86_64", "needs a second instruction set")
    def test_a_forced_instruction_set_gives_the_same_alarms(self):
        name = "pythia-160m-seed4"
        self.assertEqual(self.loss_alarms(name, RINGTAP_SIMD="SSE2"), self.loss_alarms(name))

    def test_the_step_time_of_a_real_run_has_its_period(self):
        report = self.report(ringtap("analyze", f"{DATA}/training/nanogpt-124m-muon.csv", "--json"))
        periods = {p["series"]: p["period"] for p in report["patterns"] if p["type"] == "periodic"}
        self.assertEqual(list(periods), ["step_ms"])
        self.assertAlmostEqual(periods["step_ms"], 190, delta=3)

    @unittest.skipUnless(IS_OPTIMISED, "a million rows take minutes in this build")
    def test_the_scores_meet_their_targets(self):
        script = f"{os.environ['RINGTAP_SOURCE']}/perf/score_detection.py"
        lines = execute(sys.executable, "-B", script, RINGTAP, "field", "service", "nab", "training").stdout
        field, service, nab, training = (json.loads(line.partition(" ")[2]) for line in lines.splitlines())
        self.assertEqual((field["healthy"], field["high_runs"], field["silent"]), (51, 0, 0))
        self.assertLessEqual(field["medium_runs"], 2)
        self.assertLessEqual(field["false_alarms"], 12)
        self.assertGreaterEqual(field["caught"], 17)
        self.assertGreaterEqual(service["f1"], 0.5)
        self.assertGreaterEqual(nab["score"], 70)
        self.assertEqual((training["caught"], training["events"], training["false_alarms"]), (13, 13, 0))
        self.assertLessEqual(training["other_columns_per_10k"], 3)


class Output(FileCase):
    def test_statistics_equal_an_independent_computation_on_a_file_longer_than_one_read(self):
        generator = random.Random(1)
        values = [generator.lognormvariate(0, 2) for _ in range(200_000)]
        report = self.analyze("x\n" + "".join(f"{value!r}\n" for value in values))
        (series,) = report["series"]
        self.assertEqual(report["events"], {"emitted": 200_000, "delivered": 200_000, "dropped": 0})
        self.assertEqual((series["count"], series["min"], series["max"]), (200_000, min(values), max(values)))
        self.assertAlmostEqual(series["mean"] / statistics.fmean(values), 1, 12)
        self.assertAlmostEqual(series["stddev"] / statistics.stdev(values), 1, 12)
        for percent in (50, 95, 99):
            self.assertAlmostEqual(series[f"p{percent}"] / sorted(values)[2000 * percent - 1], 1, delta=0.01)

    def test_an_anomaly_has_its_row_step_and_time_and_null_for_what_is_not_finite(self):
        text = "Step,Time,a,b\n5,1700000000,1,\n6,1700000001,,\n7,1700000002.5,inf,nan\n"
        report = self.analyze(text)
        self.assertEqual(
            [(s["name"], s["count"], s["nonfinite"]) for s in report["series"]], [("a", 1, 1), ("b", 0, 1)]
        )
        self.assertIsNone(report["series"][0]["stddev"])
        self.assertIsNone(report["series"][1]["mean"])
        expected = {
            "series": "a",
            "labels": {},
            "kind": "nonfinite",
            "severity": "critical",
            "row": 1,
            "step": 7,
        }
        expected |= {"time": 1700000002.5, "value": None, "expected": [None, None], "confidence": 1}
        self.assertEqual({key: report["anomalies"][0][key] for key in expected}, expected)

    def test_a_trend_is_a_pattern(self):
        (pattern,) = self.analyze("x\n9\n8\n7\n6\n")["patterns"]
        self.assertEqual(
            (pattern["type"], pattern["direction"], pattern["period"]), ("trend", "decreasing", None)
        )

    def test_a_preset_applies_to_every_series(self):
        text = "loss,lr\n" + "1,1\n2,2\n" * 5 + "9,9\n"
        self.assertEqual(self.analyze(text)["anomalies"], [])
        found = self.analyze(text, "--preset", "ZScore")["anomalies"]
        self.assertEqual(
            [(a["series"], a["kind"], a["row"]) for a in found],
            [("loss", "outlier", 10), ("lr", "outlier", 10)],
        )

    def test_rules_and_limits_come_from_the_environment_and_then_the_command_line(self):
        text = "a,b,wait [ms]\n" + "1,1,10\n2,2,20\n" * 5 + "4,4,250\n"
        with unittest.mock.patch.dict(os.environ, RINGTAP_PRESETS="a=zscore,b=zscore", RINGTAP_LIMITS="c>1"):
            report = self.analyze(text, "--preset", "b=zscore:9", "--limit", "wait*>0.2s")
        found = [(a["series"], a["kind"]) for a in report["anomalies"]]
        self.assertEqual(found, [("a", "outlier"), ("wait [ms]", "limit")])
        self.assertEqual(report["notes"], ['the limit for "c" matches no series'])

    def test_fail_on_sets_the_status_and_still_reports(self):
        for severity, status in [("low", 1), ("HIGH", 1), ("critical", 0)]:
            done = self.run_on("x\n1\n5\n", "--limit", "x>3", "--fail-on", severity)
            self.assertEqual((done.returncode, done.stdout.split("\n")[0]), (status, "1 anomaly"))
        self.assertEqual(self.run_on("x\n1\n5\n", "--fail-on", "low").returncode, 0)
        self.assert_refused(self.run_on(CLEAN, "--limit", "los>3", "--fail-on", "low"), "never tried")
        self.assert_refused(self.run_on(CLEAN, "--fail-on", "bad"), "low, medium")

    def test_standard_input_is_streamed_with_progress_on_a_terminal(self):
        terminal, its_end = pty.openpty()
        command = [RINGTAP, "analyze", "-", "--json"]
        rows = ("1" + " " * 998 + "\n") * 3200
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=its_end
        ) as process:
            process.stdin.write(b"x\n")
            written = 0
            while not select.select([terminal], [], [], 0.3)[0]:
                written += process.stdin.write(rows.encode()) // 1000
            report = json.loads(process.communicate()[0])
        self.assertEqual(report["series"][0]["count"], written)
        shown = b""
        while not shown.endswith(b"bytes\r\x1b[K"):  # the line is taken away at the end
            shown += os.read(terminal, 4096)
        self.assertRegex(shown.decode(), r"read \d+ million bytes")
        os.close(terminal)
        os.close(its_end)

    def test_the_readable_report_starts_with_what_went_wrong(self):
        lines = self.run_on(CLEAN).stdout.splitlines()
        self.assertEqual(lines[0], "1 anomaly")
        self.assertIn("loss is NaN at step 30", lines[1])

    def test_any_name_stays_text(self):
        content = '"a ""b"",\n\x1b[2Jé",x,x\n1,2,3\n'
        names = [series["name"] for series in self.analyze(content)["series"]]
        self.assertEqual(names, ['a "b",\n\x1b[2Jé', "x", "x (3)"])
        self.assertIn(r'a "b",\x0a\x1b[2Jé', self.run_on(content).stdout)


class FilesAsPeopleSaveThem(FileCase):
    def test_each_gives_the_result_of_the_clean_file(self):
        european = CLEAN.replace(",", ";").replace(".", ",")
        variants = {
            "CRLF and a byte order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
            "CR, and no last line ending": CLEAN.strip().replace("\n", "\r"),
            "tabs": CLEAN.replace(",", "\t"),
            "bars": CLEAN.replace(",", " | "),
            "spaces": CLEAN.replace(",", "   "),
            "semicolons and decimal commas": european,
            "thousands marks": european.replace("1234567", "1.234.567").replace("2500", "2 500"),
            "quoted thousands": CLEAN.replace("1234567", '"1,234,567"').replace("1000", '"1,000"'),
            "a separator hint": "sep=;\n" + european,
            "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
            "a title": "My run, 3 March\n\n" + CLEAN,
            "padded titles and settings": "My run,,\nseed,42,\n,,\n" + CLEAN,
            "comments": "# made by train.py, v2\n" + CLEAN + "# 1,2,3\n",
            "a commented header": "# " + CLEAN,
            "a row of units": CLEAN.replace("tokens\n", "tokens\n[count],[nats],[count]\n"),
            "a repeated header": CLEAN.replace("30,", "step,loss,tokens\n30,"),
            "a row of totals": CLEAN + "Total,3.25,1242067\n",
            "another case": CLEAN.replace("step", "STEP").replace("nan", "NaN"),
            "trailing separators": CLEAN.replace("\n", ",\n"),
            "other spellings": CLEAN.replace("-1.5", "\u22121.5")
            .replace("2.5", "+25E-1")
            .replace("30,", "30.0,"),
            "gzip, in two parts": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
            "tensors": CLEAN.replace("2.25", "tensor(2.25)").replace("-1.5", '"tensor(-1.5, device=0)"'),
            "thousands as letters": CLEAN.replace("2500", "2.5K"),
            "words for nothing": CLEAN + "50,NA,null\n60,-,#N/A\n",
            "a pandas index": "".join(
                f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.split())
            ),
        }
        expected = self.analyze(CLEAN) | {"notes": []}
        self.assertEqual([series["max"] for series in expected["series"]], [2.5, 1234567])
        for name, text in variants.items():
            with self.subTest(name):
                self.assertEqual(self.analyze(text) | {"notes": []}, expected)

    def test_with_no_header_columns_are_numbered(self):
        report = self.analyze("1,2\n3,4\n")
        self.assertEqual(
            [(s["name"], s["count"]) for s in report["series"]], [("column_1", 2), ("column_2", 2)]
        )

    def test_dates_in_any_spelling_are_the_same_time(self):
        for spelling in (
            "2024-03-25 14:30:00",
            "2024-03-25T14:30:00.000Z",
            "2024-03-25T16:30:00+02:00",
            "2024-03-25 09:30:00 -0500",
            "2024/03/25 14:30",
            "25.03.2024 14:30",
            "25/03/2024 14:30:00",
            "3/25/24 2:30 PM",
            "25-Mar-2024 14:30",
            '"March 25, 2024 14:30"',
            "1711377000000",
            "45376.604166667",
        ):
            with self.subTest(spelling):
                report = self.analyze(f"Timestamp,x\n{spelling},nan\n")
                self.assertEqual([series["name"] for series in report["series"]], ["x"])
                self.assertEqual(report["anomalies"][0]["time"], 1711377000)

    def test_the_order_of_day_and_month_is_learned_or_else_not_guessed(self):
        self.assertEqual(
            self.analyze("when,x\n01/02/2024,nan\n13/02/2024,1\n")["anomalies"][0]["time"], 1706745600
        )
        report = self.analyze("when,x\n01/02/2024,nan\n")
        self.assertIsNone(report["anomalies"][0]["time"])
        self.assertIn("day or the month", report["notes"][0])

    def test_an_ambiguous_mark_is_refused_until_the_user_says_which(self):
        text = "step;x\n1;1,234\n"
        self.assert_refused(self.run_on(text), 'line 2: "1,234" could have a decimal mark')
        self.assertEqual(self.analyze(text, "--decimal", ",")["series"][0]["max"], 1.234)
        self.assertEqual(self.analyze(text, "--decimal", ".")["series"][0]["max"], 1234)
        self.assertIn("if it marks thousands", self.analyze("step;x\n1;1.234\n")["notes"][0])
        self.assert_refused(self.run_on("x\n2,5\n2,4\n"), "--decimal")
        self.assertEqual(self.analyze("x\n2,5\n2,4\n", "--decimal", ",")["series"][0]["max"], 2.5)

    def test_a_time_column_of_durations_is_a_series(self):
        report = self.analyze("time,x\n0.31,1\n0.29,1\n5.2,1\n0.3,1\n")
        self.assertEqual([series["name"] for series in report["series"]], ["time", "x"])
        self.assertEqual(len(self.analyze("time,x\n0.31,1\n0.6,1\n5.8,1\n")["series"]), 1)

    def test_rows_that_come_newest_first_are_pointed_out(self):
        self.assertIn("oldest first", self.analyze("step,x\n3,1\n2,1\n1,1\n")["notes"][0])

    def test_what_is_left_out_is_named(self):
        done = self.run_on("step,model,x,unused\n1,gpt,1,\n2,gpt,oops,\n3,gpt,3,\n4,gpt,4,\n", "--json")
        report = self.report(done)
        self.assertEqual([(series["name"], series["count"]) for series in report["series"]], [("x", 3)])
        for note, words in zip(report["notes"], ('"model"', '"oops" on line 3', '"unused"'), strict=True):
            self.assertIn(words, note)
            self.assertIn(note, done.stderr)


class BadInput(FileCase):
    def test_a_file_that_cannot_be_read_names_the_cause(self):
        self.assert_refused(
            ringtap("analyze", "/no/such/file.csv"), "/no/such/file.csv: No such file or directory"
        )
        with tempfile.TemporaryDirectory() as empty:
            self.assert_refused(ringtap("analyze", empty), "no recording")

    def test_a_file_that_is_no_table_of_numbers_names_the_cause(self):
        for content, cause in (
            ("", "empty"),
            ("step,loss\n", "no column of numbers"),
            ("step\n1\n2\n", "no column of numbers"),
            (CLEAN.encode("utf-16"), "not UTF-8"),
            ("step,durée\n1,2\n".encode("cp1252"), r'"dur\xe9e" is not UTF-8'),
            ("run,x\né,1\né,2\nb,1\nb,2\n".encode("cp1252"), "not UTF-8"),
            ('{"é": 1}\n{"é": 2}\n'.encode("cp1252"), "not UTF-8"),
            ('[{"é": 1}]'.encode("cp1252"), "not UTF-8"),
            (gzip.compress(CLEAN.encode())[:-9], "gzip is cut short"),
            (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "gzip is damaged"),
            (CLEAN + '50,"2.5,1\n', "line 6: a quote is never closed"),
            (CLEAN + "50,2,5,1\n", "line 6: the row has 4 cells"),
            ("1," * 5000 + "\n", "4,096"),
            (CLEAN + "1" * 5_000_000, "1 MiB"),
        ):
            with self.subTest(cause):
                self.assert_refused(self.run_on(content), cause)

    def test_bad_usage_names_the_cause(self):
        self.assert_refused(ringtap(), "subcommand")
        self.assert_refused(ringtap("analyse"), "analyse")
        self.assert_refused(self.run_on(CLEAN, "--preset", "best"), "loss, general")
        self.assert_refused(self.run_on(CLEAN, "--colour"), "--colour")
        self.assert_refused(ringtap("analyze", "x.csv", RINGTAP_SIMD="mmx"), "RINGTAP_SIMD")


if __name__ == "__main__":
    unittest.main()
