"""The webhook, of a Monitor and of `ringtap run`."""

import json
import os
import re
import signal
import unittest

from command import HOST, ringtap
from exporting import AWKWARD, IS_SANITIZED, SILENCE, Answer, ExportCase, wait_for

SECRET = "/services/T0/hush-hush"


class Webhook(ExportCase):
    def posting(self, *answers, **environment):
        receiver = self.receiver(*answers)
        return self.host(RINGTAP_WEBHOOK=receiver.url + SECRET, **environment), receiver

    def test_slack_gets_a_sentence_and_a_name_pings_nobody(self):
        host, receiver = self.posting(RINGTAP_NAME="<@U123>")
        host.alarm(b"<!channel> @here & " + AWKWARD)
        request = receiver.next()
        message = json.loads(request.body)
        self.assertEqual((request.path, request.headers["Content-Type"]), (SECRET, "application/json"))
        self.assertIn("critical nonfinite: &lt;!channel&gt; @\u200bhere &amp; ", message["text"])
        self.assertNotRegex(message["text"], "[<>]|@[a-zU]")
        self.assertIs(message["mrkdwn"], False)

    def test_json_has_the_anomaly_whole(self):
        host, receiver = self.posting(RINGTAP_WEBHOOK_FORMAT="JSON", RANK=3, RINGTAP_DIR=self.root / "run")
        host.order("steps", 1000)
        host.end()
        message = json.loads(receiver.next().body)
        (anomaly,) = self.report(ringtap("analyze", self.root / "run", "--json"))["anomalies"]
        anomaly |= {"labels": {}, "message": anomaly["message"].removeprefix("On rank 3, ")}
        self.assertEqual(message["anomalies"], [anomaly])
        self.assertEqual([message["source"][key] for key in ("pid", "rank")], [host.process.pid, "3"])

    def test_an_end_is_posted_as_resolved_if_its_anomaly_arrived(self):
        limit = {"RINGTAP_LIMITS": "*:rate>0 over 1s"}
        chat = self.posting(**limit)
        whole = self.posting(RINGTAP_WEBHOOK_FORMAT="json", **limit)
        refused = self.posting(Answer(400), Answer(200), RINGTAP_LOG="info", **limit)
        for host, _ in (chat, whole, refused):
            host.values("<!here>", [1])
        _, end = (json.loads(chat[1].next().body)["text"] for _ in range(2))
        self.assertRegex(
            end, "^ringtap: 1 incident resolved in .*\n• resolved, high limit: &lt;!here&gt; is within"
        )
        alarm, end = (json.loads(whole[1].next().body) for _ in range(2))
        self.assertEqual((alarm["resolved"], end["anomalies"], end["more_resolved"]), ([], [], 0))
        self.assertEqual(end["resolved"][0]["time"], alarm["anomalies"][0]["time"])
        self.assertGreater(end["resolved"][0]["ended"], end["resolved"][0]["time"])
        wait_for(lambda: "resolved" in refused[0].stderr())
        self.assertEqual((refused[0].end(), len(refused[1].rest())), (0, 1))

    def test_milder_anomalies_are_not_posted(self):
        host, receiver = self.posting(RINGTAP_WEBHOOK_SEVERITY="critical", RINGTAP_LIMITS="depth>1")
        host.values("depth", [2])
        self.assertIn("high  limit", host.order("snapshot"))
        self.assertEqual((host.end(), receiver.rest()), (0, []))

    def test_what_the_rate_holds_back_goes_at_once_with_a_worse_anomaly(self):
        host, receiver = self.posting(
            RINGTAP_WEBHOOK_FORMAT="json", RINGTAP_WEBHOOK_PER_MINUTE=0.001, RINGTAP_LIMITS="*>1"
        )
        for index in range(50):
            host.values(f"depth{index}", [2])
            self.assertEqual(host.flush(), "ok")
        self.assertEqual(len(receiver.rest()), 3)
        host.alarm("worst")
        last = json.loads(receiver.next().body)
        self.assertEqual((len(last["anomalies"]), last["more_anomalies"]), (10, 38))
        self.assertEqual(last["anomalies"][-1]["series"], "worst")

    def test_what_the_rate_holds_back_is_sent_when_it_allows(self):
        host, receiver = self.posting(RINGTAP_WEBHOOK_FORMAT="json", RINGTAP_WEBHOOK_PER_MINUTE=120)
        for index in range(6):
            host.alarm(f"depth{index}")
            host.flush()
        told = []
        while len(told) < 6:
            told += [each["series"] for each in json.loads(receiver.next().body)["anomalies"]]
        self.assertEqual(told, [f"depth{index}" for index in range(6)])

    def test_what_the_rate_holds_back_is_sent_at_the_end_though_a_handler_is_stuck(self):
        host, receiver = self.posting(RINGTAP_WEBHOOK_PER_MINUTE=0.001)
        for index in range(4):
            host.alarm(f"depth{index}")
            host.flush()
        host.order("stick")
        host.order("stop", 2)
        self.assertIn(b"depth3", [receiver.next() for _ in range(4)][-1].body)

    def test_it_retries_what_may_pass(self):
        host, receiver = self.posting(Answer(429, {"Retry-After": 1}), Answer(503), Answer(500), Answer(204))
        host.alarm("depth")
        self.assertEqual(host.flush(), "ok")
        first, second, _, last = receiver.rest()
        self.assertGreaterEqual(second.time - first.time, 1)
        self.assertEqual(first.body, last.body)

    def test_a_refusal_is_told_once_and_the_url_is_nowhere(self):
        directory = self.root / "run"
        host, receiver = self.posting(
            Answer(400, body=b"no such field at " + SECRET.encode()),
            RINGTAP_DIR=directory,
            RINGTAP_LOG="debug",
        )
        for name in ("depth", "width"):
            host.alarm(name)
            self.assertEqual(host.flush(), "write_failed")
        self.assertEqual((len(receiver.rest()), self.lost_by(host, "webhook")), (2, 2))
        everything = host.order("text") + host.order("snapshot")
        host.end()
        self.assertEqual(host.stderr().count("it answered 400: no such field"), 1)
        everything += host.stderr() + ringtap("analyze", directory, "--json").stdout
        everything += ringtap("export", directory).stdout + self.refusal(
            RINGTAP_WEBHOOK="ftp://127.0.0.1" + SECRET
        )
        self.assertIn("is no URL", everything)
        self.assertNotIn("hush", everything)

    def test_a_server_that_says_nothing_delays_nothing(self):
        host, receiver = self.posting(SILENCE)
        host.alarm("depth")
        receiver.next()
        self.assert_delays_nothing(host)

    @unittest.skipIf(IS_SANITIZED, "a sanitizer cannot start threads after a fork")
    def test_a_forked_child_posts_its_own(self):
        host, receiver = self.posting()
        host.order("fork")
        os.kill(int(wait_for(lambda: re.search(r"child (\d+)\n", host.stderr()))[1]), signal.SIGKILL)
        self.assertIn(b"of_the_child is NaN", receiver.next().body)

    def test_discord_and_google_chat_get_what_they_take(self):
        for path, keys, longest in (
            ("/api/webhooks/1/token", {"content", "allowed_mentions", "flags"}, 2000),
            ("/api/webhooks/1/token/slack", {"text", "mrkdwn", "unfurl_links", "unfurl_media"}, 2000),
            ("/v1/spaces/A/messages?key=k", {"text"}, 4000),
        ):
            receiver = self.receiver()
            host = self.host(
                RINGTAP_WEBHOOK=receiver.url + path, RINGTAP_LIMITS="*>1", RINGTAP_WEBHOOK_PER_MINUTE=0.001
            )
            for index in range(20):
                host.values(f"<users/all> @everyone {index} {'&' * 300}", [2])
                host.flush()
            host.alarm("worst")
            host.end()
            message = json.loads(receiver.rest()[-1].body)
            text = message.get("text") or message["content"]
            self.assertEqual((set(message), len(text) <= longest), (keys, True))
            self.assertIn("worst is NaN", text)
            self.assertNotRegex(text, "<u|@e")

    def test_a_proxy_is_not_used_for_loopback(self):
        proxy = self.receiver()
        host, receiver = self.posting(http_proxy=proxy.url, ALL_PROXY=proxy.url)
        host.alarm("depth")
        self.assertEqual((host.flush(), len(receiver.rest()), proxy.rest()), ("ok", 1, []))

    def test_run_reports_a_death_and_keeps_the_status(self):
        receiver = self.receiver()
        for action, status, sentence in (
            ("abort", 137, "died of signal 9"),
            ("exit=3", 3, "exited with status 3"),
        ):
            done = ringtap("run", "-o", self.root / "run", "--", HOST, action, RINGTAP_WEBHOOK=receiver.url)
            (request,) = receiver.rest()
            self.assertEqual(done.returncode, status)
            self.assertRegex(json.loads(request.body)["text"], f'^ringtap: "test_host" on .* {sentence}')
        done = ringtap("run", "-o", self.root / "run", "--", HOST, RINGTAP_WEBHOOK=receiver.url)
        self.assertEqual((done.returncode, receiver.rest()), (0, []))

    def test_run_says_when_it_could_not(self):
        url = self.receiver(Answer(404)).url + SECRET
        done = ringtap("run", "-o", self.root / "run", "--", HOST, "exit=3", RINGTAP_WEBHOOK=url)
        self.assertEqual(done.returncode, 3)
        self.assertIn("the webhook was not told of that (it answered 404)", done.stderr)


if __name__ == "__main__":
    unittest.main()
