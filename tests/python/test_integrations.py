import copy
import math
import pickle
import types
from pathlib import Path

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


def train_gpt(bad_call=None, callbacks=None, **settings):
    """Two calls of the model make a step. The bad one's loss is NaN, and its gradients are sound."""
    calls = iter(range(1000))
    torch.manual_seed(1)
    earlier = ringtap.Monitor.current()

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
        model,
        arguments,
        train_dataset=rows,
        eval_dataset=rows,
        callbacks=[RingtapCallback(directory="run")] if callbacks is None else callbacks,
    )
    trainer.train()
    trainer.evaluate(metric_key_prefix="test")
    assert ringtap.Monitor.current() is earlier and "training_step" not in vars(trainer)
    return trainer.state.log_history


def test_a_trainer_is_watched_in_every_step_and_its_arguments_are_its_config():
    history = train_gpt(logging_steps=4, learning_rate=0.003, hub_token="hush-hush")
    report = ringtap.analyze("run")
    updates = [event.fields for event in ringtap.read("run", "training.update")]
    assert [each["step"] for each in updates] == list(range(1, 13))
    assert updates[3]["grad_norm"] == pytest.approx(history[0]["grad_norm"], rel=1e-4)
    for name in ("parts.data", "parts.forward", "parts.backward", "parts.optimizer"):
        assert (report.find(f"training.{name}").count, report.find(f"training.{name}").p50 > 0) == (12, True)
    assert all(each["grad_norm"] > 0 for each in updates[:7])  # later ones are sampled, on the CPU
    assert (report.config["learning_rate"], report.config["hub_token"]) == ("0.003", "(hidden)")


class Stack(lightning.LightningModule):
    """Its training_step() does not call forward()."""

    def __init__(self, width=4):
        super().__init__()
        self.save_hyperparameters()
        self.net = torch.nn.Sequential(torch.nn.Linear(2, width), torch.nn.Linear(width, 1))

    def training_step(self, batch, index):
        if index == 25:
            self.net[1].bias.data[0] = math.nan
        self.log("training_loss", loss := self.net(batch).square().mean())
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


def test_lightning_is_watched_through_its_closure_and_a_nan_between_two_logs_gets_its_layer():
    settings = {"enable_progress_bar": False, "enable_checkpointing": False, "accumulate_grad_batches": 2}
    trainer = lightning.Trainer(
        logger=RingtapLogger(directory="run"), max_epochs=1, log_every_n_steps=20, **settings
    )
    trainer.fit(Stack(width=3), torch.utils.data.DataLoader(torch.randn(80, 8, 2), batch_size=None))
    report = ringtap.analyze("run")
    (anomaly,) = (each for each in report.anomalies if each.kind == "nonfinite")
    assert 'first not finite in the layer "net.1"' in anomaly.message
    assert (report.config, [each["step"] for each in steps_of("run")]) == ({"width": "3"}, [19, 39])
    parts = [event.fields for event in ringtap.read("run", "training.parts")]
    assert [each["step"] for each in parts] == list(range(40))
    assert all(each["forward"] > 0 and each["backward"] > 0 for each in parts)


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


