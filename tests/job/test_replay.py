"""`ringtap analyze`, `export` and `recover` on recordings, run as a user runs them."""

import csv
import io
import os
import shutil
import unittest

from command import HOST, RecordingCase, execute, ringtap

HOSTILE = [
    "=cmd|' /C calc'!A0",
    "+1",
    "-2+3",
    "@SUM(A1)",
    "\t=1",
    " =1",
    'a;=1,"b"',
    "line\nbreak\r\x1b[2J",
    "<script>&amp;</script>",
    "温度 µs",
]


class Analyze(RecordingCase):
    def test_ranks_are_merged_and_a_spike_is_put_down_to_its_own(self):
        for rank, steps in enumerate([600, 800, 600]):
            execute(HOST, f"steps={steps}", RANK=str(rank), SLURM_PROCID="9", TORCHELASTIC_RESTART_COUNT="2")
        report = self.analyze()
        self.assertEqual(report["events"], {"emitted": 2000, "delivered": 2000, "dropped": 0})
        self.assertEqual([(a["labels"], a["step"]) for a in report["anomalies"]], [({"rank": "1"}, 700)])
        properties = report["processes"][2]["properties"]
        self.assertEqual((properties["rank"], properties["restart_count"]), ("2", "2"))
        self.assertEqual(properties["host"], os.uname().nodename)

    def test_processes_with_no_rank_share_their_series(self):
        execute(HOST, "steps=8")
        execute(HOST, "steps=1")
        (loss,) = (series for series in self.analyze()["series"] if series["name"] == "training.step.loss")
        self.assertEqual(loss["count"], 9)
        self.assertAlmostEqual(loss["mean"], 2 + (2 + 28 / 64) / 9)

    def test_a_damaged_block_is_reported_in_every_output(self):
        execute(HOST, "steps=10", "flush", "steps=5")
        (segment,) = self.directory.iterdir()
        content = bytearray(segment.read_bytes())
        content[content.index(b"\x89BLK\x02") + 50] ^= 1
        segment.write_bytes(content)
        report = self.analyze()
        self.assertEqual(report["events"], {"emitted": 15, "delivered": 5, "dropped": 10})
        self.assertIn("is damaged", report["notes"][0])
        self.assertEqual(self.events()[0]["fields"], {"events": 10, "cause": "damaged"})
        for command in ["analyze", "export"]:
            self.assertIn("10 events were lost", ringtap(command, self.directory).stderr)

    def test_what_cannot_be_read_is_refused_by_name(self):
        for command in ["analyze", "export", "recover"]:
            self.assert_refused(ringtap(command, self.directory), "No such file")
        self.directory.mkdir()
        self.assert_refused(ringtap("analyze", self.directory), "no recording")
        (self.directory / "later.ringtap").write_bytes(b"ringtap\0\x03\0\0\0")
        for command in ["analyze", "export", "recover"]:
            self.assert_refused(
                ringtap(command, self.directory), "later.ringtap: it has the recording format"
            )


