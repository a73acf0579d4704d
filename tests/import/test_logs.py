"""`ringtap analyze` on what programs print. The layouts are real tools', and the numbers are made up."""

import gzip
import math
import random
import statistics
import unittest

from command import FileCase

NOISE = random.Random(1)
BAD_ROW = 80
LOSSES = [round(2 + 3 * math.exp(-i / 40) + NOISE.gauss(0, 0.02) + 3 * (i == BAD_ROW), 4) for i in range(100)]
OTHER_TEXT = (
    "Namespace(lr=0.001, max_steps=1000, clip=inf)\nnumber of parameters: 123.59M\n  request_rate .... inf\n"
    'INFO:     127.0.0.1:50312 - "GET /health HTTP/1.1" 200 OK\n  File "train.py", line 12, in main\n'
)

# A line, of row i with the loss x; the loss's name; the bad row's step; and the other series.
LAYOUTS = {
    "Megatron": (
        " [2026-03-02 09:00:08] iteration {ten:8}/    1100 | elapsed time per iteration (ms): 806.9 "
        "| lm loss: {x:.6E} | number of nan iterations:   0 |",
        "lm loss",
        800,
        {"elapsed time per iteration (ms)": 806.9, "number of nan iterations": 0},
    ),
    "nanoGPT": (
        "iter {ten}: loss {x}, time 497.42ms, mfu 33.75%",
        "loss",
        800,
        {"time": 497.42, "mfu": 33.75},
    ),
    "llm.c": (
        "step {i:4}/260 | loss {x} (+nanz)| norm 1.25 (-0.08z)| 96.5 ms | 42.5% bf16 MFU | 169309 tok/s",
        "loss",
        80,
        {"norm": 1.25, "time": 96.5, "bf16 MFU": 42.5, "tok/s": 169309},
    ),
    "torchtitan": (
        "[rank0]:[titan] 2026-03-02 09:00:14,370 - root - INFO - \x1b[31mstep: {ten:2}  \x1b[32mloss: {x:7}  "
        "\x1b[38;2;54;234;195mmemory: 47.30GiB(59.72%)  \x1b[34mtps: 5,856\x1b[39m",
        "loss",
        800,
        {"memory": 47.3, "tps": 5856},
    ),
    "nanotron": (
        "03/02/2026 09:00:00 [INFO|DP=0|PP=0]: iteration: {i} / 5000 | tokens_per_sec: 22.2K | lm_loss: {x}",
        "lm_loss",
        80,
        {"tokens_per_sec": 22200},
    ),
    "the Trainer": (
        "\r 9%|▉   | {ten}/900 [00:16<23:44,  1.60s/it]\r    \r"
        "{{'loss': '{x}', 'lr': 5e-05, 'epoch': 0.{i:02}1}}",
        "loss",
        None,
        {"lr": 5e-5},
    ),
    "NumPy and PyTorch": (
        "{{'loss': tensor({x}, device='cuda:0'), "
        "'gpu': {{'temp': np.float64(61.0)}}, 'best': inf, 'step': {i}}}",
        "loss",
        80,
        {"gpu.temp": 61},
    ),
    "logfmt": (
        'time=2026-03-02T09:00:01Z level=info msg="took 3 tries" pid=71 step={i} loss={x} lr=[0.5]',
        "loss",
        80,
        {"lr": 0.5},
    ),
    "a bar that is drawn twice": (
        "Epoch 0:  9%|█▏ | {i}/100 [00:10<00:10,  5.01it/s, loss={x}, v_num=0]\r" * 2,
        "loss",
        80,
        {},
    ),
    "Keras": ("Epoch {i}/100\n50/50 - 2s - 20ms/step - acc: 0.5 - loss: {x}", "loss", 80, {"acc": 0.5}),
    "steps that begin anew": (
        "Epoch: [{epoch}]  [{batch:3}/50]  eta: 0:10:00  loss: {x} (2.5)",
        "loss",
        30,
        {},
    ),
    "a line for each number": (
        "[step={i}/1000]\n    train/loss={x}\n    rate=1,000",
        "train/loss",
        80,
        {"rate": 1000},
    ),
    "boxes": ("| total_timesteps | {i} |\n| loss    | {x}  |\n------------", "loss", 80, {}),
    "torchtune": ("\r1|{i}|Loss: {x}:  3%|   | {i}/160 [00:05<02:35, 2.0it/s]", "Loss", 80, {}),
    "rich": ("\rEpoch 3/3 ━━━ {i}/400 0:00:00 • 0:00:00 244.22it/s loss: {x}" * 2, "loss", 80, {}),
    "a sentence": ("Training loss (for one batch) at step {i}: {x}", "Training loss", 80, {}),
    "print()": (
        "step {i} loss tensor({x}, grad_fn=<Mean>) lr -> 1.e-05 acc 0.5±0.1",
        "loss",
        80,
        {"lr": 1e-5, "acc": 0.5},
    ),
    "a mean, and minutes": ("step {i} loss {x}/2.5 took 1m 30s", "loss", 80, {"took": 90}),
    "a step, a name and a number": ("{i} loss {x}", "loss", 80, {}),
    "numbered lines": ("[{i}]\ttrain-loss:{x}", "train-loss", 80, {}),
}


