"""What the tests of the command share: running it, and the program that it records."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

RINGTAP = Path(os.environ["RINGTAP_BUILD"]) / "bin" / "ringtap"
HOST = RINGTAP.with_name("test_host")
IS_OPTIMISED = "-O2" in os.environ.get("RINGTAP_FLAGS", "-O2")
DATA = os.environ.get("RINGTAP_TEST_DATA")
needs_data = unittest.skipUnless(DATA, "set RINGTAP_TEST_DATA to the folder of real data")


def execute(*command, **environment):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def ringtap(*arguments, **environment):
    return execute(RINGTAP, *arguments, **environment)


class CommandCase(unittest.TestCase):
    def report(self, done):
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout, parse_constant=self.fail)

    def assert_refused(self, done, cause):
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn(cause, done.stderr)


class FileCase(CommandCase):
    def run_on(self, content, *arguments):
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            return ringtap("analyze", file.name, *arguments)

    def analyze(self, content, *arguments):
        return self.report(self.run_on(content, "--json", *arguments))


class RecordingCase(CommandCase):
    """Has a run's directory and shared memory of its own, in the environment."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.directory = self.root / "run"
        self.shm = self.root / "shm"
        self.shm.mkdir()
        os.environ.update(
            RINGTAP_DIR=str(self.directory), RINGTAP_SHM_DIR=str(self.shm), RINGTAP_OVERFLOW="block"
        )

    def start(self, *command):
        """Returns once the host has come to its `wait`, which closing its input ends."""
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.assertIn("ready\n", process.stdout)
        return process

    def analyze(self):
        return self.report(ringtap("analyze", self.directory, "--json"))

    def export(self, *arguments):
        done = ringtap("export", self.directory, *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def events(self, *arguments):
        lines = self.export("--to", "jsonl", *arguments).split("\n")[:-1]
        return [json.loads(line, parse_constant=self.fail) for line in lines]

    def steps(self, *arguments):
        return [event["fields"]["step"] for event in self.events("--name", "training.step", *arguments)]
