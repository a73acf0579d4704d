"""`ringtap top`: as one frame of text, and in a real terminal."""

import json
import shlex
import subprocess
import unicodedata
import unittest

from command import HOST, RINGTAP, RecordingCase, execute, ringtap
from exporting import wait_for

HAS_FTXUI = b"ftxui" in RINGTAP.read_bytes()
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e" + "界" * 60


def columns_of(line):
    return sum(1 + (unicodedata.east_asian_width(each) == "W") for each in line)


class TopCase(RecordingCase):
    def event_lines(self):
        lines = []
        for step in range(200):
            parts = {"data": 0.01, "forward": 0.03, "backward": 0.05, "optimizer": 0.01, "step": step}
            request = {"model": "small", "duration": 0.25, "span": step + 1}
            for event, fields in (("training.parts", parts), ("inference.stop", request)):
                lines.append(json.dumps({"time": 1e9 + step, "event": event, "fields": fields}) + "\n")
        (self.root / "events.jsonl").write_text("".join(lines))
        return self.root / "events.jsonl"


class Once(TopCase):
    def frame(self, path):
        done = ringtap("top", path, "--once")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertLessEqual(max(map(columns_of, done.stdout.splitlines())), 80)
        return done.stdout

    def test_it_has_a_curve_each_rank_and_the_incident(self):
        for rank in range(2):
            execute(HOST, "steps=800", RANK=str(rank))
        frame = self.frame(self.directory)
        self.assertRegex(frame, r"ended, step 799, 1 incident\n")
        self.assertRegex(frame, r"\ntraining.step.loss +2.1094 +[▁▂]+█▁+\n")
        self.assertRegex(frame, r"\n1 +ended +799 +2.1094 ")
        self.assertIn("as on all 2 ranks", frame)

    def test_it_has_a_steps_parts_and_the_requests(self):
        frame = self.frame(self.event_lines())
        self.assertIn("a step takes 100 ms: data 10%, forward 30%, backward 50%, optimizer 10%", frame)
        self.assertRegex(frame, r"\nsmall +200 +0 +0 +2\d\d(\.\d+)? ms")

    def test_users_text_has_no_control_code(self):
        host = self.start(HOST, f"name={HOSTILE}", "flush", f"hang={HOSTILE}")
        wait_for(lambda: "\\x1b]0;title" in self.frame(self.directory).partition("open scope")[2])
        self.assertNotRegex(self.frame(self.directory), "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
        host.kill()

    def test_what_it_cannot_show_is_refused(self):
        self.assert_refused(ringtap("top", self.root), "--once")
        self.assert_refused(ringtap("top", self.root / "nothing", "--once"), "No such file")
        (self.root / "words.csv").write_text("a,b\nc,d\n")
        self.assert_refused(ringtap("top", self.root / "words.csv", "--once"), "no column of numbers")


class Terminal(TopCase):
    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.root / "tmux", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def open(self, path):
        shell = (
            f"{shlex.quote(str(RINGTAP))} top {path}; echo status $? $(stty -a | grep -o ' echo '); read line"
        )
        # If the terminal is hung up while LeakSanitizer looks for leaks, that may spin for ever.
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "-e", "ASAN_OPTIONS=detect_leaks=0", shell)
        self.addCleanup(self.tmux, "kill-server")

    def shows(self, *texts):
        wait_for(lambda: all(text in self.tmux("capture-pane", "-p") for text in texts))

    def test_it_follows_a_job_from_before_its_start_and_gives_the_terminal_back(self):
        self.directory.mkdir()
        self.open(self.directory)
        self.shows("no incident", "q: quit")
        execute(HOST, "steps=800", RANK="0")
        host = self.start("env", "RANK=1", HOST, "steps=800", f"name={HOSTILE}", "hang=load")
        self.shows("1 of 2 running", "load, ", "training.step.loss spiked to 9")
        self.assertNotEqual(self.tmux("display", "-p", "#{pane_title}"), "title\n")
        host.kill()
        self.tmux("resize-window", "-x", "120", "-y", "40")
        self.shows("died", "its process was killed")
        self.tmux("send-keys", "q")
        self.shows("status 0 echo")

    def test_it_follows_a_file(self):
        file = self.root / "log.csv"
        file.write_text("step,loss\n" + "".join(f"{step},{2 + step % 8 / 64}\n" for step in range(100)))
        self.open(file)
        self.shows("loss", "no incident")
        with file.open("a") as rows:
            rows.write("100,nan\n")
        self.shows("critical nonfinite: loss is NaN at step 100")

    @unittest.skipUnless(HAS_FTXUI, "this build has no FTXUI")
    def test_keys_show_other_curves_and_more_lines(self):
        file = self.root / "log.csv"
        rows = [",".join([str(step)] + ["nan" if step == 50 else "1"] * 20) for step in range(60)]
        file.write_text("\n".join(["step," + ",".join(f"loss_{i}" for i in range(20)), *rows, ""]))
        self.open(file)
        self.shows("loss_0 1", "loss_1 1", "⣀", "loss_19 is NaN", "more lines")
        self.tmux("send-keys", "Right", *["PageDown"] * 5)
        self.shows("loss_2 1", "loss_0 is NaN")


if __name__ == "__main__":
    unittest.main()
