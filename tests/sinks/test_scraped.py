"""What a real Prometheus makes of an inference server, with native histograms and without.

A Prometheus takes five seconds to begin scraping, so all tests share one server and two of them.
"""

import json
import math
import random
import re
import tempfile
import time
import unittest
from collections import Counter
from pathlib import Path

from exporting import AWKWARD, TRACE_ID, TRACEPARENT, Host, wait_for
from scraping import EXAMPLES, Scraper, free_port, job

DURATION = "ringtap_inference_stop_duration_seconds"
DASHBOARD = json.loads((EXAMPLES / "dashboard.json").read_text())


def filled_in(query):
    """As Grafana does."""
    return query.replace("$job", "server").replace("$model", ".*").replace("$__rate_interval", "1m")


def results(scraper, query):
    """On a busy machine a scrape can time out, which hides its series until the next one."""
    return wait_for(lambda: scraper.call("query", query=f"({query}) and on() min(up) == 1")["result"])


def values(scraper, query):
    return [float(each["value"][1]) for each in results(scraper, query)]


def exemplars_of(scraper, query):
    now = time.time()
    found = scraper.call("query_exemplars", query=query, start=now - 3600, end=now + 3600)
    return [(each["labels"], float(each["value"])) for series in found or [] for each in series["exemplars"]]


