"""Spin checks every interleaving of rings.pml, and must find each mistake that is made in it on purpose."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

MODEL = Path(__file__).with_name("rings.pml")


def verify(*definitions, optimise="-O0"):
    with tempfile.TemporaryDirectory() as folder:

        def run(*command):
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout

        run("spin", *[f"-D{definition}" for definition in definitions], "-a", MODEL)
        run("gcc", optimise, "-DSAFETY", "-o", "pan", "pan.c")
        return run("./pan", "-m100000")


@unittest.skipUnless(shutil.which("spin"), "install spin")
class Model(unittest.TestCase):
    def test_the_protocol_holds_in_every_interleaving(self):
        for rings in [1, 2]:
            with self.subTest(rings=rings):
                report = verify(f"RINGS={rings}", optimise="-O1")
                self.assertIn("errors: 0", report)
                self.assertNotRegex(report, "Search not completed|max search depth too small")
                self.assertEqual(re.findall(r"\((\d+) of \d+ states\)", report), ["0"] * 3, report)

    def test_each_mistake_is_found(self):
        mistakes = set(re.findall(r"BREAK_\w+", MODEL.read_text()))
        self.assertGreaterEqual(len(mistakes), 10)
        for mistake in sorted(mistakes):
            with self.subTest(mistake):
                self.assertRegex(verify(mistake), r"pan:1: (assertion violated|invalid end state)")


if __name__ == "__main__":
    unittest.main()
