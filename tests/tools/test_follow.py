"""A job while it runs: `ringtap run` and `ringtap analyze --follow`, with ranks that are real processes."""

import json
import os
import signal
import subprocess
import unittest

from command import HOST, RINGTAP, ringtap
from exporting import ExportCase

RANKS = 'for rank in 0 1 2; do RANK=$rank "$0" "$@" <&3 & done 3<&0; wait'


class Following(ExportCase):
    def setUp(self):
        super().setUp()
        self.run_directory = self.root / "job"
        self.run_directory.mkdir()
        self.hook = self.receiver()
        self.environment = os.environ | {
            "RINGTAP_DIR": str(self.run_directory),
            "RINGTAP_SHM_DIR": str(self.root),
            "RINGTAP_STALL_SECONDS": "1",
            "RINGTAP_PRESETS": "training.step_time=none",
            "RINGTAP_WEBHOOK": self.hook.url,
            "RINGTAP_WEBHOOK_FORMAT": "json",
        }

    def launch(self, *command, **environment):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, text=True, env=self.environment | environment, **pipes)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def posted(self, requests):
        return [each["message"] for request in requests for each in json.loads(request.body)["anomalies"]]

    def follower(self, *arguments):
        """Returns once it holds the lock for posting."""
        process = self.launch(RINGTAP, "analyze", self.run_directory, "--follow", *arguments)
        while not (self.run_directory / ".ringtap-webhook.lock").exists():
            self.assertIsNone(process.poll())
        return process

    def test_run_prints_and_posts_an_incident_of_all_ranks_once(self):
        job = self.launch(RINGTAP, "run", "-q", "--", "sh", "-c", RANKS, HOST, "wait", "steps=800")
        for _ in range(3):
            self.assertEqual(job.stdout.readline(), "ready\n")
        while not (self.run_directory / ".ringtap-webhook.lock").exists():
            self.assertIsNone(job.poll())
        _, said = job.communicate()
        self.assertRegex(
            said, r"\Aringtap: critical spike: On rank \d, as on all 3 ranks, .* at step 700 .*\n\Z"
        )
        self.assertEqual(self.posted(self.hook.rest()), [said.removeprefix("ringtap: critical spike: ")[:-1]])

    def test_follow_tells_who_hangs_and_who_dies_and_two_followers_post_once(self):
        first, second = self.follower(), self.follower("--json")
        scopes = ["all_reduce", "load", "all_reduce"]
        ranks = [
            self.launch(HOST, "wait", "steps=30", f"hang={each}", RANK=str(i))
            for i, each in enumerate(scopes)
        ]
        for rank in ranks:
            rank.stdout.readline()
        for rank in ranks:
            print(file=rank.stdin, flush=True)
        told = first.stdout.readline()
        self.assertRegex(told, r'^critical stall: Rank 1 hangs in "load" .* wait for it in "all_reduce"')
        self.assertEqual(json.loads(second.stdout.readline())["labels"], {"rank": "1"})
        self.assertRegex(self.posted([self.hook.next()])[0], '^Rank 1 hangs in "load"')

        ranks[1].kill()
        death = next(line for line in first.stdout if not line.startswith("  - "))
        self.assertRegex(death, '^critical failure: On rank 1 alone.* killed.* last seen in "load"')
        self.assertIn("killed", self.posted([self.hook.next()])[0])
        # Until both have told it, one that ends would leave the posting to the other.
        self.assertEqual(json.loads(second.stdout.readline())["kind"], "failure")
        for each in (first, second):
            each.send_signal(signal.SIGINT)
        self.assertIn("2 anomalies, the worst first", first.stdout.read())
        self.assertEqual((first.wait(), second.wait(), self.hook.rest()), (0, 0, []))

    def test_ranks_post_for_themselves_once_their_follower_is_gone(self):
        follower = self.follower()
        follower.kill()
        follower.wait()
        self.launch(HOST, "steps=800", RANK="0").communicate()
        self.assertEqual(len(self.posted(self.hook.rest())), 1)

    def test_a_finished_run_is_told_and_not_posted_and_fail_on_counts(self):
        self.launch(HOST, "steps=800", RINGTAP_WEBHOOK="").communicate()
        done = ringtap(
            "analyze", self.run_directory, "--follow", "--fail-on", "high", RINGTAP_WEBHOOK=self.hook.url
        )
        self.assertRegex(done.stdout, "^critical spike: training.step.loss spiked")
        self.assertEqual((done.returncode, self.hook.rest()), (1, []))
        self.assert_refused(ringtap("analyze", self.root / "nothing", "--follow"), "No such file")


if __name__ == "__main__":
    unittest.main()