def test_a_trainer_that_raises_has_failed_and_the_next_has_a_run_of_its_own():
    class Breaker(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            pickle.loads(pickle.dumps(model.transformer)), copy.deepcopy(model)
            if state.global_step == 3:
                raise MemoryError("CUDA out of memory")

    with pytest.raises(MemoryError):
        train_gpt(logging_steps=1, callbacks=[RingtapCallback(directory="first"), Breaker()])
    train_gpt(logging_steps=4)
    (failure,), (second,) = ringtap.analyze("first").anomalies, ringtap.analyze("run").training
    assert failure.message == "the run failed after step 2: MemoryError: CUDA out of memory"
    assert (second.status, second.steps) == ("completed", 12)


def test_trainers_that_share_the_programs_monitor_are_no_rollback_of_each_other(monitor, seen):
    for _ in range(2):
        train_gpt(logging_steps=1, eval_strategy="steps", eval_steps=6, callbacks=[RingtapCallback()])
    runs = [(each.experiment, each.steps, each.rollbacks) for each in monitor.snapshot().training]
    assert runs == [("", 12, 0), ("run-2", 12, 0)]
    assert "evaluation" in [each.fields.get("phase") for each in seen() if each.name == "training.heartbeat"]


def test_a_trainer_that_never_logs_has_its_steps_and_a_failure_outside_them_is_its_own(monitor):
    train_gpt(logging_steps=500, callbacks=[RingtapCallback()])
    for start in (lambda each: each.train(resume_from_checkpoint="none"), lambda each: each.evaluate()):
        arguments = transformers.TrainingArguments("out", report_to=[], use_cpu=True)
        with pytest.raises(ValueError):
            start(transformers.Trainer(torch.nn.Linear(1, 1), arguments, callbacks=[RingtapCallback()]))
    runs = [(each.experiment, each.status, each.steps) for each in monitor.snapshot().training]
    assert runs == [("", "completed", 12), ("run-2", "failed", 0), ("run-3", "failed", 0)]


def test_among_several_ranks_a_trainers_loss_is_its_own(monkeypatch):
    """The Trainer logs a mean, to which other ranks have added much."""
    alone = train_gpt(logging_steps=4, callbacks=[])
    gather = transformers.trainer.nested_gather
    monkeypatch.setattr(transformers.trainer, "nested_gather", lambda x, *rest: gather(x, *rest) + 100)

    class Ranked(RingtapCallback):
        def on_log(self, args, *rest, **more):
            super().on_log(types.SimpleNamespace(world_size=2), *rest, **more)

    train_gpt(logging_steps=4, callbacks=[Ranked(directory="run")])
    assert [each["loss"] for each in steps_of("run")] == pytest.approx([each["loss"] for each in alone[:3]])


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

    def test_step(self, batch, _):
        self.log("loss", 50.0)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def fit(model, logger, every=1):
    loader = torch.utils.data.DataLoader(torch.randn(40, 1), 4)
    quiet = {"enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        logger=logger, max_epochs=2, log_every_n_steps=every, accelerator="cpu", **quiet
    )
    trainer.fit(model, loader, loader)
    return trainer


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
    assert monitor.snapshot().anomalies[0].message == "the run failed after step 2: KeyError"


def test_each_fit_is_a_run_however_seldom_it_logs_and_a_test_is_no_training(monitor):
    logger, model = RingtapLogger(), Regression()
    fit(model, logger, every=7).test(model, torch.utils.data.DataLoader(torch.ones(1, 1)), verbose=False)
    for each in (RingtapLogger(), logger):
        with pytest.raises(KeyError):
            fit(Regression(fails=True), each, every=7)
    runs = monitor.snapshot().training
    assert [(each.experiment, each.status, each.steps, each.checkpoints) for each in runs] == [
        ("", "completed", 20, 2),
        ("run-2", "failed", 3, 0),
        ("run-3", "failed", 3, 0),
    ]
    assert (runs[0].final_loss, monitor.snapshot().find("loss").mean) == (model.losses[13], 50)


def test_each_lightning_run_has_a_version_of_its_own():
    folders = [
        fit(Regression(), RingtapLogger(directory=name)).checkpoint_callback.dirpath
        for name in ("a", "a", "b")
    ]
    assert folders == [f"{name}/ringtap/version_{number}/checkpoints" for name, number in ("a0", "a1", "b0")]


def test_a_lightning_logger_takes_any_number_and_can_be_pickled_while_it_logs():
    logger = RingtapLogger(directory="run")
    numbers = {
        "array": numpy.array(1.0),
        "flag": numpy.True_,
        "tensor": torch.ones(1),
        "top": {"5": numpy.ones(1)},
    }
    logger.log_metrics(numbers | {"text": "x", "many": numpy.ones(2)}, numpy.int64(3))
    assert pickle.loads(pickle.dumps(logger)).log_dir == logger.log_dir
    logger.finalize("success")
    assert {each.name: each.mean for each in ringtap.analyze("run").series} == dict.fromkeys(
        ("array", "flag", "tensor", "top/5"), 1
    )


def test_lightnings_command_line_runs_twice_and_on_two_ranks_with_the_scripts_monitor(script):
    script("""
        import os, lightning, torch, ringtap
        from lightning.pytorch.cli import LightningCLI

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.line = torch.nn.Linear(2, 1)

            def training_step(self, batch, _):
                self.log("train_loss", loss := self.line(batch).square().mean())
                return loss

            def train_dataloader(self):
                return torch.utils.data.DataLoader(torch.ones(8, 2))

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), lr=0.1)

        def fit(*more):
            logger = "--trainer.logger=ringtap.lightning.RingtapLogger"
            settings = {"max_epochs": 1, "log_every_n_steps": 1, "accelerator": "cpu"}
            LightningCLI(Model, trainer_defaults=settings, args=["fit", logger, *more])

        if "LOCAL_RANK" not in os.environ:
            fit("--trainer.logger.directory=forked", "--trainer.strategy=ddp_fork", "--trainer.devices=2")
            fit("--trainer.logger.directory=forked")
        with ringtap.Monitor(directory="own"):
            fit("--trainer.strategy=ddp", "--trainer.devices=2")
    """)
    for run, expected in (("own", {"0": 4, "1": 4}), ("forked", {"0": 4, "1": 4, None: 8})):
        losses = [each for each in ringtap.analyze(run).series if each.name == "training.step.loss"]
        assert {each.labels.get("rank"): each.count for each in losses} == expected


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
    assert ([each.step for each in report.anomalies], report.find("train/loss").count) == ([700], 1000)
    assert EventAccumulator("val").Reload().Scalars("train/loss")[0].value == 3
    assert (caplog.text.count("spiked to 9"), caplog.text.count("add_histogram")) == (1, 1)
    assert ringtap.Monitor.current() is None


def test_a_writer_whose_monitor_has_ended_does_not_end_the_next():
    first = SummaryWriter("first")
    ringtap.Monitor.current().stop()
    with SummaryWriter("second") as second:
        first.close()
        second.add_scalar("depth", numpy.array([3.0]))
    assert ringtap.analyze("second").find("depth").mean == 3


def test_writers_that_are_never_closed_or_take_turns_keep_their_scalars_apart(caplog):
    for name in ("first", "second"):
        writer = SummaryWriter(name)
        writer.add_scalar("loss", len(name), 1)
    other = SummaryWriter("other")
    for step in (2, 3):
        other.add_scalar("loss", torch.tensor(math.nan), step, walltime=1000)
        writer.add_scalar("loss", 6, step)
    other.close(), writer.close()
    found = [ringtap.analyze(name).find("loss") for name in ("first", "second", "other")]
    assert [(each.count, each.max, each.nonfinite) for each in found] == [(1, 5, 0), (3, 6, 0), (0, None, 2)]
    assert EventAccumulator("other").Reload().Scalars("loss")[0].wall_time == 1000
    assert 'In the run "other", loss is NaN at step 2' in caplog.text


def test_a_writer_beside_the_programs_monitor_feeds_that_and_its_own_files(monitor):
    with SummaryWriter("runs/val") as writer:
        writer.add_scalar("loss", 3, 1)
    assert (
        monitor.snapshot().find("loss", run="val").mean == ringtap.analyze("runs/val").find("loss").mean == 3
    )


def test_purge_step_hides_what_came_after_it_and_no_anomaly_hides_another():
    with SummaryWriter("run") as writer:
        for step in (*range(300), *range(100, 200)):
            writer.add_scalar("loss", math.nan if step in (250, 150) else 2, step)
    with SummaryWriter("run", purge_step=400), SummaryWriter("resumed") as writer:
        for step in range(10):
            writer.add_scalar("loss", 2, step)
    SummaryWriter("resumed", purge_step=5).close()
    assert [each.step for each in EventAccumulator("resumed").Reload().Scalars("loss")] == [*range(5)]
    assert "ringtap_anomalies/loss (2)" in EventAccumulator("run").Reload().Tags()["scalars"]


def test_a_remote_directory_is_refused():
    for make in (SummaryWriter, lambda path: ringtap.Monitor(directory=path)):
        with pytest.raises(ValueError, match="URL"):
            make("s3://bucket/run")
    assert not Path("s3:").exists()