class Scraped(unittest.TestCase):
    """The server has two workers on one port and a third on another. Only the third has a wide range.

    Another program, `sharded`, has many series.
    """

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        root = Path(folder.name)
        ports = [free_port(), free_port()]
        settings = {
            "RINGTAP_SHM_DIR": root,
            "RINGTAP_OVERFLOW": "block",
            "RINGTAP_PRESETS": "inference.*=none",
        }
        cls.hosts = [Host(settings | {"RINGTAP_PROMETHEUS": port}) for port in (ports[0], *ports)]
        server = job("server", ports, scrape_interval="500ms")
        cls.sharded = Host({"RINGTAP_SHM_DIR": root, "RINGTAP_OVERFLOW": "block", "RINGTAP_PROMETHEUS": 0})
        cls.classic = Scraper(root / "classic", [server], ["exemplar-storage"])
        cls.native = Scraper(
            root / "native",
            [
                server,
                server | {"job_name": "opted_out", "params": {"histograms": ["classic"]}},
                job("sharded", [int(cls.sharded.order("port"))], scrape_interval="1s"),
            ],
            ["exemplar-storage", "native-histograms"],
        )
        cls.scrapers = [cls.classic, cls.native]
        for each in [*cls.hosts, cls.sharded, *cls.scrapers]:
            cls.addClassCleanup(each.kill)

        cls.latencies = []
        cls.skews = [-3, -3, -0.001, 0, 0, 0.25, 1, 1.001, 1.02, 1e9]
        cls.hosts[0].values("skew_ms", cls.skews)
        cls.hosts[0].values("empty_ms", ["nan"])
        cls.hosts[0].values("reward", [-1.5], {AWKWARD: AWKWARD})
        for seed in range(2):  # a rate needs two scrapes
            cls.serve(random.Random(seed))

    @classmethod
    def serve(cls, noise):
        for host, spread in zip(cls.hosts, (0.2, 0.3, 1.5), strict=True):
            own = [round(noise.lognormvariate(-1, spread), 9) for _ in range(2000)]
            host.order("requests", *own)
            cls.latencies += own
            for _ in range(200):
                host.request("failing", reason="out of memory")
            host.order("begin", 1, b"left".hex())
            host.order("finish", 1, 1, "cancelled")
        cls.serve_one(cls.hosts[0], "first", 2)

    @classmethod
    def serve_one(cls, host, request_id, seconds):
        """Returns once all have scraped it."""
        host.request(request_id, seconds)
        cls.latencies.append(seconds)
        for each in cls.hosts:
            each.flush()
        classic = f"sum({DURATION}_count)"
        native = f"histogram_count(sum({DURATION}))"
        for scraper, query in ((cls.classic, classic), (cls.native, classic), (cls.native, native)):
            wait_for(lambda: scraper.ask(query) == [({}, len(cls.latencies))])  # noqa: B023

    def test_native_quantiles_of_all_workers_are_within_a_bucket_of_the_exact_ones(self):
        ranked = sorted(self.latencies)
        for share in (0.001, 0.25, 0.5, 0.9, 0.99, 0.999):
            (found,) = values(self.native, f"histogram_quantile({share}, sum({DURATION}))")
            exact = ranked[math.ceil(share * len(ranked)) - 1]
            self.assertAlmostEqual(found / exact, 1, delta=2 ** (1 / 16) - 1)
        (total,) = values(self.native, f"histogram_sum(sum({DURATION}))")
        self.assertAlmostEqual(total / sum(ranked), 1)

    def test_a_native_histogram_is_coarser_only_if_it_has_many_buckets(self):
        shapes = []
        for series in results(self.native, DURATION):
            buckets = series["histogram"][1]["buckets"]
            shapes.append(round(1 / math.log2(float(buckets[0][2]) / float(buckets[0][1]))))
            self.assertLessEqual(len(buckets), 320)
        self.assertEqual(sorted(shapes), [16, 64])

    def test_native_buckets_count_exactly_on_both_sides_of_zero(self):
        (series,) = results(self.native, "ringtap_skew_ms_samples")
        found = Counter()
        for _, low, high, count in series["histogram"][1]["buckets"]:
            far_end = max(float(low), float(high), key=abs)
            found[0 if abs(far_end) < 1e-300 else round(far_end, 9)] = int(count)
        ends = (v and math.copysign(2 ** (math.ceil(math.log2(abs(v)) * 64) / 64), v) for v in self.skews)
        self.assertEqual(
            [f"{end:.6g} {n}" for end, n in sorted(found.items())],
            [f"{round(end, 9):.6g} {n}" for end, n in sorted(Counter(ends).items())],
        )
        self.assertEqual(values(self.native, "histogram_count(ringtap_empty_ms_samples)"), [0])

    def test_a_family_that_is_sent_in_many_pieces_arrives_whole(self):
        counts = {str(number): 3 * number for number in range(1, 201)}
        for shard, count in counts.items():
            self.sharded.values("shard_ms", [shard] * count, {"shard": shard})

        wait_for(
            lambda: self.native.ask("histogram_count(sum(ringtap_shard_ms_samples))")
            == [({}, sum(counts.values()))]
        )
        found = {
            each["metric"]["shard"]: each["histogram"][1]
            for each in results(self.native, "ringtap_shard_ms_samples")
        }
        for shard, count in counts.items():
            ((_, low, high, in_bucket),) = found[shard]["buckets"]
            self.assertTrue(float(low) < int(shard) <= float(high), shard)
            self.assertEqual(int(in_bucket), count)

    def test_native_histograms_replace_the_classic_series_and_nothing_else(self):
        def series(scraper, name):
            found = scraper.call("series", **{"match[]": f'{{__name__=~"ringtap_.*", job="{name}"}}'})
            return {tuple(sorted((each | {"job": ""}).items())) for each in found}

        classic, native = series(self.classic, "server"), series(self.native, "server")
        self.assertEqual(series(self.native, "opted_out"), classic)
        histograms = {dict(each)["__name__"] for each in native - classic}
        self.assertIn(DURATION, histograms)
        self.assertEqual(
            {dict(each)["__name__"] for each in classic - native},
            {name + ending for name in histograms for ending in ("_bucket", "_sum", "_count")},
        )
        for scraper in self.scrapers:
            self.assertEqual(values(scraper, 'ringtap_reward_samples_sum{job="server"}'), [-1.5])

    def test_any_id_of_any_worker_becomes_an_exemplar_and_fails_no_scrape(self):
        ids = [
            (TRACEPARENT, {"request_id": TRACEPARENT, "trace_id": TRACE_ID}),
            ("007", {"request_id": "007"}),
            ("é" * 400, {"request_id": "é" * 57 + "…"}),
            (
                f"01{TRACEPARENT[2:]}-" + "x" * 99,
                {"request_id": f"01{TRACEPARENT[2:]}-{'x' * 19}…", "trace_id": TRACE_ID},
            ),
            (AWKWARD, None),
        ]
        # While two workers served at once, one's exemplar may have come after the other's newer one.
        earlier = [len(scraper.log.read_text()) for scraper in self.scrapers]
        for number, (request_id, labels) in enumerate(ids):
            seconds = 100 * 1.5**number
            self.serve_one(self.hosts[number % 2], request_id, seconds)
            for scraper, query in ((self.classic, DURATION + "_bucket"), (self.native, DURATION)):
                (found,) = (labels for labels, value in exemplars_of(scraper, query) if value == seconds)
                if labels:
                    self.assertEqual(found, labels)
                else:  # this Prometheus leaves the escapes of OpenMetrics in an exemplar
                    self.assertRegex(found["request_id"], r'^a\\?"b.*\\xff</script>{x=1}$')
        self.serve_one(self.hosts[0], b"\xff" * 300, 1000)  # with those escapes, it is too long to be kept
        for scraper, start in zip(self.scrapers, earlier, strict=True):
            self.assertNotRegex(scraper.log.read_text()[start:], "level=(warn|error).*scrape")

    def test_the_alerts_on_requests_see_both_kinds_of_histogram(self):
        for scraper, name in ((self.classic, "server"), (self.native, "server"), (self.native, "opted_out")):
            for alert in ("InferenceTailLatency", "InferenceFailures"):
                query = f'ALERTS{{alertname="{alert}", job="{name}"}}'
                ((labels, _),) = wait_for(lambda: scraper.ask(query))  # noqa: B023
                self.assertEqual(labels["model"], "small")

    def test_each_query_of_the_dashboard_has_data(self):
        targets = [(panel["title"], target) for panel in DASHBOARD["panels"] for target in panel["targets"]]
        self.assertEqual(sum("exemplar" in target for _, target in targets), 3)
        for scraper in self.scrapers:
            for title, target in targets:
                with self.subTest(title=title, is_native=scraper is self.native):
                    query = filled_in(target["expr"])
                    found = [(each["metric"], float(each["value"][1])) for each in results(scraper, query)]
                    self.assertEqual({math.isfinite(value) for _, value in found}, {True})
                    self.assertLessEqual(
                        set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))), set(found[0][0])
                    )
                    if title not in ("Dropped events", "In flight", "Anomalies"):
                        self.assertGreater(max(value for _, value in found), 0)
                    if "exemplar" in target:
                        self.assertIn("request_id", exemplars_of(scraper, query)[0][0])
            for variable in DASHBOARD["templating"]["list"][1:]:
                selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
                self.assertTrue(scraper.call(f"label/{label}/values", **{"match[]": filled_in(selector)}))


if __name__ == "__main__":
    unittest.main()
