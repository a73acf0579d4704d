"""`ringtap run` with a program that has never heard of ringtap: its output is watched, and left as it is."""

import fcntl
import json
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
import unittest

from command import HOST, RINGTAP
from exporting import ExportCase

RUN = [RINGTAP, "run", "-q", "--"]

# It flushes nothing, and waits for its input after the bad step.
TRAINING = """
import math, sys
for step in range(90):
    print(f"step {step} loss {2 + 3 * math.exp(-step / 40) + math.sin(step) / 50 + 3 * (step == 80):.4f}")
sys.stdin.readline()
"""

# Bytes of every value, a bar, what it can learn of its outputs, and a status.
AWKWARD = """
import os, sys
for descriptor in (1, 2, 1, 2):
    size = os.get_terminal_size(descriptor) if os.isatty(descriptor) else None
    os.write(descriptor, b"\\r5%|#| 1/20\\n" + bytes(range(256)) * 600 + f"{descriptor} {size}".encode())
sys.exit(7)
"""


def resize(terminal, rows, columns):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def read_until(terminal, text=None):
    shown = b""
    try:
        while text is None or text not in shown:
            shown += os.read(terminal, 65536)
    except OSError:  # which is how a terminal ends
        pass
    return shown


class OutputCase(ExportCase):
    def launch(self, *command, terminal=None, **environment):
        environment = os.environ | {"RINGTAP_SHM_DIR": str(self.root), "RINGTAP_DIR": ""} | environment
        environment.pop("PYTHONUNBUFFERED", None)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal or subprocess.PIPE)
        process = subprocess.Popen(command, cwd=self.root, env=environment, **streams)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def on_terminal(self, *command):
        terminal, its_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        resize(terminal, 31, 97)
        process = self.launch("setsid", "--ctty", *command, terminal=its_end)
        os.close(its_end)
        return process, terminal


class Untouched(OutputCase):
    def test_in_two_pipes_in_one_and_in_a_file(self):
        for script in ('"$@"', '"$@" 2>&1', '"$@" > log 2>&1; status=$?; cat log; exit $status'):
            plain, watched = (
                self.launch("sh", "-c", script, "sh", *run, sys.executable, "-c", AWKWARD)
                for run in ([], RUN)
            )
            self.assertEqual((watched.communicate(), watched.wait()), (plain.communicate(), 7), script)
        self.assertFalse((self.root / "runs").exists())

    def test_on_a_terminal(self):
        shown = []
        for run in ([], RUN):
            process, terminal = self.on_terminal(*run, sys.executable, "-c", AWKWARD)
            shown.append((read_until(terminal), process.wait()))
        self.assertIn(b"columns=97, lines=31", shown[0][0])
        self.assertEqual(shown[1], shown[0])

    def test_the_terminals_new_size_and_its_keys_reach_the_command(self):
        script = (
            "import os, signal\nsignal.signal(signal.SIGINT, signal.SIG_DFL)\n"
            "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])\n"
            "while not print(os.get_terminal_size()): signal.sigwait([signal.SIGWINCH])"
        )
        process, terminal = self.on_terminal(
            "env", "--default-signal=INT", *RUN, sys.executable, "-c", script
        )
        read_until(terminal, b"columns=97")
        resize(terminal, 31, 55)
        read_until(terminal, b"columns=55")
        os.write(terminal, b"\x03")
        self.assertEqual(process.wait(), 128 + signal.SIGINT)

    def test_a_reader_that_has_gone_is_a_broken_pipe(self):
        process = self.launch(*RUN, "yes")
        process.stdout.close()
        self.assertEqual(process.wait(), 128 + signal.SIGPIPE)

    def test_a_process_that_is_left_running_keeps_its_output(self):
        process = self.launch(*RUN, "sh", "-c", "exec 3<&0; (read _ <&3; echo late) & echo early")
        self.assertEqual(process.wait(), 0)
        self.assertEqual(process.communicate(b"\n"), (b"early\nlate\n", b""))

    def test_it_can_be_left_alone(self):
        process = self.launch(
            "sh", "-c", '"$0" run -q --ignore-output -- readlink /proc/self/fd/1 > log', RINGTAP
        )
        process.wait()
        self.assertEqual((self.root / "log").read_text().strip(), str((self.root / "log").resolve()))


class Alarms(OutputCase):
    def test_a_bad_step_is_printed_and_posted_while_the_program_runs(self):
        hook = self.receiver()
        settings = {"RINGTAP_WEBHOOK": hook.url, "RINGTAP_WEBHOOK_FORMAT": "json"}
        process = self.launch(RINGTAP, "run", "--", sys.executable, "-c", TRAINING, **settings)
        self.assertRegex(process.stderr.readline(), b"^ringtap: critical spike: loss spiked .* at step 80 ")
        self.assertEqual([each["step"] for each in json.loads(hook.next().body)["anomalies"]], [80])
        printed, summary = process.communicate()
        self.assertEqual((process.returncode, printed.count(b"\n")), (0, 90))
        self.assertRegex(summary.decode(), r"1 anomaly(?s:.*)loss +\S+ +90 ")

    def test_output_that_stops_is_told_and_so_is_its_return(self):
        script = (
            'for step in $(seq 15); do echo "step $step loss 1.5"; sleep 0.03; done; read _; echo step 16'
        )
        process = self.launch(*RUN, "sh", "-c", script, RINGTAP_STALL_SECONDS="1")
        self.assertRegex(
            process.stderr.readline(), b"critical stall: the output has been silent .* since step 15"
        )
        self.assertEqual(process.communicate()[1], b"ringtap: resolved: the output goes on.\n")

    def test_a_program_that_records_is_not_told_of_twice(self):
        process = self.launch(*RUN, "sh", "-c", '"$0" steps=1; echo "loss: nan"', HOST)
        self.assertEqual(process.communicate(), (b"loss: nan\n", b""))
        self.assertIn(b"loss is NaN", self.launch(*RUN, "echo", "loss: nan").communicate()[1])


if __name__ == "__main__":
    unittest.main()
