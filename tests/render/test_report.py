"""`ringtap report`, in headless Chromium."""

import json
import random
import re
import shutil
import unittest

from command import IS_OPTIMISED, ringtap
from exporting import AWKWARD, ExportCase
from playwright.sync_api import sync_playwright

MARKUP = "</script><img src=x><!--"


class ReportCase(ExportCase):
    def table(self, name, columns):
        rows = zip(*columns.values(), strict=True)
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(",".join(columns) + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
        return path

    def losses(self, name, count, spike):
        noise = random.Random(spike)
        values = [
            9 if step == spike else round(noise.gauss(2 if step else 3, 0.02), 6) for step in range(count)
        ]
        return self.table(name, {"step": range(count), "loss": values})

    def slow_loader(self, scope, reason="no memory"):
        """A training whose loader is slow from step 600 to 800, beside a request that fails."""
        noise = random.Random(1)
        events = [(0, "inference.exception", {"model": "m", "reason": reason})]
        for step in range(1200):
            load = (0.3 if 600 <= step < 800 else 0.05) * noise.lognormvariate(0, 0.05)
            loaded = events[-1][0] + load
            events.append((loaded, "user.scope", {"series": scope, "duration": load}))
            work = 0.2 * noise.lognormvariate(0, 0.02)
            events.append((loaded + work, "training.step", {"step": step}))
        lines = ({"time": 1e9 + time, "event": event, "fields": fields} for time, event, fields in events)
        (self.root / "events.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return self.root / "events.jsonl"

    def write(self, *paths):
        done = ringtap("report", *paths, "-o", self.root / "report.html")
        self.assertEqual(done.returncode, 0, done.stderr)
        return self.root / "report.html"

    def data(self, file):
        return json.loads(re.search('id="data">(.*?)</script>', file.read_text())[1])


class File(ReportCase):
    def test_a_million_samples_fit_5_mb_and_keep_their_spike(self):
        count = 1_000_000 if IS_OPTIMISED else 100_000
        file = self.write(self.losses("long.csv", count, 77_777))
        (line,) = self.data(file)["charts"][0]["lines"]
        self.assertLess(file.stat().st_size, 5e6)
        self.assertEqual((line["x"][0], line["x"][-1], line["y"][line["x"].index(77_777)]), (0, count - 1, 9))

    @unittest.skipUnless(IS_OPTIMISED, "it is slow")
    def test_so_do_a_million_samples_of_many_series_and_the_troubled_one_comes_first(self):
        noise = random.Random(1)
        columns = {f"layer{index}_loss": [noise.gauss(2, 0.02) for _ in range(2000)] for index in range(500)}
        columns["layer400_loss"][1500] = 9
        file = self.write(self.table("wide.csv", columns))
        self.assertLess(file.stat().st_size, 5e6)
        self.assertEqual(
            (self.data(file)["charts"][0]["name"], self.data(file)["charts_left_out"]), ("layer400_loss", 400)
        )

    def test_a_period_is_charted_alone(self):
        file = self.write(self.slow_loader("load"), "--last", "25s")
        (line,) = next(c for c in self.data(file)["charts"] if c["name"] == "training.step_time")["lines"]
        self.assertEqual(line["x"], list(range(line["x"][0], 1200)))
        self.assertAlmostEqual(len(line["x"]), 100, delta=3)

    def test_a_bad_path_leaves_the_last_report_and_no_input_is_written_over(self):
        path = self.losses("log.csv", 1000, 700)
        before = path.read_bytes(), self.write(path).read_bytes()
        self.assert_refused(
            ringtap("report", path, "missing", "-o", self.root / "report.html"), "missing: No such"
        )
        self.assert_refused(ringtap("report", path, "-o", path), "is an input")
        self.assert_refused(
            ringtap("report", path, "-o", self.root / "no" / "report.html"), "cannot be written"
        )
        self.assertEqual((path.read_bytes(), (self.root / "report.html").read_bytes()), before)


class Browser(ReportCase):
    @classmethod
    def setUpClass(cls):
        driver = sync_playwright().start()
        cls.addClassCleanup(driver.stop)
        cls.browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        cls.addClassCleanup(cls.browser.close)

    def open(self, *paths, width=1200):
        """By the test's end there must have been no error and no request."""
        url = self.write(*paths).as_uri()
        page = self.browser.new_page(viewport={"width": width, "height": 900}, offline=True)
        troubles = []
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on("request", lambda request: request.url == url or troubles.append(request.url))
        self.addCleanup(self.assertEqual, troubles, [])
        self.addCleanup(page.close)
        page.goto(url)
        page.evaluate("plots.forEach((plot) => plot.draw())")
        return page

    def test_it_has_every_part_with_what_went_wrong_first_and_fits_a_phone(self):
        noise = random.Random(1)
        requests = "requests " + " ".join(str(noise.lognormvariate(-3, 0.3)) for _ in range(1000))
        run = self.record(
            "run", "steps 1000", requests, "stages", lambda host: host.values("size", range(500))
        )
        page = self.open(run, width=380)
        self.assertEqual(
            page.locator("h2").all_inner_texts(),
            ["What went wrong", "Charts", "Latency distributions", "Summaries", "Stages"]
            + ["Patterns in the latest samples", "Series", "What is missing"],
        )
        self.assertIn("spiked to 9 at step 700", page.locator(".finding").first.inner_text())
        self.assertEqual(page.locator(".stage > :first-child").all_inner_texts(), ["load", "train"])
        self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 380)
        inked = "plots[0].graph.hidden_ctx_.getImageData(60, 0, 250, 190).data.filter(Boolean)"
        self.assertGreater(page.evaluate(inked + ".length"), 1000)

    def test_dragging_zooms_and_so_does_an_anomaly(self):
        page = self.open(self.losses("log.csv", 10_000, 7000))
        box = page.locator(".plot").first.bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 100, steps=4)
        page.mouse.up()
        low, high = page.evaluate("plots[0].graph.xAxisRange()")
        self.assertTrue(1500 < low < 3000 < 4000 < high < 5500, (low, high))
        page.get_by_text("reset zoom").click()
        self.assertGreater(page.evaluate("plots[0].graph.xAxisRange()[1]"), 9998)
        page.locator(".finding button").first.click()
        self.assertEqual([round(x, -2) for x in page.evaluate("plots[0].graph.xAxisRange()")], [6600, 7400])

    def test_names_are_text(self):
        def emit(host):
            for name in (MARKUP, AWKWARD):
                host.values(name, [1, 2, "nan", 3], {MARKUP: MARKUP})

        runs = [
            self.record(name, emit, "spans", RINGTAP_NAME=MARKUP, RANK=MARKUP)
            for name in ("<img src=y>", "b")
        ]
        self.record(runs[0].name, emit, RINGTAP_NAME=MARKUP, RANK=1)  # so that lines are named by rank
        page = self.open(*runs)
        page.locator(".plot").first.hover()
        self.assertTrue(page.locator("h3").first.inner_text().startswith(MARKUP))
        self.assertIn("<img src=y>, rank " + MARKUP, page.locator(".legend").first.inner_text())
        self.assertEqual(page.locator("img").count(), 0)

    def test_the_cause_is_drawn_beside_the_effect_with_the_incident_shaded(self):
        path = self.slow_loader(MARKUP)
        (anomaly,) = self.report(ringtap("analyze", path, "--json"))["anomalies"]
        page = self.open(path)
        texts = page.locator(".evidence li > :last-child").all_inner_texts()
        self.assertEqual(texts, [evidence["text"] for evidence in anomaly["evidence"]])
        self.assertIn(MARKUP, texts[0])
        self.assertRegex(page.locator(".extent").inner_text(), "Began at about 2001-09-09 01:49:.* and ended")
        self.assertEqual(
            page.locator(".close-ups h3").all_inner_texts(), ["training.step_time", MARKUP + ".duration"]
        )
        self.assertEqual(page.locator("img").count(), 0)

        effect, cause = (card.bounding_box() for card in page.locator(".close-ups .card").all())
        self.assertTrue(effect["y"] == cause["y"] and effect["x"] < cause["x"])
        effect, cause = page.evaluate("closeUps.map((plot) => plot.draw().xAxisRange())")
        self.assertTrue(effect == cause and 0 < effect[0] < 140 and 260 < effect[1] < 350, (effect, cause))
        opacities = """(seconds) => {
            const { graph } = closeUps[1];
            const top = graph.hidden_ctx_.getImageData(0, 2, 1000, 1).data;
            return seconds.map((x) => top[4 * Math.round(graph.toDomXCoord(x)) + 3]);
        }"""
        self.assertEqual(
            [each > 0 for each in page.evaluate(opacities, [100, 200, 290])], [False, True, False]
        )
        began, ended = page.evaluate("plots[0].marks[0].extent")
        self.assertTrue(598 <= began <= 602 and 800 <= ended <= 850, (began, ended))

    def test_a_stall_has_no_chart_and_reasons_for_failing_are_text(self):
        path = self.slow_loader("load", reason=MARKUP)
        with path.open("a") as file:
            print(json.dumps({"time": 1e9 + 3000, "event": "training.step", "fields": {}}), file=file)
        page = self.open(path, width=380)
        stall = page.locator(".finding", has_text="has been silent")
        self.assertEqual(stall.get_by_role("button", name="show").count(), 0)
        self.assertEqual(page.locator("td").get_by_text(MARKUP).count(), 1)
        self.assertEqual(page.locator("img").count(), 0)
        self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 380)

    def test_paths_are_overlaid_under_names_that_tell_them_apart(self):
        page = self.open(self.losses("a/log.csv", 1000, 700), self.losses("b/log.csv", 2000, 1500))
        self.assertEqual(
            page.locator(".legend > span").all_inner_texts(), ["by step", "a/log.csv", "b/log.csv"]
        )
        self.assertEqual(
            page.evaluate("plots.map((plot) => plot.marks.map((mark) => mark.x))"), [[700, 1500]]
        )

    def test_runs_have_a_row_each_and_their_settings_are_text(self):
        for name, rate in (("a", "0.1"), ("b", MARKUP)):
            host = self.host(RINGTAP_DIR=self.root / "sweep" / name, RINGTAP_CONFIG=f"seed=1,lr={rate}")
            host.order("steps", 100)
            host.end()
        rows = self.open(self.root / "sweep").locator("section").first.locator("tr")
        cells = [row.locator("th, td").all_inner_texts()[:2] for row in rows.all()]
        self.assertEqual(cells, [["run", "lr"], ["a", "0.1"], ["b", MARKUP]])

    def test_a_steps_parts_are_stacked_and_a_thinned_curve_is_smoothed_by_its_means(self):
        count = 50_000
        columns = {"step": range(count), "size": [101 if step % 10 == 0 else 1 for step in range(count)]}
        columns |= {"training.parts.data": [1] * count, "training.parts.forward": [3] * count}
        page = self.open(self.table("log.csv", columns))
        stack = page.locator("section", has_text="Where a step's time goes")
        self.assertEqual(stack.locator(".legend > span").all_inner_texts(), ["by step", "data", "forward"])
        self.assertEqual(page.evaluate("plots.map((plot) => plot.chart.name)"), ["size"])
        page.get_by_text("smooth").click()
        self.assertAlmostEqual(page.evaluate("plots[0].graph.getValue(5000, 1)"), 11, delta=0.5)
        page.get_by_role("button", name="raw").click()
        self.assertGreater(page.evaluate("plots[0].graph.yAxisRange()[1]"), 100)

    def test_a_rollback_and_lost_events_are_shown(self):
        host = self.host(RINGTAP_DIR=self.root / "run", RINGTAP_OVERFLOW="drop", RINGTAP_RING_BYTES=65536)
        for count in (500, 300):
            host.order("steps", count)
            host.flush()
        host.order("stick")
        host.values("depth", range(2000))
        host.end()
        dropped = self.report(ringtap("analyze", self.root / "run", "--json"))["events"]["dropped"]
        page = self.open(self.root / "run")
        self.assertIn(f"{dropped:,} events lost", page.locator("header").inner_text())
        self.assertIn("undone by a rollback", page.locator(".legend").first.inner_text())

    def test_a_run_with_nothing_in_it(self):
        self.assertEqual(self.open(self.record("run", "flush 60")).locator("h1").inner_text(), "No anomalies")


if __name__ == "__main__":
    unittest.main()
