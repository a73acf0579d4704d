"""`ringtap compare`."""

import unittest

from command import HOST, RecordingCase, execute, ringtap


class Compare(RecordingCase):
    def record(self, name, config, *actions, **environment):
        directory = self.root / "sweep" / name
        execute(HOST, *actions, RINGTAP_DIR=str(directory), RINGTAP_CONFIG=config, **environment)

    def test_a_directory_of_runs_gives_a_row_each_with_the_settings_that_differ(self):
        self.record("a", "lr=0.1, seed=1, api_key=hush", "steps=100")
        for rank in "01":
            self.record("b", "lr=\x1b[2J,seed=1,warm=yes,api_key=other", "steps=800", RANK=rank)
        self.assertEqual(
            [line.split() for line in ringtap("compare", self.root / "sweep").stdout.splitlines()[:3]],
            [
                ["run", "lr", "warm", "training.step.loss", "steps", "status", "anomalies"],
                ["a", "0.1", "-", "2.0469", "(2)", "100", "completed", "0"],
                ["b", "\\x1b[2J", "yes", "2.1094", "(2)", "800", "completed", "1,", "critical"],
            ],
        )
        first = self.report(ringtap("compare", self.root / "sweep", "--json"))["runs"][0]
        self.assertEqual(first["config"], {"lr": "0.1", "seed": "1", "api_key": "(hidden)"})
        self.assertEqual(first["results"]["training.step.loss"], {"last": 2 + 3 / 64, "best": 2})

    def test_files_are_runs_too_and_bad_input_is_named(self):
        for name, scores in (("x.csv", "0.5\n2,0.7"), ("y.csv", "0.9\n2,0.6")):
            (self.root / name).write_text(f"step,accuracy\n1,{scores}\n")
        done = ringtap("compare", self.root / "x.csv", self.root / "y.csv")
        self.assertRegex(done.stdout, r"x.csv +0.7 \(0.7\) +0\n +y.csv +0.6 \(0.9\)")
        self.assert_refused(ringtap("compare", self.root / "x.csv", self.root / "z.csv"), "z.csv")
        self.assertIn("use pairs", execute(HOST, RINGTAP_CONFIG="fast").stderr)


if __name__ == "__main__":
    unittest.main()
