"""A run's config, log(), and the table of a sweep."""

import argparse
import dataclasses
import math
from pathlib import Path

import pytest
import torch

import ringtap


@dataclasses.dataclass
class Schedule:
    warm_up: int = 100
    decay: object = math.cos


def test_a_config_is_flattened_and_recorded_without_its_secrets():
    config = {
        "lr": 3e-4,
        "schedule": Schedule(),
        "hub_token": "hush-hush",
        "max_tokens": 8,
        "model": object(),
    }
    with ringtap.Monitor(directory="run", config=config) as monitor:
        ringtap.value("loss", 1)
    expected = {"lr": "0.0003", "schedule.warm_up": "100", "schedule.decay": "<built-in function cos>"}
    expected |= {"hub_token": "(hidden)", "max_tokens": "8", "model": "object"}
    report = ringtap.analyze("run")
    assert report.config == monitor.snapshot().config == expected
    assert "hush" not in repr(report.processes)
    with ringtap.Monitor(config=argparse.Namespace(batch=32)) as monitor:
        assert monitor.snapshot().config == {"batch": "32"}
    with pytest.raises(TypeError, match="config must be"):
        ringtap.Monitor(config="lr=1")


def test_log_takes_a_dictionary_and_each_series_has_its_last_and_its_best(monitor, seen):
    for step, (loss, accuracy) in enumerate([(3, 0.2), (1, 0.9), (2, 0.5)]):
        metrics = {
            "eval_loss": torch.tensor(loss),
            "accuracy": {"top5": accuracy},
            "lr": step,
            "note": "text",
        }
        ringtap.log(metrics, step=10 * step)
    assert [event.fields["step"] for event in seen()] == [0] * 3 + [10] * 3 + [20] * 3
    assert [(each.name, each.last, each.best) for each in monitor.snapshot().series] == [
        ("eval_loss", 2, 1),
        ("accuracy/top5", 0.5, 0.9),
        ("lr", 2, None),
    ]
    with pytest.raises(TypeError, match="must be a dict"):
        ringtap.log("loss", 1)


def test_a_sweep_is_a_frame_with_a_row_for_each_run():
    for lr, optimizer in ((0.1, "sgd"), (0.01, "adam")):
        with ringtap.Monitor(directory=f"sweep/{optimizer}", config={"lr": lr, "by": optimizer, "seed": 1}):
            for step, loss in enumerate((3, lr, 2 * lr)):
                ringtap.log({"eval_loss": loss}, step=step)
    frame = ringtap.compare("sweep").to_pandas()
    assert frame[["by", "lr", "eval_loss", "eval_loss.best"]].to_dict("index") == {
        "adam": {"by": "adam", "lr": 0.01, "eval_loss": 0.02, "eval_loss.best": 0.01},
        "sgd": {"by": "sgd", "lr": 0.1, "eval_loss": 0.2, "eval_loss.best": 0.1},
    }
    assert "seed" not in frame and "0.2 (0.1)" in str(ringtap.compare(*Path("sweep").iterdir()))


def test_experiments_of_one_run_get_a_row_each():
    with ringtap.Monitor(directory="run", config={"seed": 1}):
        for depth in (2, 4):
            with ringtap.experiment(f"depth{depth}"):
                ringtap.training.setting(key="depth", value=str(depth))
                ringtap.training.step(step=0, loss=1 / depth)
    frame = ringtap.compare("run").to_pandas()
    assert frame[["depth", "training.step.loss"]].to_dict("split") == {
        "index": ["run/depth2", "run/depth4"],
        "columns": ["depth", "training.step.loss"],
        "data": [[2, 0.5], [4, 0.25]],
    }
