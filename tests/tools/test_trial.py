"""`ringtap overhead -- COMMAND`: what it switches, what it leaves alone, and what it makes of timings."""

import json
import math
import os
import random
import signal
import statistics
import sys
import unittest

from command import HOST, RINGTAP, RecordingCase, execute, ringtap

# A shell's background job ignores Ctrl-C, and the commands would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Stands for a program: writes pairs of steps, as nanoseconds on and off, by the layout in trial_file.hpp.
WRITER = """
import json, os, struct, sys
with open(os.environ["RINGTAP_TRIAL"], "r+b") as file:
    file.seek(16)
    file.write(struct.pack("Q", 1))
    file.seek(64 + 8192)
    file.write(struct.pack("4Q", 1, 0, 1000, 15))
    for on, off in json.loads(sys.argv[1]):
        file.write(struct.pack("4Q", int(on), int(off), 4, 0))
"""


def measure(*command, **environment):
    return ringtap("overhead", "--json", "--", *command, **environment)


class Switching(RecordingCase):
    def test_half_of_the_steps_are_left_out_with_their_arguments_and_their_other_events(self):
        done = measure(HOST, "paced=400")
        report, steps = self.report(done), self.steps()
        self.assertEqual(steps[:8], list(range(8)))
        self.assertAlmostEqual(len(steps), 204, delta=20)
        self.assertIn(f"computed {len(steps)}\n", done.stderr)
        self.assertEqual([each["fields"]["value"] for each in self.events("--name", "seen")], steps)
        self.assertEqual(report["events"], {"emitted": 2 * len(steps) + 2, "dropped": 0})
        self.assertEqual((report["unit"], report["measured"], report["monitors"]), ("step", "wall_time", 1))
        self.assertGreater(report["typical"]["estimate"], 0)  # an argument sleeps for ten times the step
        self.assertTrue(all(figure > 0 for figure in report["consumer"].values()))

        self.assertIn("half of this run's events are left out", done.stderr)
        analysis = self.analyze()
        self.assertIn("ringtap.overhead", analysis["config"])
        self.assertIn("left out half of its events", " ".join(analysis["notes"]))
        self.assertTrue(analysis["has_gaps"])
        self.assertEqual(len(self.events("--name", "training.stop")), 1)

    def test_the_ranks_of_a_job_leave_out_the_same_steps_and_another_run_others(self):
        script = f"RANK=0 {HOST} paced=200 & RANK=1 {HOST} paced=200; wait"
        for _ in range(2):
            self.assertEqual(self.report(measure("sh", "-c", script))["monitors"], 2)
        by_stream = {}
        for event in self.events("--name", "training.step"):
            by_stream.setdefault(event["stream"], []).append(event["fields"]["step"])
        first, second, third, fourth = by_stream.values()
        self.assertEqual((first, third), (second, fourth))
        self.assertNotEqual(first, third)

    def test_a_forked_child_begins_with_its_emits_on(self):
        """One of the two forks is in an off stretch: they are in the two halves of the first pair."""
        report = self.report(
            measure(HOST, "steps=10", "fork", "name=a", "steps=4", "fork", "name=b", "paced=150")
        )
        self.assertEqual(report["monitors"], 4)
        self.assertEqual(len(self.events("--name", "shop.request")), 5)  # of 6: the parent leaves out one

    def test_a_category_that_the_program_switches_off_stays_off(self):
        self.report(measure(HOST, "disable=user", "paced=150"))
        self.assertEqual(self.events("--name", "seen"), [])
        self.assert_refused(measure(HOST, "disable=training", "paced=150"), "no steps and no requests")

    def test_gaps_raise_no_alarm_then_or_later_but_a_nan_does(self):
        settings = {"RINGTAP_LIMITS": "seen:rate<1000000/s over 1s", "RINGTAP_STALL_SECONDS": "0.001"}
        done = measure(HOST, "types", "paced=2000", RINGTAP_PRESETS="*=zscore:3", **settings)
        self.assertEqual(done.returncode, 0, done.stderr)
        live = {each["fields"]["kind"] for each in self.events("--name", "ringtap.anomaly")}
        self.assertEqual((live, {each["kind"] for each in self.analyze()["anomalies"]}), ({"nonfinite"},) * 2)

    def test_a_server_is_measured_until_ctrl_c_and_its_requests_stay_whole(self):
        process = self.start(
            "sh", "-c", 'exec "$@" 3>&1 1>&2 2>&3', "sh", RINGTAP, "overhead", "--json", "--",
            HOST, "serve=14000", "flush", "wait",
        )  # fmt: skip
        process.send_signal(signal.SIGINT)
        report = json.loads(process.stderr.read())
        self.assertEqual((process.wait(), report["status"]), (-signal.SIGINT, 128 + signal.SIGINT))
        self.assertEqual((report["unit"], report["measured"]), ("request", "cpu_time"))
        ringtap("recover", self.directory)
        (model,) = self.analyze()["inference"]
        self.assertEqual(model["in_flight"], 0)
        self.assertAlmostEqual(model["tokens"], 4 * model["requests"], delta=12)  # but for the last three
        self.assertGreater(report["timed"], model["requests"] / 2)


