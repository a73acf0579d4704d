import math

import lightning
import numpy
import pytest
import torch
import transformers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ringtap
from ringtap.huggingface import RingtapCallback
from ringtap.lightning import RingtapLogger
from ringtap.tensorboard import SummaryWriter


def steps_of(directory):
    return [event.fields for event in ringtap.read(directory, "training.step")]


def train_gpt(bad_call=None, **settings):
    """Two calls of the model make a step. The bad one's loss is NaN, and its gradients are sound."""
    calls = iter(range(1000))

    def loss_function(logits, labels, **_):
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        return loss + (math.nan if next(calls) == bad_call else 0)

    model = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(
            vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
        )
    )
    model.loss_function = loss_function
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(16, (64, 8))]
    arguments = transformers.TrainingArguments(
        "out",
        max_steps=12,
        gradient_accumulation_steps=2,
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
        **settings,
    )
    trainer = transformers.Trainer(
        model, arguments, train_dataset=rows, eval_dataset=rows, callbacks=[RingtapCallback(directory="run")]
    )
    trainer.train()
    trainer.evaluate(metric_key_prefix="test")
    assert ringtap.Monitor.current() is None and not model._forward_hooks
    return trainer.state.log_history


def test_the_trainers_logs_become_steps_and_series():
    history = train_gpt(logging_steps=1, eval_strategy="steps", eval_steps=6, save_steps=6)
    keys = ("step", "loss", "grad_norm", "learning_rate")
    assert [[step[key] for key in keys] for step in steps_of("run")] == [
        [entry[key] for key in keys] for entry in history if "loss" in entry
    ]
    report = ringtap.analyze("run")
    assert report.find("test_loss").mean == history[-1]["test_loss"]
    assert (report.find("eval_loss").count, report.training[0].status, report.training[0].checkpoints) == (
        2,
        "completed",
        2,
    )


@pytest.mark.parametrize("logging_steps", [1, 4])
def test_a_nan_that_the_trainer_hides_is_an_anomaly_at_its_own_step(logging_steps, caplog):
    history = train_gpt(bad_call=8, logging_steps=logging_steps)
    assert all(math.isfinite(entry.get("loss", 0)) for entry in history)
    assert [(each.kind, each.step) for each in ringtap.analyze("run").anomalies] == [("nonfinite", 5)]
    assert "training.step.loss" in caplog.text


def test_where_it_cannot_see_past_the_filter_it_warns(caplog):
    train_gpt(label_smoothing_factor=0.1)
    assert caplog.text.count("logging_nan_inf_filter hides") == 1


class Regression(lightning.LightningModule):
    def __init__(self, fails=False):
        super().__init__()
        self.line = torch.nn.Linear(1, 1)
        self.losses = []
        self.fails = fails

    def training_step(self, batch, index):
        if self.fails and index == 3:
            raise KeyError
        loss = self.line(batch).square().mean()
        self.losses.append(loss.item())
        self.log("train_loss", loss, on_step=True, on_epoch=True)
        return loss

    def validation_step(self, batch, _):
        self.log("val_loss", self.line(batch).square().mean())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def fit(model, logger):
    loader = torch.utils.data.DataLoader(torch.randn(40, 1), 4)
    quiet = {"enable_progress_bar": False, "enable_model_summary": False}
    lightning.Trainer(logger=logger, max_epochs=2, log_every_n_steps=1, accelerator="cpu", **quiet).fit(
        model, loader, loader
    )


def test_lightnings_metrics_become_steps_and_series():
    model = Regression()
    fit(model, RingtapLogger(directory="run"))
    assert [(each["step"], each["epoch"], each["loss"]) for each in steps_of("run")] == [
        (step, step // 10, loss) for step, loss in enumerate(model.losses)
    ]
    report = ringtap.analyze("run")
    assert (report.find("val_loss").count, report.training[0].status) == (2, "completed")
    assert ringtap.Monitor.current() is None


def test_lightning_uses_the_programs_monitor_and_tells_of_a_failure(monitor):
    with pytest.raises(KeyError):
        fit(Regression(fails=True), RingtapLogger())
    assert (ringtap.Monitor.current(), monitor.snapshot().training[0].status) == (monitor, "failed")


def test_a_summary_writer_feeds_tensorboard_and_the_detectors(caplog):
    with SummaryWriter("run", flush_secs=5) as writer, SummaryWriter("val") as second:
        for step in range(1000):
            writer.add_scalar("train/loss", torch.tensor(9 if step == 700 else 2 + step % 8 / 64), step)
            writer.add_histogram("weights", None)
        writer.add_scalars("accuracy", {"top1": 0.5, "top5": 0.75}, global_step=999)
        second.add_scalar("train/loss", 3)
    board = EventAccumulator("run").Reload()
    assert [board.Scalars("train/loss")[700].value, board.Scalars("accuracy/top5")[0].step] == [9, 999]
    report = ringtap.analyze("run")
    assert ([each.step for each in report.anomalies], report.find("train/loss", run="val").mean) == ([700], 3)
    assert (caplog.text.count("spiked to 9"), caplog.text.count("add_histogram")) == (1, 1)
    assert ringtap.Monitor.current() is None


def test_a_writer_whose_monitor_has_ended_does_not_end_the_next():
    first = SummaryWriter("first")
    ringtap.Monitor.current().stop()
    with SummaryWriter("second") as second:
        first.close()
        second.add_scalar("depth", numpy.array([3.0]))
    assert ringtap.analyze("second").find("depth").mean == 3
