"""`ringtap analyze` on what is no tidy table: lists, late labels and columns, and tools' own layouts."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import RINGTAP, FileCase, ringtap


def counts(report):
    return [(series["name"], series["labels"], series["count"]) for series in report["series"]]


def alarms(report):
    return [(each["series"], each["step"], each["time"]) for each in report["anomalies"]]


class Lists(FileCase):
    def test_lists_of_another_length_have_no_step(self):
        nan = float("nan")
        report = self.analyze(json.dumps({"val_loss": [2, nan], "step": [5, 6, 7], "loss": [2, 1, nan]}))
        self.assertEqual(alarms(report), [("loss", 7, None), ("val_loss", None, None)])

    def test_requests_beside_a_summary_have_statistics_and_no_alarms(self):
        latencies = [0.1 + row % 7 / 1000 + (row > 200) for row in range(300)]
        self.assertNotEqual(self.analyze(json.dumps({"latency": latencies}))["anomalies"], [])
        report = self.analyze(json.dumps({"request_rate": "inf", "completed": 300, "latency": latencies}))
        self.assertEqual((counts(report), alarms(report)), ([("latency", {}, 300), ("completed", {}, 1)], []))

    def test_a_summarys_loss_must_still_be_finite(self):
        self.assertEqual(alarms(self.analyze('{"std": NaN, "eval_loss": NaN}')), [("eval_loss", None, None)])

    def test_lists_past_the_limit_are_refused(self):
        self.assert_refused(self.run_on(json.dumps({"x": ["1" * 200] * 340_000})), "64 MiB")


class Late(FileCase):
    def test_a_second_run_has_its_label_wherever_it_begins(self):
        for column, first, second in [("model", "a", "b"), ("run", "", "b"), ("seed", "1", "2")]:
            for length in (300, 1100):
                rows = [(first, step) for step in range(length)] + [(second, step) for step in range(50)]
                table = f"{column},step,x\n" + "".join(f"{label},{step},1\n" for label, step in rows)
                lines = "".join(
                    json.dumps({column: label, "step": step, "x": 1}) + "\n" for label, step in rows
                )
                expected = [("x", {column: first} if first else {}, length), ("x", {column: second}, 50)]
                for text in (table, lines):
                    with self.subTest(column=column, length=length, text=text[:20]):
                        self.assertEqual(counts(self.analyze(text)), expected)

    def test_in_a_pipe_only_the_second_has_it(self):
        text = "run,x\n" + "a,1\n" * 1100 + "b,1\n"
        done = subprocess.run([RINGTAP, "analyze", "-", "--json"], input=text, capture_output=True, text=True)
        self.assertEqual(counts(self.report(done)), [("x", {}, 1100), ("x", {"run": "b"}, 1)])
        self.assertIn('before line 1102, whose "run" is "a"', done.stderr)

    def test_a_text_that_changes_within_a_run_is_no_label(self):
        rows = "".join(f"{'warm' if step < 1050 else 'cold'},{step},1\n" for step in range(1100))
        self.assertEqual(counts(self.analyze("cache,step,x\n" + rows)), [("x", {}, 1100)])

    def test_a_later_header_may_have_more_columns_in_another_order(self):
        report = self.analyze("step,a\n1,1\n2,1\nb,step,a\n5,3,1\n5,4,1\n")
        self.assertEqual(
            [(each["name"], each["count"], each["max"]) for each in report["series"]],
            [("a", 4, 1), ("b", 2, 5)],
        )


class Steps(FileCase):
    def test_whole_epochs_are_the_step_and_others_are_not(self):
        self.assertEqual(alarms(self.analyze("Epoch,loss\n1.0,2\n2.0,nan\n")), [("loss", 2, None)])
        self.assertEqual(alarms(self.analyze("Epoch,loss\n0.5,2\n1.0,nan\n")), [("loss", None, None)])


class Tools(FileCase):
    def test_prometheus_gives_each_series_its_labels_and_times(self):
        result = [
            {"metric": {"__name__": "wait", "pod": pod}, "values": [[1772442000, "1"], [1772442015.5, last]]}
            for pod, last in (("a", "NaN"), ("b", "+Inf"))
        ]
        answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
        for text in (json.dumps(answer), json.dumps(answer, indent=2, sort_keys=True)):
            report = self.analyze(text)
            self.assertEqual(counts(report), [("wait", {"pod": "a"}, 1), ("wait", {"pod": "b"}, 1)])
            self.assertEqual(alarms(report), [("wait", None, 1772442015.5)])

    def test_its_other_answers_are_refused_by_name(self):
        for answer, cause in [
            ({"status": "error", "errorType": "bad_data", "error": "parse error"}, "parse error"),
            ({"data": {"resultType": "matrix", "result": []}}, "no sample"),
            (
                {"data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, "1"]}]}},
                "query_range",
            ),
        ]:
            self.assert_refused(self.run_on(json.dumps(answer)), cause)

    def test_mlflow_names_a_series_by_its_file_and_a_run_by_its_folder(self):
        with tempfile.TemporaryDirectory() as store:
            for name in ("a/metrics/train/loss", "a/metrics/metrics/mAP", "b/metrics/lr", "b/params/lr"):
                Path(store, name).parent.mkdir(parents=True, exist_ok=True)
                Path(store, name).write_text("1772442000500 0.5 0\n1772442001500 nan 5\n")
            one = self.report(ringtap("analyze", Path(store, "a/metrics/train/loss"), "--json"))
            self.assertEqual(alarms(one), [("train/loss", 5, 1772442001.5)])
            self.assertEqual(
                counts(self.report(ringtap("analyze", store, "--json"))),
                [("train/loss", {"run": "a"}, 1), ("metrics/mAP", {"run": "a"}, 1), ("lr", {"run": "b"}, 1)],
            )

    def test_k6_has_a_row_for_each_sample_and_its_users_are_a_setting(self):
        rows = "".join(
            f"http_req_duration,{1772442000 + i},400,200\nvus,{1772442000 + i},{1 + 50 * (i > 80)},\n"
            for i in range(160)
        )
        report = self.analyze("metric_name,timestamp,metric_value,status\n" + rows)
        self.assertEqual(
            (counts(report), alarms(report)), ([("http_req_duration", {}, 160), ("vus", {}, 160)], [])
        )

    def test_dmon_has_two_headers_and_may_have_a_date(self):
        header = "#Date      Time      gpu  pwr  mtemp  sm \n#YYYYMMDD  HH:MM:SS  Idx    W      C   % \n"
        rows = " 20260302  09:00:01    0  286      -  95 \n 20260302  09:00:01    1  223      -  83 \n"
        report = self.analyze((header + rows) * 2, "--limit", "pwr>250")
        self.assertEqual(
            [(each["name"], each["labels"]["gpu"], each["unit"], each["count"]) for each in report["series"]],
            [("pwr", "0", "W", 2), ("sm", "0", "%", 2), ("pwr", "1", "W", 2), ("sm", "1", "%", 2)],
        )
        self.assertEqual(alarms(report), [("pwr", None, 1772442001)])

    def test_rows_that_share_their_times_are_told_apart(self):
        rows = "".join(f"{1772442000 + second},{name},5\n" for second in range(4) for name in ("/a", "all"))
        self.assertEqual(
            counts(self.analyze("Timestamp,Name,95%\n" + rows)),
            [("95%", {"Name": name}, 4) for name in ("/a", "all")],
        )


if __name__ == "__main__":
    unittest.main()