class Export(RecordingCase):
    def rows(self, delimiter=","):
        return list(csv.reader(io.StringIO(self.export("--to", "csv"), newline=""), delimiter=delimiter))

    def test_filters_by_name_and_time(self):
        execute(HOST, "steps=10", "types")
        self.assertEqual(len(self.events("--name", "shop", "--name", "dep*")), 3)
        self.assertEqual(len(self.events("--name", "shop.request.wait", "--name", "*.loss")), 11)
        times = [event["time"] for event in self.events() if event["event"] != "ringtap.anomaly"]
        expected = [step for step in range(10) if times[3] <= times[step] < times[7]]
        self.assertEqual(self.steps("--since", times[3], "--until", times[7]), expected)
        self.assertEqual({event["time"] for event in self.events("--last", "0s")}, {times[-1]})
        self.assertEqual(self.events("--last", "5 min"), self.events())
        self.assert_refused(ringtap("export", self.directory, "--since", "03/04/2026"), "two days")
        self.assert_refused(ringtap("export", self.directory, "--last", "soon"), "no duration")

    def test_processes_are_merged_by_time(self):
        first = self.start(HOST, "steps=2", "wait", "steps=1")
        execute(HOST, "steps=3")
        first.communicate()
        self.assertEqual(self.steps(), [0, 1, 0, 1, 2, 0])

    def test_values_are_exact_and_what_is_absent_or_not_finite_is_never_zero(self):
        execute(HOST, "types")
        header, *rows = self.rows()
        cells = [dict(zip(header, row, strict=True)) for row in rows if not row[4].startswith("ringtap.")]
        self.assertEqual([cell["wait"] for cell in cells], ["0.0015", "", "", "", ""])
        self.assertEqual([cell["size"] for cell in cells], ["-7", "0", "", "", ""])
        self.assertEqual([cell["value"] for cell in cells], ["", "", "0.1", "nan", "-inf"])
        odd = self.events("--name", "user.value")[1:]
        self.assertEqual(
            [(e["fields"]["value"], e["nonfinite"]["value"]) for e in odd], [(None, "nan"), (None, "-inf")]
        )
        self.assertIn("odd = NaN", self.export())

    def test_any_name_stays_text_in_every_format(self):
        execute(HOST, *[f"name={name}" for name in HOSTILE], b"name=bad\xff\xc3")
        as_json = [*HOSTILE, "bad\ufffd\ufffd"]
        self.assertEqual([event["fields"]["note"] for event in self.events("--name", "shop")], as_json)
        self.assertLessEqual(set(as_json), {series["name"] for series in self.analyze()["series"]})

        self.assertEqual({len(row) for row in self.rows()}, {len(self.rows()[0])})
        self.assertIn("'+1", self.rows()[3])
        for delimiter in ",;\t":
            for cell in (cell for row in self.rows(delimiter) for cell in row):
                self.assertNotRegex(cell, r"^\s*[=+@-]")

        self.assertEqual(self.export().count("\n"), 2 * len(as_json))
        for text in [self.export(), ringtap("analyze", self.directory).stdout]:
            self.assertTrue(text.replace("\n", "").isprintable(), text)


class Recover(RecordingCase):
    def test_analyze_says_when_it_is_needed_and_it_is_done_once(self):
        execute(HOST, "steps=5", "flush", "steps=800", "abort")
        self.assertIn("ringtap recover", self.analyze()["notes"][0])
        self.assertIn("recovered", ringtap("recover", self.directory).stdout)
        again = ringtap("recover", self.directory)
        self.assertEqual((again.returncode, again.stdout), (0, "nothing to recover\n"))
        self.assertEqual(self.steps(), [*range(5), *range(800)])
        self.assertEqual(
            [(a["kind"], a["step"]) for a in self.analyze()["anomalies"]], [("spike", 700), ("failure", 799)]
        )
        self.assertEqual(list(self.shm.iterdir()), [])

    def test_a_live_process_is_read_and_left_alone(self):
        host = self.start(HOST, "steps=5", "flush", "wait", "steps=2")
        self.assertEqual(self.analyze()["processes"][0]["ending"], "running")
        self.assertEqual(self.steps(), [*range(5)])
        self.assertIn("left alone", ringtap("recover", self.directory).stdout)
        host.communicate()
        self.assertEqual(self.steps(), [*range(5), 0, 1])

    def test_a_copy_does_not_take_the_events_of_its_original(self):
        execute(HOST, "steps=1", "flush", "steps=3", "abort")
        copy = shutil.copytree(self.directory, self.root / "copy")
        self.assert_refused(ringtap("recover", copy), f"recover {self.directory}")
        ringtap("recover", self.directory)
        self.assertEqual(self.steps(), [0, 0, 1, 2])

    def test_a_run_that_was_moved_is_recovered_where_it_is_now(self):
        execute(HOST, "steps=1", "flush", "steps=3", "abort")
        self.directory = self.directory.rename(self.root / "moved")
        ringtap("recover", self.directory, RINGTAP_SHM_DIR="/nowhere")
        self.assertEqual(self.steps(), [0, 0, 1, 2])


