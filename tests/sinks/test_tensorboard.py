"""Event files: the real tensorboard package reads ours, and we read what it writes."""

import math
import os
import re
import signal
import unittest

import numpy
from command import ringtap
from exporting import AWKWARD, IS_SANITIZED, ExportCase, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary import Writer
from tensorboard.summary.writer.event_file_writer import EventFileWriter

LOSSES = [(step, 9 if step == 700 else (2 if step else 3) + step % 8 / 64) for step in range(1000)]
ANOMALIES = "ringtap_anomalies/training.step.loss"


def scalars(directory):
    events = EventAccumulator(str(directory), {"scalars": 0}, purge_orphaned_data=False).Reload()
    return {
        tag: [(each.step, each.value) for each in events.Scalars(tag)] for tag in events.Tags()["scalars"]
    }


def write_values(directory, values):
    """`values` are pairs of a step and a Summary.Value."""
    writer = EventFileWriter(str(directory))
    for step, value in values:
        writer.add_event(Event(wall_time=1.7e9 + step, step=step, summary={"value": [value]}))
    writer.close()
    (file,) = directory.iterdir()
    return file


def as_pytorch(directory):
    return write_values(
        directory, [(step, {"tag": "train/loss", "simple_value": loss}) for step, loss in LOSSES]
    )


class Live(ExportCase):
    def test_the_viewer_reads_series_and_anomalies_while_the_program_runs(self):
        host = self.host(RINGTAP_TENSORBOARD=self.root, RANK=2)
        host.order("steps", 1000)
        expected = {"training.step.loss": LOSSES, ANOMALIES: [(700, 9)]}
        wait_for(
            lambda: (self.root / "rank-2").exists()
            and expected.items() <= scalars(self.root / "rank-2").items()
        )

    def test_any_name_and_nan_arrive_by_exit(self):
        host = self.host(RINGTAP_TENSORBOARD=self.root)
        host.values(AWKWARD, [1.5, "nan"], {"gpu": "0"})
        host.order("exit")
        first, (step, value) = scalars(self.root)['a"b\\c\\x0ad\\x01\\xff</script>{x=1}{gpu="0"}']
        self.assertEqual((first, step, math.isnan(value)), ((0, 1.5), 1, True))

    def test_a_flood_is_thinned_to_its_extremes_and_the_rest_is_counted(self):
        host = self.host(RINGTAP_TENSORBOARD=self.root, RINGTAP_PRESETS="*=none")
        values = [index % 7 for index in range(150_000)]
        values[130_000], values[140_001] = 1000, -1000
        host.values("depth", values)
        self.assertEqual(host.flush(), "ok")
        points = scalars(self.root)["depth"]
        self.assertEqual(points[:100_000], list(enumerate(values[:100_000])))
        self.assertEqual(points, sorted(set(points)))
        self.assertLessEqual({(130_000, 1000), (140_001, -1000)}, set(points))
        self.assertLess(len(points), 120_000)
        self.assertEqual(len(points) + self.lost_by(host, "tensorboard"), len(values))
        self.assertEqual(host.stderr().count("comes faster"), 1)

    def test_a_failure_is_told_once_and_counted_and_writing_goes_on_after_it(self):
        (self.root / "board").touch()
        host = self.host(RINGTAP_TENSORBOARD=self.root / "board" / "run")
        for value in (1, 2):
            host.values("depth", [value])
            self.assertEqual(host.flush(), "write_failed")
        (self.root / "board").unlink()
        host.values("depth", [3])
        self.assertEqual((host.flush(), self.lost_by(host, "tensorboard")), ("ok", 2))
        self.assertEqual(scalars(self.root / "board" / "run"), {"depth": [(2, 3)]})
        self.assertEqual(host.stderr().count("Not a directory"), 1)

    def test_a_second_writer_has_a_folder_of_its_own(self):
        for name in ("first", "second"):
            host = self.host(RINGTAP_TENSORBOARD=self.root)
            host.values(name, [1])
            host.flush()
        self.assertEqual(list(scalars(self.root)), ["first"])
        self.assertEqual(list(scalars(self.root / f"pid-{host.process.pid}")), ["second"])

    def test_a_report_is_not_written_over_an_event_file(self):
        self.assert_refused(ringtap("report", self.root, "-o", as_pytorch(self.root)), "is an input")

    @unittest.skipIf(IS_SANITIZED, "a sanitizer cannot start threads after a fork")
    def test_a_forked_child_has_a_folder_of_its_own(self):
        host = self.host(RINGTAP_TENSORBOARD=self.root)
        host.values("depth", [1])
        host.order("fork")
        child = int(wait_for(lambda: re.search(r"child (\d+)\n", host.stderr()))[1])
        os.kill(child, signal.SIGKILL)
        host.end()
        self.assertEqual(list(scalars(self.root)), ["depth"])
        self.assertEqual(
            set(scalars(self.root / f"pid-{child}")), {"of_the_child", "ringtap_anomalies/of_the_child"}
        )