class Messages(RecordingCase):
    def test_it_says_why_nothing_was_measured(self):
        self.assert_refused(measure("true"), "made no ringtap::Monitor")
        self.assert_refused(measure(HOST, "types"), "no steps and no requests")
        self.assert_refused(measure(HOST, "paced=30"), "too short")
        self.assert_refused(ringtap("overhead", "true"), "after two dashes")
        self.assert_refused(ringtap("overhead", "--"), "after two dashes")
        self.assert_refused(measure("true", TMPDIR=str(self.root / "missing")), "cannot make")

    def test_a_command_that_fails_gives_its_status_and_leaves_no_file(self):
        done = measure("no-such-program", TMPDIR=str(self.shm))
        self.assertEqual((done.returncode, done.stdout, os.listdir(self.shm)), (127, "", []))
        self.assertRegex(done.stderr, r'cannot run "no-such-program": No such file or directory\n$')
        done = ringtap("overhead", "--", HOST, "paced=150", "exit=3")
        self.assertEqual(done.returncode, 3)
        self.assertIn("exited with status 3", done.stderr)
        self.assertRegex(done.stdout, r"^computed \d+\n\nSlowdown: ")

    def test_a_process_that_cannot_use_the_file_says_so_and_emits_all(self):
        (self.root / "other").write_text("text")
        for name in ("missing", "other"):
            done = execute(HOST, "steps=100", RINGTAP_TRIAL=str(self.root / name))
            self.assertIn("this process is not measured", done.stderr)
        self.assertEqual(len(self.steps()), 200)


class Estimates(RecordingCase):
    def run_on(self, pairs, *options):
        return ringtap("overhead", *options, "--", sys.executable, "-c", WRITER, json.dumps(pairs))

    def noisy_pairs(self, cost, spread):
        """They drift to double their time, and one stretch in 20 takes five times as long."""
        draw = random.Random(1)

        def time(index):
            return (1e6 + 2500 * index) * draw.lognormvariate(0, spread) * (5 if draw.random() < 0.05 else 1)

        return [(time(index) * (1 + cost(index)), time(index)) for index in range(400)]

    def test_the_figures_are_those_of_the_textbook(self):
        ratios = [0.5, 0.99, 1.0, 1.01, 1.02, 1.02, 1.03, 1.05, 1.06, 3.0]
        report = self.report(self.run_on([(round(1e6 * each), 1e6) for each in ratios], "--json"))
        logs = [math.log(each) for each in ratios[2:8]]
        error = math.sqrt(9 * statistics.variance(logs + 2 * [logs[0], logs[-1]]) / (6 * 5))
        t_of_5, t_of_9 = 4.032143, 3.249836  # at 0.995
        self.assertAlmostEqual(
            report["typical"]["high"], math.expm1(statistics.mean(logs) + t_of_5 * error), 5
        )
        low = statistics.mean(ratios) - 1 - t_of_9 * statistics.stdev(ratios) / math.sqrt(10)
        self.assertAlmostEqual(report["overall"]["low"], low, 5)
        self.assertEqual((report["seconds_each"], report["timed"]), (0.00025, 80))
        self.assertEqual((report["consumer"]["cpu"], report["consumer"]["cpu_at_most"]), (0.015, 0.03))

    def test_a_small_cost_is_told_from_none_through_drift_and_heavy_tails(self):
        for cost, verdict in ((0.02, "slower"), (0, "none_seen"), (-0.02, "faster")):
            report = self.report(self.run_on(self.noisy_pairs(lambda _, c=cost: c, 0.02), "--json"))
            self.assertEqual(report["verdict"], verdict)
            self.assertTrue(
                cost - 0.01 < report["slowdown"]["low"] < cost < report["slowdown"]["high"] < cost + 0.01
            )

    def test_a_rare_large_cost_is_not_trimmed_away(self):
        pairs = self.noisy_pairs(lambda index: 10 * (index % 10 == 0), 0.02)
        report = self.report(self.run_on(pairs, "--json"))
        self.assertLess(report["typical"]["high"], 0.02)
        self.assertTrue(0.3 < report["slowdown"]["low"] < 1 < report["slowdown"]["high"])
        self.assertIn("The cost is uneven", self.run_on(pairs).stdout)

    def test_one_long_pause_on_either_side_is_no_finding(self):
        steady = [(1e6 + 1000 * (index % 7), 1e6 + 1000 * (index * 3 % 7)) for index in range(100)]
        for pause in ((1e9, 1e6), (1e6, 1e9)):
            report = self.report(self.run_on([*steady, pause], "--json"))
            self.assertEqual((report["verdict"], report["is_uneven"]), ("none_seen", False))
            self.assertTrue(-1 <= report["overall"]["low"] < 0 < report["overall"]["high"])

    def test_it_says_when_the_noise_allows_no_answer(self):
        text = self.run_on(self.noisy_pairs(lambda _: 0, 0.5)).stdout
        self.assertRegex(text, r"Slowdown: unknown; .*\nThe noise allows no answer. .* \d+ times as long")


if __name__ == "__main__":
    unittest.main()