class Launchers(RecordingCase):
    def test_each_gives_its_own_ranks_whatever_it_has_inherited(self):
        slurm = {"SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NTASKS": "1"}
        lightning = {"LOCAL_RANK": "2", "WORLD_SIZE": "8"}
        launches = [
            (slurm | {"PMI_RANK": "5", "MPI_LOCALRANKID": "1"}, ("5", "1")),
            ({"SLURM_PROCID": "5", "SLURM_LOCALID": "1", "PMI_RANK": "5"}, ("5", "1")),
            ({"SLURM_PROCID": "6", "SLURM_LOCALID": "2", "SLURM_NTASKS": "8"} | lightning, ("6", "2")),
            (slurm | lightning, ("2", "2")),
            (lightning | {"NODE_RANK": "1"}, ("1.2", "2")),
            (lightning | {"NODE_RANK": "1", "SLURM_NNODES": "2"}, ("6", "2")),
        ]
        for variables, _ in launches:
            execute(HOST, "steps=1", **variables)
        found = [
            (p["properties"]["rank"], p["properties"]["local_rank"]) for p in self.analyze()["processes"]
        ]
        self.assertEqual(found, [expected for _, expected in launches])

    def test_a_fault_of_all_ranks_is_one_incident_though_nodes_count_restarts_differently(self):
        for restarts in ("0000", "1100"):
            for rank, count in enumerate(restarts):
                execute(HOST, "steps=800", RANK=str(rank), TORCHELASTIC_RESTART_COUNT=count)
        incidents = [each["incident"] for each in self.analyze()["anomalies"]]
        self.assertEqual(
            (len({each["id"] for each in incidents}), {each["ranks"] for each in incidents}), (2, {4})
        )


class Gate(RecordingCase):
    def status(self, path=None):
        return ringtap("analyze", path or self.directory, "--fail-on", "critical").returncode

    def test_a_run_that_has_ended_is_not_running_and_one_that_died_is_critical(self):
        for ending, status, gate in (("flush", "completed", 0), ("abort", "failed", 1)):
            execute(HOST, "steps=100", ending)
            ringtap("recover", self.directory)
            self.assertEqual((self.analyze()["training"][-1]["status"], self.status()), (status, gate))

    def test_so_is_one_that_died_with_no_training_step_unless_it_had_no_event_at_all(self):
        for actions, gate in ((["abort"], 2), (["name=loss", "abort"], 1)):
            execute(HOST, *actions)
            ringtap("recover", self.directory)
            self.assertEqual(self.status(), gate)

    def test_it_passes_no_job_that_lacks_a_rank_but_one_nodes_ranks_or_each_nodes_first(self):
        for ranks, size, gate in (("02", 3, 2), ("012", 4, 2), ("0", 4, 0), ("23", 4, 0), ("02", 4, 0)):
            shutil.rmtree(self.directory, ignore_errors=True)
            for rank in ranks:
                execute(HOST, "steps=5", RANK=rank, WORLD_SIZE=str(size))
            self.assertEqual(self.status(), gate, (ranks, size))

    def test_it_passes_no_table_whose_loss_cannot_be_read_or_whose_last_row_is_cut(self):
        for loss, last, gate in (
            ("2", "20,0.1,2", 0),
            ("2", "20,0.1\n", 0),
            ("2", "20,0.", 2),
            ("tensor(2.)", "", 0),
            ("#VALUE!", "", 2),
            ("", "", 2),
        ):
            rows = "".join(f"{n},0.1,{loss}\n" for n in range(20))
            (self.root / "log.csv").write_text(f"step,lr,loss\n{rows}{last}")
            self.assertEqual(self.status(self.root / "log.csv"), gate, (loss, last))

    def test_it_passes_no_recording_that_is_cut_or_damaged(self):
        execute(HOST, *["steps=100", "flush"] * 5)
        (file,) = self.directory.iterdir()
        whole, half = file.read_bytes(), file.stat().st_size // 2
        for content, gate in (
            (whole, 0),
            (whole[:half], 2),
            (whole[:half] + bytes(64) + whole[half + 64 :], 2),
        ):
            file.write_bytes(content)
            self.assertEqual(self.status(), gate)

    def test_it_passes_no_run_with_drops(self):
        execute(HOST, "burst=1000", "flush", RINGTAP_RING_BYTES="4096")
        self.assertEqual((self.analyze()["has_gaps"], self.status()), (True, 2))

    def test_it_passes_no_table_with_a_cell_that_cannot_be_read(self):
        for cell, gate in (("", 0), ("#ERROR!x", 2)):
            (self.root / "log.csv").write_text(
                "step,loss\n" + "".join(f"{n},2\n" for n in range(20)) + f"20,{cell}\n"
            )
            self.assertEqual(self.status(self.root / "log.csv"), gate)


if __name__ == "__main__":
    unittest.main()