class Export(ExportCase):
    def export(self, path, *arguments):
        return ringtap("export", path, "--to", "tensorboard", "-o", self.root / "board", *arguments)

    def test_each_rank_of_a_recording_gets_a_folder(self):
        for rank in (0, 1):
            run = self.record("run", "steps 1000", "scopes", RANK=rank)
        self.assertEqual(self.export(run, "--name", "training.step.loss").returncode, 0)
        for rank in (0, 1):
            found = scalars(self.root / "board" / f"rank-{rank}")
            self.assertEqual(found, {"training.step.loss": LOSSES, ANOMALIES: [(700, 9)]})
        self.assert_refused(self.export(run), "already has TensorBoard files")
        self.assert_refused(ringtap("export", run, "--to", "tensorboard"), "name it with -o")

    def test_a_table_goes_there_and_back(self):
        (self.root / "log.csv").write_text(
            "step,loss\n" + "".join(f"{step},{loss}\n" for step, loss in LOSSES)
        )
        self.assertEqual(self.export(self.root / "log.csv").returncode, 0)
        there, back = (
            self.report(ringtap("analyze", self.root / name, "--json")) for name in ("log.csv", "board")
        )
        self.assertEqual((back["series"], back["anomalies"]), (there["series"], there["anomalies"]))


class Reading(ExportCase):
    def analyze(self, path):
        return self.report(ringtap("analyze", path, "--json"))

    def assert_has_the_spike(self, report, count=1000):
        self.assertEqual(
            [(each["name"], each["count"]) for each in report["series"]], [("train/loss", count)]
        )
        self.assertEqual([(each["step"], each["value"]) for each in report["anomalies"]], [(700, 9)])

    def test_simple_values_as_pytorch_writes_them(self):
        file = as_pytorch(self.root / "board")
        for path in (file, file.parent, self.root):
            self.assert_has_the_spike(self.analyze(path))
        self.assertEqual(self.analyze(file)["anomalies"][0]["time"], 1.7e9 + 700)

    def test_tensors_as_tensorflow_writes_them(self):
        writer = Writer(str(self.root))
        for step, loss in LOSSES:
            writer.add_scalar("train/loss", loss, step)
        writer.close()
        self.assert_has_the_spike(self.analyze(self.root))

    def test_every_type_of_tensor_and_what_is_no_scalar(self):
        tensors = {
            "bytes": {"dtype": "DT_FLOAT", "tensor_content": numpy.float32(-1.5).tobytes()},
            "double": {"dtype": "DT_DOUBLE", "double_val": [-1.5]},
            "half": {"dtype": "DT_HALF", "half_val": [int(numpy.float16(-1.5).view("uint16"))]},
            "bfloat": {"dtype": "DT_BFLOAT16", "half_val": [0xBFC0]},
            "int": {"dtype": "DT_INT32", "int_val": [-3]},
            "long": {"dtype": "DT_INT64", "int64_val": [-3]},
        }
        said = {"metadata": {"plugin_data": {"plugin_name": "scalars"}}}
        values = [(0, {"tag": tag, "tensor": tensor} | said) for tag, tensor in tensors.items()]
        values += [(1, {"tag": tag, "tensor": tensor}) for tag, tensor in tensors.items()]
        values += [
            (1, {"tag": "weights", "tensor": tensors["double"]}),
            (1, {"tag": "digit", "image": {"width": 1}}),
        ]
        report = self.analyze(write_values(self.root / "board", values))
        found = [(each["count"], each["mean"]) for each in report["series"]]
        self.assertEqual(found, [(2, -1.5)] * 4 + [(2, -3)] * 2)
        self.assertEqual(report["notes"], ['2 values that are no scalars are left out, such as "weights"'])

    def test_folders_are_runs(self):
        for name in ("train", "validation/a"):
            as_pytorch(self.root / name)
        labels = [each["labels"] for each in self.analyze(self.root)["series"]]
        self.assertEqual(labels, [{"run": "train"}, {"run": "validation/a"}])

    def test_damage_and_a_torn_end_are_named_and_cost_little(self):
        file = as_pytorch(self.root / "board")
        content = bytearray(file.read_bytes())
        content[content.index(b"train/loss", 5000)] ^= 1
        file.write_bytes(content[:-3])
        report = self.analyze(file)
        self.assert_has_the_spike(report, 998)
        self.assertRegex(" ".join(report["notes"]), "cut short.* 1 damaged record is left out")


if __name__ == "__main__":
    unittest.main()
