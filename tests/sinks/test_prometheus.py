"""The /metrics endpoint, read by a real Prometheus and its promtool."""

import gzip
import http.client
import os
import random
import re
import signal
import socket
import subprocess
import unittest
import urllib.error
from pathlib import Path

from command import execute
from exporting import AWKWARD, IS_SANITIZED, PARENT_ID, PATIENCE, TRACE_ID, TRACEPARENT, ExportCase, wait_for
from scraping import RULES, Scraper, fetch, free_port, get, get_if_served, job, samples

REQUESTS = 'ringtap_inference_requests_total{model="small"}'
OPEN_METRICS = "application/openmetrics-text"
PROTOBUF = "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited"


def open_metrics(port):
    return fetch(port, headers={"Accept": OPEN_METRICS})[1].decode()


def exemplars_in(text):
    """The labels of each, as they are written, of the requests' durations."""
    lines = re.findall(r"^ringtap_inference_stop_duration_seconds_bucket.*? # {(.*)} \S+ \S+$", text, re.M)
    return [dict(re.findall(r'(\w+)="((?:\\.|[^"])*)"', line)) for line in lines]


def reasons_in(text):
    found = re.findall(
        r'^ringtap_inference_failure_reasons_total{model="small",reason="(.*)"} (\d+)$', text, re.M
    )
    return {reason: int(count) for reason, count in found}