def log_of(layout):
    lines = (layout.format(i=i, ten=10 * i, epoch=i // 50, batch=i % 50, x=x) for i, x in enumerate(LOSSES))
    return "\n".join(lines) + "\n"


def means(report):
    return {series["name"]: series["mean"] for series in report["series"]}


class Layouts(FileCase):
    def test_each_gives_its_numbers_and_one_alarm_among_other_text(self):
        for tool, (layout, name, step, others) in LAYOUTS.items():
            with self.subTest(tool):
                report = self.analyze(OTHER_TEXT + log_of(layout) + OTHER_TEXT)
                found, expected = means(report), others | {name: statistics.fmean(LOSSES)}
                self.assertEqual(found.keys(), expected.keys())
                for each in expected:
                    self.assertAlmostEqual(found[each], expected[each], 6)
                alarms = [(a["series"], a["kind"], a["row"], a["step"]) for a in report["anomalies"]]
                self.assertEqual(alarms, [(name, "spike", BAD_ROW, step)])

    def test_however_it_is_saved_the_result_is_the_same(self):
        log = log_of(LAYOUTS["torchtitan"][0])
        expected = self.analyze(log)
        self.assertEqual(expected["anomalies"][0]["time"], 1772442014.37)
        for name, content in {
            "CRLF and a byte order mark": "\ufeff" + log.replace("\n", "\r\n"),
            "CR, and no last line ending": log.strip().replace("\n", "\r"),
            "empty lines": log.replace("\n", "\n\n"),
            "copied from a web page": log.replace("\x1b", "").replace("  ", "\u00a0 "),
            "a spreadsheet's one column": "".join(f'"{line}",\n' for line in log.splitlines()),
            "decimal commas": log.replace(".", ",").replace("5,856", "5.856"),
            "gzip": gzip.compress(log.encode()),
            "other bytes in other lines": b"caf\xe9\n\x00\x00\n" + log.encode(),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.analyze(content), expected)


class Series(FileCase):
    def counts(self, text):
        return [(each["name"], each["labels"], each["count"]) for each in self.analyze(text)["series"]]

    def test_an_evaluation_has_series_of_its_own(self):
        train = "step {i} | loss {x} | acc 0.5\n"
        for evaluation, names in [
            ("validation at step {i} | loss {x}", ["val/loss"]),
            ("Test set: loss: {x}, acc: 90/100 (90%)", ["test/loss", "test/acc"]),
            ("time 2.5s, val loss {x}, acc 0.5, lr 0.1", ["val loss", "val/acc", "lr", "time"]),
        ]:
            self.assertCountEqual(
                self.counts(log_of(train + evaluation)), [(n, {}, 100) for n in ["loss", "acc", *names]]
            )

    def test_ranks_and_engines_are_labels(self):
        for prefix, label in [
            ("[rank{}]:", "rank"),
            ("[default{}]:", "rank"),
            ("{}: step 1", "rank"),
            ("INFO Engine 00{}:", "engine"),
        ]:
            text = log_of("\n".join(prefix.format(each) + " loss: {x}" for each in "01"))
            self.assertEqual(self.counts(text), [("loss", {label: each}, 100) for each in "01"])

    def test_a_name_may_come_late_in_a_long_log(self):
        text = f"step 1 loss 2.5 {'.' * 999}\n" * 4000 + "step 2 wait: 900ms\nstep 3 wait: 1.5s\n"
        wait = self.analyze(text)["series"][1]
        self.assertEqual((wait["name"], wait["unit"], wait["min"], wait["max"]), ("wait", "ms", 900, 1500))

    def test_settings_and_a_summary_are_left_out_by_name(self):
        text = "max_norm: inf\nbatch size: 64\n" * 8 + log_of("loss: {x}") + "final accuracy: 0.9\n"
        report = self.analyze(text)
        self.assertEqual((list(means(report)), len(report["anomalies"])), (["loss"], 1))
        self.assertIn('2 names (the first is "batch size" on line 2)', report["notes"][0])

    def test_a_nan_is_told_though_it_is_the_first_or_in_a_sentence(self):
        for text in ["loss: nan\nloss: nan\n", log_of("it {i} loss {x}") + "loss is -nan, stopping\n"]:
            self.assertEqual(self.analyze(text)["anomalies"][-1]["kind"], "nonfinite")

    def test_a_nan_is_read_wherever_a_number_was(self):
        for line in (
            "step 3 train/loss {} val/loss 2.5",
            "step 3 cost {} acc 0.1",
            "kl=[{}]",
            "loss {}/2.5",
            "step 3 ms/batch {}",
        ):
            for word in ("nan", "+inf"):
                report = self.analyze("\n".join(map(line.format, (2.5, 2.4, word))))
                self.assertEqual(
                    [(a["kind"], a["row"]) for a in report["anomalies"]], [("nonfinite", 2)], line
                )

    def test_a_sentence_or_a_prompt_is_no_series(self):
        text = "if the loss is NaN we skip it\n" + log_of(
            "step {i} lr 0.1 prompt: 'what\\'s it? The loss is {x}'"
        )
        self.assertEqual(self.counts(text), [("lr", {}, 100)])

    def test_an_epochs_total_is_not_a_steps_loss(self):
        text = log_of("Epoch {i} step {ten} loss: {x}\nEpoch {i} finished, loss: 1{x}")
        self.assertEqual(self.counts(text), [("loss", {}, 100), ("epoch/loss", {}, 100)])

    def test_a_clock_is_not_watched_and_a_duration_is(self):
        report = self.analyze(log_of("step:{i} train_time:{ten}ms step_time:{x}ms"))
        self.assertEqual([each["preset"] for each in report["series"]], ["none", "latency"])

    def test_a_table_whose_text_looks_like_a_log_is_a_table(self):
        text = "run,step,loss\n" + log_of('"lr=0.1 bs=32 wd=0.5",{i},{x}')
        self.assertEqual(self.counts(text), [("loss", {}, 100)])
        self.assertEqual(self.counts("step model loss\n" + log_of("{i} gpt {x}")), [("loss", {}, 100)])


class Limits(FileCase):
    def test_text_with_no_series_is_refused_and_gets_no_report(self):
        text = log_of("Mar  2 09:00:01 host sshd[{i}]: Accepted key for bob from 10.0.0.{i} port {ten} ssh2")
        self.assert_refused(self.run_on(text), "as a log it has no series")

    def test_a_name_in_another_encoding_is_refused(self):
        for encoding in ("cp1252", "utf-16"):
            self.assert_refused(self.run_on(log_of("durée: {x}").encode(encoding)), "not UTF-8")

    def test_a_line_past_the_limit_costs_only_itself(self):
        report = self.analyze(log_of("loss: {x}") + "x" * 2_000_000 + "\nloss: 2.25\n")
        self.assertEqual((report["series"][0]["count"], report["has_gaps"]), (101, True))
        self.assertIn("1 MiB", report["notes"][0])

    def test_many_names_are_forgotten_and_many_series_refused(self):
        once = "".join(f"key{i}_: 1\n" for i in range(40_000))
        self.assertEqual(list(means(self.analyze(log_of("loss: {x}") + once))), ["loss"])
        twice = "".join(f"key{i}_: 1\nkey{i}_: 2\n" for i in range(20_000))
        self.assert_refused(self.run_on(twice), "16,384")


if __name__ == "__main__":
    unittest.main()
