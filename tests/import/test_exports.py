"""`ringtap analyze` on JSON, and on the files that known tools write."""

import json
import tempfile
import unittest
from pathlib import Path

from command import DATA, FileCase, needs_data, ringtap

RECORDS = [
    {"step": 10, "loss": 2.5, "gpu": {"temp": 60}, "note": "start"},
    {"step": 20, "loss": 2.25, "gpu": {"temp": None}},
    {"step": 30, "loss": float("nan"), "gpu": {"temp": 62}, "shape": [1, [2], {"a": 3}]},
    {"step": 40, "loss": float("-inf"), "accuracy": 0.5},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
LISTS = {
    "step": [10, 20, 30, 40],
    "loss": [record["loss"] for record in RECORDS],
    "gpu": {"temp": [60, None, 62, None]},
    "accuracy": [None, None, None, 0.5],
}
TABLE = "step,loss,gpu.temp,accuracy\n10,2.5,60,\n20,2.25,,\n30,nan,62,\n40,-inf,,0.5\n"


def counts(report):
    return [(series["name"], series["labels"], series["count"]) for series in report["series"]]


@needs_data
class RealExports(FileCase):
    def export(self, name):
        return self.report(ringtap("analyze", f"{DATA}/exports/{name}", "--json"))

    def test_lightning(self):
        found = {
            (a["series"], a["kind"], a["step"]) for a in self.export("lightning_metrics_nan.csv")["anomalies"]
        }
        self.assertEqual(found, {("train_gen_loss", "nonfinite", 0), ("train_disc_loss", "nonfinite", 1)})
        self.assertEqual(
            {name: count for name, _, count in counts(self.export("lightning_metrics_sparse.csv"))},
            {"epoch": 840, "val_acc": 700, "val_loss": 700, "train_loss": 140},
        )

    def test_hugging_face(self):
        report = self.export("trainer_state.json")
        history = json.loads(Path(f"{DATA}/exports/trainer_state.json").read_text())["log_history"]
        self.assertEqual(
            {name for name, _, _ in counts(report)}, {key for log in history for key in log} - {"step"}
        )
        found = {a["series"]: a["kind"] for a in report["anomalies"] if "overfits" in a["message"]}
        self.assertEqual(found, {f"eval_g{group}_loss": "drift" for group in range(6)})

    def test_weights_and_biases(self):
        series = self.export("wandb_export.csv")["series"]
        self.assertEqual(
            [(each["name"][-10:], each["preset"]) for each in series], [("train/loss", "loss")] * 8
        )

    def test_nvidia_smi(self):
        series = {each["name"]: each for each in self.export("nvidia_smi.csv")["series"]}
        self.assertEqual(
            (series["memory.used [MiB]"]["max"], series["memory_usage"]["max"]), (1094, 1094 / 32768)
        )
        bare = self.export("nvidia_smi_noheader.csv")["series"]
        self.assertEqual(
            [(each["unit"], each["count"]) for each in bare],
            [(u, 1923) for u in ["%", "%", "MiB", "MiB", "", "W"]],
        )


class Json(FileCase):
    def test_each_form_gives_the_result_of_the_same_table(self):
        state = {
            "epoch": 3,
            "best": {"loss": 1},
            "other": [{"x": 1}],
            "log_history": RECORDS,
            "steps": [{"x": 1}],
        }
        forms = {
            "lines": LINES,
            "CRLF, a mark and empty lines": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
            "a program's other output": "Starting, seed 4\n" + LINES + 'done\n{"step": 50, "lo',
            "numbers in quotes": LINES.replace("2.5", '"2.5"').replace("30", '" 30"'),
            "commas left over": LINES.replace("}\n", ", },\n"),
            "a list": json.dumps(RECORDS),
            "an indented list": json.dumps(RECORDS, indent=2),
            "a list with a record on each line": "[" + LINES.strip().replace("\n", ",\n") + "]",
            "indented objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
            "a trainer's state": json.dumps(state, indent=2),
            "the same on one line": json.dumps(state),
            "a list for each key": json.dumps(LISTS),
            "the same, indented": json.dumps(LISTS, indent=2),
            "any list of records": json.dumps({"version": 2, "rows": RECORDS}),
        }
        expected = self.analyze(TABLE)
        self.assertEqual(counts(expected), [("loss", {}, 2), ("gpu.temp", {}, 2), ("accuracy", {}, 1)])
        for name, text in forms.items():
            with self.subTest(name):
                is_torn = name == "a program's other output"
                self.assertEqual(self.analyze(text) | {"notes": []}, expected | {"has_gaps": is_torn})

    def test_what_is_left_out_is_named(self):
        notes = self.analyze(LINES + "Traceback\n")["notes"]
        for note, words in zip(notes, ['"Traceback" on line 5', '"note"', '"shape"'], strict=True):
            self.assertIn(words, note)

    def test_a_key_may_come_late_in_a_long_file(self):
        text = "".join(f'{{"step": {step}, "x": 1, "pad": "{"x" * 999}"}}\n' for step in range(4000))
        report = self.analyze(text + '{"step": 4000, "val_loss": NaN}')
        self.assertEqual(counts(report), [("x", {}, 4000), ("val_loss", {}, 0)])
        self.assertEqual(report["anomalies"][0]["step"], 4000)

    def test_bad_json_and_the_limits_are_refused_by_name(self):
        for text, cause in [
            (json.dumps(RECORDS, indent=1)[:-9], "cut short"),
            ('[\n{"a": 1},\n{"a" 2}\n]', "line 3: this is not valid JSON"),
            ('{"loss": [[1, 2], [3]]}', '"loss" is left out'),
            ("[" * 100_000, "limit of 64"),
            (LINES + '{"a":' * 100 + "1" + "}" * 100, "limit of 64"),
            (LINES + '{"a": "' + "x" * 5_000_000, "1 MiB"),
            ('[{"a": "' + "x" * 5_000_000, "1 MiB"),
            ("".join(f'{{"key{i}": 1}}\n' for i in range(5000)), "4,096"),
        ]:
            with self.subTest(cause):
                self.assert_refused(self.run_on(text), cause)


class Tools(FileCase):
    def test_tensorboard_has_the_tag_in_the_name_of_the_file(self):
        rows = [[1.7e9 + step, step, 2] for step in range(3)]
        table = "Wall time,Step,Value\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
        with tempfile.TemporaryDirectory() as folder:
            for name, text in [("run-lr_3-tag-train_loss.csv", table), ("val_loss.json", json.dumps(rows))]:
                Path(folder, name).write_text(text)
                series = self.report(ringtap("analyze", Path(folder, name), "--json"))["series"]
                self.assertEqual([(each["name"], each["preset"]) for each in series], [("Value", "loss")])

    def test_a_row_for_each_sample_is_split_by_name_and_run(self):
        rows = [f"{run},{key},{step},1\n" for run in "ab" for key in ["loss", "lr"] for step in range(3)]
        report = self.analyze("run_id,key,step,value\n" + "".join(rows))
        self.assertEqual(
            counts(report), [(key, {"run_id": run}, 3) for run in "ab" for key in ["loss", "lr"]]
        )
        many = "key,value\n" + "a,1\n" * 1000 + "".join(f"k{i},1\n" for i in range(20_000))
        self.assert_refused(self.run_on(many), "16,384")

    def test_runs_that_share_their_steps_are_told_apart(self):
        for column, values in [("model", "ab"), ("seed", "12")]:
            rows = "".join(f"{value},{step},1\n" for step in range(4) for value in values)
            report = self.analyze(f"{column},step,loss\n{rows}")
            self.assertEqual(counts(report), [("loss", {column: value}, 4) for value in values])

    def test_steps_that_start_again_in_each_epoch_are_no_rollback(self):
        rows = "".join(f"{i // 100},{i % 100},{9 if i == 500 else 2 + i % 3 / 100}\n" for i in range(600))
        self.assertEqual([a["row"] for a in self.analyze("Epoch,step,loss\n" + rows)["anomalies"]], [500])

    def test_pandas_python_and_markdown_as_they_print(self):
        for text, name in [
            (",0\n0,2.5\n1,2.4\n", "0"),
            ("{'loss': 2.5}\n{'loss': 2.4}\n", "loss"),
            ("| step | loss |\n|---|--:|\n| 1 | 2.5 |\n| 2 | 2.4 |\n", "loss"),
        ]:
            self.assertEqual(counts(self.analyze(text)), [(name, {}, 2)])

    def test_nvidia_smi_has_series_for_each_gpu_and_its_ratios_have_limits(self):
        header = "index, utilization.gpu [%], memory.used [MiB], memory.total [MiB], "
        header += "power.draw [W], power.limit [W]\n"
        rows = "0, 99 %, 100 MiB, 1000 MiB, 297.00 W, 300.00 W\n1, 5 %, 900 MiB, 1000 MiB, [N/A], 300.00 W\n"
        report = self.analyze(header + rows * 3)
        found = [(p["series"], p["labels"]["index"], p["hint"] or p["type"]) for p in report["patterns"]]
        self.assertEqual(
            found,
            [
                ("gpu_utilization", "0", "memory_layout"),
                ("gpu_utilization", "0", "threshold"),
                ("power_consumption", "0", "threshold"),
                ("memory_usage", "1", "threshold"),
            ],
        )
        self.assertEqual(report["events"]["emitted"], 27)

    def test_units_in_cells_are_converted_to_the_first_or_left_out(self):
        report = self.analyze("wait;share\n900 ms;1,5%\n1,25s;2 %\n3 MiB;3\n7;4\n")
        self.assertEqual(
            [(s["unit"], s["min"], s["max"]) for s in report["series"]], [("ms", 7, 1250), ("%", 1.5, 4)]
        )
        self.assertIn('"3 MiB" on line 4', report["notes"][0])

    def test_requests_are_watched_by_time_per_token_and_a_clock_not_at_all(self):
        tokens = [10 + row % 7 if row < 500 else 400 for row in range(1000)]
        rows = [f"{row + 1},{count * (20 + row % 3)},{count}\n" for row, count in enumerate(tokens)]
        report = self.analyze("elapsed,latency_ms,output_tokens\n" + "".join(rows))
        self.assertEqual(
            [s["name"] for s in report["series"] if s["preset"] == "latency"], ["latency_ms_per_token"]
        )
        self.assertEqual(report["anomalies"], [])


if __name__ == "__main__":
    unittest.main()