class Prometheus(ExportCase):
    def serving(self, **environment):
        host = self.host(**{"RINGTAP_PROMETHEUS": 0} | environment)
        host.port = int(host.order("port"))
        return host

    def assert_accepted(self, text):
        done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def scraper_of(self, *hosts):
        """Returns a function that asks it."""
        scraper = Scraper(self.root / "prometheus", [job("test", [host.port for host in hosts])])
        self.addCleanup(scraper.kill)
        return scraper.ask

    def test_a_real_prometheus_adds_up_two_processes_and_one_anomaly_fires_the_alert(self):
        noise = random.Random(1)
        hosts = [self.serving(RANK=rank, RINGTAP_PRESETS="inference.*=none") for rank in range(2)]
        latencies = [[noise.lognormvariate(centre, 0.4) for _ in range(5000)] for centre in (-4, -2.5)]
        for host, own in zip(hosts, latencies, strict=True):
            host.order("requests", *own)
        hosts[0].values(AWKWARD, [1.5], {AWKWARD: AWKWARD})
        ask = self.scraper_of(*hosts)
        wait_for(lambda: ask("sum(ringtap_inference_stop_duration_seconds_count)") == [({}, 10_000)])

        ranked = sorted(latencies[0] + latencies[1])
        for share in (0.25, 0.5, 0.99, 0.999):
            buckets = "sum by (le) (ringtap_inference_stop_duration_seconds_bucket)"
            ((_, found),) = ask(f"histogram_quantile({share}, {buckets})")
            self.assertAlmostEqual(found / ranked[round(share * 10_000) - 1], 1, delta=2**0.25 - 1)
        ((labels, value),) = ask('{__name__=~"ringtap_a_b.*_x_1_"}')
        self.assertIn('a"b\\c\nd\\x01\\xff</script>{x=1}', labels.values())
        self.assertEqual(value, 1.5)

        self.assertEqual(ask("ALERTS"), [])
        hosts[1].order("steps", 1000)
        ((alert, _),) = wait_for(lambda: ask('ALERTS{alertstate="firing"}'))
        self.assertEqual(
            [alert[key] for key in ("alertname", "series", "rank")],
            ["RingtapAnomaly", "training.step.loss", "1"],
        )

    def test_promtool_accepts_the_rules(self):
        done = execute("promtool", "check", "rules", RULES)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_counters_are_there_at_zero_and_a_scrape_changes_nothing(self):
        host = self.serving()
        text = get(host.port)
        self.assert_accepted(text)
        for counter in (
            "ringtap_events_dropped_total",
            'ringtap_events_total{event="training.step"}',
            'ringtap_anomalies_total{kind="stall",severity="critical"}',
        ):
            self.assertEqual(samples(text)[counter], "0")
        host.order("steps", 1000)
        host.order("spans")
        host.order("stages")
        text = get(host.port)
        self.assert_accepted(text)
        self.assertEqual([get(host.port), host.order("text")], [text, text])
        self.assertEqual(samples(text)['ringtap_events_total{event="training.step"}'], "1000")
        self.assertEqual(samples(text)['ringtap_events_total{event="inference.exception"}'], "1")
        self.assertEqual(samples(text)['ringtap_inference_failures_total{model="small"}'], "1")
        self.assertEqual(samples(text)['ringtap_anomalies_total{kind="spike",severity="critical"}'], "1")

    def test_the_format_is_the_one_that_the_client_likes_best(self):
        host = self.serving()
        for accept, chosen in {
            "": "text/plain",
            "*/*": "text/plain",
            "text/html,application/xml;q=0.9": "text/plain",
            ";;,=,q=,text/plain;q=x": "text/plain",
            OPEN_METRICS.upper() + '; version="1.0.0"': OPEN_METRICS,
            OPEN_METRICS + ";version=2.0.0": "text/plain",
            OPEN_METRICS + ";q=0": "text/plain",
            OPEN_METRICS + ";q=0.4, text/plain;q=0.5": "text/plain",
            f"{OPEN_METRICS};q=0.8,{PROTOBUF}": "application/vnd.google.protobuf",
            PROTOBUF.replace("delimited", "text"): "text/plain",
        }.items():
            self.assertEqual(
                fetch(host.port, headers={"Accept": accept})[0].get_content_type(), chosen, accept
            )

    def test_a_scrape_is_gzipped_if_the_client_accepts_that(self):
        host = self.serving()
        host.order("requests", 1)
        plain = get(host.port).encode()
        for accepted in ("gzip", "deflate, GZip;q=0.5", "*"):
            headers, body = fetch(host.port, headers={"Accept-Encoding": accepted})
            self.assertEqual((headers["Content-Encoding"], gzip.decompress(body)), ("gzip", plain))
            self.assertLess(len(body), len(plain) / 5)
        for accepted in ("", "br", "gzip;q=0", "*, gzip;q=0.0", "gzip;q=0.5, identity"):
            headers, body = fetch(host.port, headers={"Accept-Encoding": accepted})
            self.assertEqual((headers["Content-Encoding"], body), (None, plain))
            self.assertEqual(headers["Vary"], "Accept, Accept-Encoding")

    def serving_a_long_page(self, histograms):
        host = self.serving(RINGTAP_PROMETHEUS_BUCKETS=64)  # each has 130 kB of text
        for number in range(histograms):
            host.values("latency_ms", [number + 1], {"of": str(number)})
        return host

    def test_a_long_page_comes_whole_however_it_is_asked_for(self):
        host = self.serving_a_long_page(histograms=20)
        plain = host.order("text").encode()
        headers, body = fetch(host.port)
        self.assertEqual(headers["Transfer-Encoding"], "chunked")
        self.assertTrue(body == plain)
        self.assertTrue(gzip.decompress(fetch(host.port, headers={"Accept-Encoding": "gzip"})[1]) == plain)
        for request, expected in ((b"GET /metrics HTTP/1.0", plain), (b"HEAD /metrics HTTP/1.1", b"")):
            with socket.create_connection(("127.0.0.1", host.port), PATIENCE) as client:
                client.sendall(request + b"\r\n\r\n")
                head, body = client.makefile("rb").read().split(b"\r\n\r\n", 1)
            self.assertIn(b" 200 OK\r\n", head)
            self.assertTrue(body == expected, request)

    def test_a_slow_reader_holds_up_no_other_and_gets_the_figures_of_one_moment(self):
        host = self.serving_a_long_page(histograms=100)  # more than a socket takes
        before = host.order("text").encode()
        slow, leaving = (http.client.HTTPConnection("127.0.0.1", host.port, PATIENCE) for _ in range(2))
        for client in (slow, leaving):
            client.request("GET", "/metrics")
        with slow.getresponse() as reply:
            leaving.getresponse().close()
            host.values("latency_ms", [1], {"of": "99"})
            self.assertTrue(get(host.port).endswith('_count{of="99"} 2\n'))
            self.assertTrue(reply.read() == before)

    def test_open_metrics_has_the_same_samples_and_no_type_where_it_forbids_one(self):
        host = self.serving()
        host.order("requests", 1)
        host.values("events", [1])
        for name in ("reward", "skew_ms"):
            host.values(name, [-1], {"of": "a"})
            host.values(name, [2], {"of": "b"})
        text = open_metrics(host.port)
        self.assertEqual(samples(text), samples(get(host.port)))
        self.assertTrue(text.endswith("\n# EOF\n"))
        types = dict(re.findall(r"^# TYPE ringtap_(\w+) (\w+)$", text, re.M))
        self.assertEqual(
            [
                types.get(name)
                for name in ("anomalies", "events", "events_total", "events_samples", "reward_samples")
            ],
            ["counter", "gauge", "unknown", "summary", None],
        )

    def test_an_exemplar_has_a_trace_id_only_if_the_id_holds_one(self):
        host = self.serving()
        traced = [TRACE_ID, TRACE_ID.upper(), TRACEPARENT, f"01-{TRACE_ID}-{PARENT_ID}-01-more"]
        untraced = ["007", "0" * 32, TRACE_ID[1:], TRACE_ID + "0", "g" + TRACE_ID[1:], TRACEPARENT + "-more"]
        untraced += ["ff" + TRACEPARENT[2:], TRACEPARENT.replace(PARENT_ID, "0" * 16)]
        for number, request_id in enumerate(traced + untraced):
            host.request(request_id, seconds=2**number / 1000)
            expected = {"request_id": request_id} | ({"trace_id": TRACE_ID} if request_id in traced else {})
            self.assertIn(expected, exemplars_in(open_metrics(host.port)))
        self.assertNotIn("request_id", get(host.port))

    def test_a_count_is_a_counter_of_its_amounts(self):
        host = self.serving()
        noise = random.Random(1)
        sizes = [noise.randrange(10**10) for _ in range(1000)]
        host.counts("cache_miss", [1, 0, "nan", 6], {"of": "a"})
        host.counts("cache_miss", [0.1, 0.2], {"of": "b"})
        host.counts("sent_total", sizes)
        host.counts("events", [7777])  # its name is taken
        text = get(host.port)
        self.assert_accepted(text)
        found = samples(text)
        self.assertEqual(
            {key: value for key, value in found.items() if re.match("ringtap_cache_miss_(?!rate)", key)},
            {'ringtap_cache_miss_total{of="a"}': "7", 'ringtap_cache_miss_total{of="b"}': "0.3"},
        )
        self.assertEqual(found["ringtap_sent_total"], str(sum(sizes)))
        self.assertRegex(text, r"\nringtap_events_[0-9a-f]{8}_total 7777\n")
        self.assertIn("# TYPE ringtap_cache_miss_total counter\n", text)
        self.assertIn("# TYPE ringtap_cache_miss counter\n", open_metrics(host.port))

    def test_a_count_that_falls_is_no_counter(self):
        host = self.host()
        host.counts("open", [5, -2])
        found = samples(host.order("text"))
        self.assertNotIn("ringtap_open_total", found)
        self.assertEqual(found["ringtap_open_count_value_samples_sum"], "3")
        wait_for(lambda: "open.count has a negative amount" in host.stderr())

    def test_failures_are_counted_by_reason(self):
        host = self.serving()
        for reason in ("timed out after 30 s", "timed out after 5 s", b'"\xff', "é" * 400, "é" * 401):
            host.request("id", reason=reason)
        text = get(host.port)
        self.assert_accepted(text)
        reasons = reasons_in(text)
        (long,) = (reason for reason in reasons if reason.startswith("é"))
        self.assertEqual(reasons, {"timed out after # s": 2, r"\"\\xff": 1, long: 2, "(other)": 0})
        self.assertLessEqual(len(long.encode()), 120)

    def test_siblings_reasons_are_bounded_and_no_count_moves_between_them(self):
        port = free_port()
        hosts, before = [], {}
        for number, letter in enumerate("zyxwvu"):
            hosts.append(host := self.serving(RINGTAP_PROMETHEUS=port))
            for other in "abcdefghij":
                host.request("id", reason=letter + other)
            hosts[0].request("id", reason="later" + letter)
            self.assertEqual({each.flush() for each in hosts}, {"ok"})
            if len(hosts) > 2:
                hosts.pop(number % 2).kill()
            now = reasons_in(wait_for(lambda: get_if_served(port)))
            self.assertEqual(sum(now.values()), 11 * (number + 1))
            self.assertEqual([reason for reason in before if now[reason] < before[reason]], [])
            before = now
        self.assertEqual(len(now), 32 + 1)

    def test_buckets_count_exactly_in_any_unit(self):
        noise = random.Random(2)
        values = [noise.lognormvariate(3, 3) for _ in range(2000)] + [0, -1, 0.25, 16, 1e12]
        host = self.host(RINGTAP_PROMETHEUS_BUCKETS=1)
        host.values("latency_ms", values)
        found = samples(host.order("text"))
        buckets = {
            float(re.search('le="(.*)"', key)[1]): int(n) for key, n in found.items() if "_bucket" in key
        }
        bounds = [2.0**octave for octave in range(-10, 21)] + [float("inf")]
        self.assertEqual(list(buckets), [float(f"{bound:.6g}") for bound in bounds])
        self.assertEqual(
            list(buckets.values()), [sum(value <= bound for value in values) for bound in bounds]
        )
        self.assertAlmostEqual(float(found["ringtap_latency_ms_samples_sum"]) / sum(values), 1)

    def test_names_that_read_alike_stay_apart(self):
        host = self.host()
        names = [
            "x.y",
            "x_y",
            "x-y",
            "x_y_samples",
            "x_y_samples_count",
            "events_total",
            "consumer_stuck",
            "é",
            "ü",
        ]
        labels = [
            {},
            {"k": ""},
            {"k": b"\xff"},
            {"k": "\\xff"},
            {"le": "1", "a.b": "2", "a_b": "3", "__name__": "4"},
        ]
        series = [(name, each) for name in names for each in labels]
        for number, (name, each) in enumerate(series):
            host.values(name, [1000 + number], each)
        text = host.order("text")
        done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(
            len(samples(text)), len([line for line in text.split("\n") if line.startswith("ringtap")])
        )
        gauges = [
            int(value) for key, value in samples(text).items() if "_sum" not in key and int(value) >= 1000
        ]
        self.assertEqual(sorted(gauges), list(range(1000, 1000 + len(series))))

    def test_a_series_keeps_its_name_when_a_summary_comes(self):
        host = self.host()
        host.values("training.steps", [7777])
        (name,) = (
            key for key, value in samples(host.order("text")).items() if value == "7777" and "_sum" not in key
        )
        host.order("steps", 10)
        self.assertEqual(samples(host.order("text"))[name], "7777")

    def test_nan_is_not_zero_and_a_locale_changes_nothing(self):
        subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", self.root / "de_DE.UTF-8"], check=True)
        host = self.serving(LOCPATH=self.root, LC_ALL="de_DE.UTF-8")
        host.order("locale")
        host.values("depth", [1234.5, "nan"])
        host.order("scopes")
        text = get(host.port)
        self.assert_accepted(text)
        found = samples(text)
        self.assertEqual([found["ringtap_depth"], found["ringtap_depth_samples_sum"]], ["NaN", "1234.5"])
        self.assertEqual(found["ringtap_nonfinite_samples_total"], "1")

    def test_a_scrape_answers_while_the_consumer_is_stuck_and_shows_the_drops(self):
        host = self.serving(RINGTAP_OVERFLOW="drop", RINGTAP_RING_BYTES=4096)
        host.values("depth", [7])
        self.assertEqual(samples(get(host.port))["ringtap_consumer_stuck"], "0")
        host.order("stick")
        host.order("steps", 1000)
        found = samples(get(host.port))
        self.assertEqual([found["ringtap_consumer_stuck"], found["ringtap_depth"]], ["1", "7"])
        self.assertGreater(int(found["ringtap_events_dropped_total"]), 900)

    def test_clients_that_say_nothing_or_nonsense_hold_up_neither_a_scrape_nor_the_end(self):
        host = self.serving()
        for words in (
            b"",
            b"GET /metr",
            b"\x00\xff\r\n\r\n",
            b"GET /metrics HTTP/1.1\r\nX: " + b"y" * 20_000,
        ):
            client = socket.create_connection(("127.0.0.1", host.port))
            self.addCleanup(client.close)
            client.sendall(words)
        self.assertIn("ringtap_events_emitted_total 0\n", get(host.port, "/metrics?x=1"))
        with self.assertRaisesRegex(urllib.error.HTTPError, "404"):
            get(host.port, "/")
        self.assertEqual(host.order("stop", PATIENCE), "ok\n")
        self.assertEqual(self.serving(RINGTAP_PROMETHEUS=host.port).port, host.port)

    def test_it_listens_on_loopback_and_waits_for_a_port_that_is_taken(self):
        with socket.create_server(("127.0.0.1", 0)) as stranger:
            port = stranger.getsockname()[1]
            host = self.serving(RINGTAP_PROMETHEUS=port)
            host.alarm("depth")
            self.assertEqual((host.port, host.flush()), (0, "ok"))
        wait_for(lambda: int(host.order("port")) == port)
        self.assertIn("ringtap_depth NaN", get(port))
        self.assertRegex(host.stderr(), f"^.*port {port} .*in use.*\n.*depth is NaN.*\n$")
        self.assertIn(f" 0100007F:{port:04X} ", Path("/proc/net/tcp").read_text())
        self.assertIn("use a port", self.refusal(RINGTAP_PROMETHEUS="yes"))
        self.assertIn("IP address", self.refusal(RINGTAP_PROMETHEUS="no such host:1"))

    def test_local_ranks_take_the_next_ports(self):
        port = free_port()
        self.assertEqual(
            self.serving(RINGTAP_PROMETHEUS=f"localhost:{port - 3}", RANK=11, LOCAL_RANK=3).port, port
        )

    @unittest.skipIf(IS_SANITIZED, "a sanitizer cannot start threads after a fork")
    def test_a_forked_child_is_counted_and_takes_the_port_over(self):
        host = self.serving()
        host.order("requests", 1, 1)
        host.order("fork")
        child = wait_for(lambda: re.search(r"child (\d+)\n", host.stderr()))
        self.addCleanup(os.kill, int(child[1]), signal.SIGKILL)
        before = samples(get(host.port))
        self.assertEqual([before["ringtap_of_the_child"], before[REQUESTS]], ["NaN", "2"])
        host.kill()
        self.assertEqual(samples(wait_for(lambda: get_if_served(host.port))), before)

    def test_siblings_add_up_and_no_total_goes_back_as_they_come_and_go(self):
        port = free_port()
        noise = random.Random(1)
        hosts, before, requests = [], {}, 0
        for number in range(6):
            hosts.append(host := self.serving(RINGTAP_PROMETHEUS=port))
            host.order("requests", *(noise.random() for _ in range(10 + number)))
            host.order("open")
            host.values("depth", [number])
            host.counts("served", [10, number])
            self.assertEqual((host.flush(), host.port, host.stderr()), ("ok", port, ""))
            requests += 10 + number
            if len(hosts) > 2:
                ended = hosts.pop(number % 2)  # the one with the port, or another
                ended.kill() if number % 3 else ended.end()
            text = wait_for(lambda: get_if_served(port))
            now = {key: float(value) for key, value in samples(text).items()}
            self.assertEqual([now[REQUESTS], now["ringtap_depth"]], [requests, number])
            self.assertEqual(now["ringtap_served_total"], requests)
            self.assertEqual(now['ringtap_inference_in_flight{model="hung"}'], len(hosts))
            self.assertEqual([key for key in before if now[key] < before[key]], [])
            before = {key: value for key, value in now.items() if "served_rate" not in key}  # a gauge
        self.assert_accepted(text)
        self.assertEqual([host.end() for host in hosts], [0, 0])
        self.assertEqual(list(self.root.iterdir()), [])

    def test_a_program_that_is_started_again_counts_from_zero(self):
        port = free_port()
        for _ in range(2):
            host = self.serving(RINGTAP_PROMETHEUS=port)
            host.order("requests", 1)
            self.assertEqual(samples(get(port))[REQUESTS], "1")
            host.kill()

    def test_without_an_exporter_no_tls_stack_is_loaded(self):
        host = self.host()
        host.order("text")
        maps = Path(f"/proc/{host.process.pid}/maps").read_text()
        if "libringtap.so" not in maps:
            self.skipTest("the library is static")
        self.assertNotRegex(maps, "libcurl|libssl")


if __name__ == "__main__":
    unittest.main()
