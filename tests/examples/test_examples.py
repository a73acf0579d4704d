"""The examples do what they say. test_manual.py checks what the manual shows of them."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

BIN = Path(os.environ["RINGTAP_BUILD"]) / "bin"
SOURCE = Path(os.environ["RINGTAP_SOURCE"])


def run(name, *arguments):
    return subprocess.run([BIN / name, *arguments], capture_output=True, text=True, check=True)


class Examples(unittest.TestCase):
    def test_the_training_loop_rolls_back_once_and_finishes(self):
        output = run("training_loop").stdout
        (alarm,) = re.findall(r"ALARM: training.step.loss spiked to \S+ at step (\d+)", output)
        self.assertIn(int(alarm), range(1100, 1110))
        (rolled_back_at,) = re.findall(r"step +(\d+): rolling back to the checkpoint of step 1000", output)
        # Every anomaly, of any series, belongs to the faulty steps: the rollback itself raised none.
        for step in re.findall(r" at step (\d+)[ ,]", output):
            self.assertIn(int(step), range(1100, int(rolled_back_at) + 1))
        self.assertIn("2,000 steps to epoch 4, 8 checkpoints, 1 rollback", output)
        self.assertGreater(float(re.findall(r"accuracy ([\d.]+)%", output)[-1]), 88)
        self.assertIn('activation_max{worker="1"}', output)
        self.assertRegex(output, r"Events: ([\d,]+) emitted, \1 delivered, 0 dropped\nCost: ")

    def test_the_quick_start_finds_its_spike(self):
        done = run("quick_start")
        (line,) = done.stdout.splitlines()
        self.assertIn("at step 700", line)
        self.assertEqual(done.stderr, "")

    def test_the_c_loop_finds_its_spike(self):
        done = run("c_loop")
        (line,) = done.stdout.splitlines()
        self.assertIn("at step 700", line)
        self.assertEqual(done.stderr, "")

    def test_the_custom_event_is_handled_analysed_and_logged(self):
        done = run("custom_event")
        self.assertEqual(done.stdout, "1024 rows; longest wait 0.012 s\n")
        self.assertIn("loaded 512 rows of wiki in 80 µs (cached)", done.stderr)

    def test_the_sink_appends_the_anomalies_that_the_reader_finds_in_the_recording(self):
        with tempfile.TemporaryDirectory() as directory:
            for _ in range(2):
                run("ringtap", "run", "-q", "-o", directory, "--", BIN / "custom_sink", f"{directory}/lines")
            written = [json.loads(line) for line in Path(directory, "lines").read_text().splitlines()]
            found = run("read_recording", directory).stdout.splitlines()
        self.assertEqual([(each["kind"], each["step"]) for each in written], [("nonfinite", 42)] * 2)
        self.assertEqual(len(found), 2)
        for line in found:
            self.assertRegex(line, r"^critical: .*reward.* at step 42")

    def test_hedging_keeps_to_its_budget_and_cancels_the_losers(self):
        rows = {
            line.split()[0]: line.replace("%", "").split()[1:]
            for line in run("hedged_requests").stdout.splitlines()
        }
        waiting, hedged = ([float(cell) for cell in rows[name]] for name in ("waiting", "hedged"))
        self.assertEqual(waiting[3:], [0, 0, 0])
        self.assertTrue(0 < hedged[3] <= 10.7, hedged)  # with the credit that it starts from
        self.assertTrue(0 < hedged[5] <= 13, hedged)  # likewise, of tokens
        self.assertAlmostEqual(hedged[4], hedged[3] / 100 * 5000, delta=3)  # one loser for each backup

    def test_the_staged_experiment_has_its_stages_regularizers_and_votes(self):
        output = run("staged_experiment").stdout
        self.assertRegex(output, r'Experiment "ridge"\n  completed, stages finished 2\n  fit, completed')
        self.assertRegex(output, r"evaluate, completed, duration .*, 9\d of 100 right")
        self.assertRegex(output, r"computations 300, regularizer share \d")
        self.assertEqual(output.count('Regularizer "l2'), 3)
        self.assertIn("votes 100, mean models 3", output)

    def test_the_table_of_events_is_what_the_command_lists(self):
        events = json.loads(run("ringtap", "events", "--json").stdout)["events"]
        bold = {"measurement": "**{}**"}
        listed = {
            event["name"]: (
                ", ".join(bold.get(f["role"], "{}").format(f["name"]) for f in event["fields"]),
                event["level"],
            )
            for event in events
        }
        rows = re.findall(
            r"^\| `\w+::\w+` \| `(\S+)` \| ?(.*?) \| (\w+) \|$", (SOURCE / "docs/events.md").read_text(), re.M
        )
        self.assertEqual({name: (fields, level) for name, fields, level in rows}, listed)
        text = run("ringtap", "events").stdout
        self.assertEqual(re.findall(r"^(\S+) \(", text, re.M), list(listed))
        self.assertRegex(text, r"time_to_first_token +duration +measurement, in s")


if __name__ == "__main__":
    unittest.main()
