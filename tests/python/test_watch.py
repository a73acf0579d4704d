"""ringtap.torch.watch() in one process, with real PyTorch on the CPU."""

import copy
import gc
import io
import math
import pickle
import time
import weakref

import pytest
import torch
from torch import nn

import ringtap

PARTS = ("data", "forward", "backward", "optimizer", "gc", "other")


class Tamper(nn.Module):
    """Passes values on, and their gradients back, by a factor each."""

    ahead = back = 1.0

    def forward(self, inputs):
        outputs = inputs * self.ahead
        if outputs.requires_grad:
            outputs.register_hook(lambda gradient: gradient * self.back)
        return outputs


class Net(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.embed = nn.Linear(8, width)
        self.block = nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, width), Tamper(), nn.Dropout(0.1))
        self.head = nn.Linear(width, 2)

    def forward(self, inputs):
        return self.head(self.block(self.embed(inputs)).relu())


class Loop:
    def __init__(self, width=16, lr=0.01):
        torch.manual_seed(0)
        self.model = Net(width)
        self.tamper = self.model.block[2]
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=lr)

    def loss(self, model=None):
        inputs = torch.randn(128, 8)
        labels = (inputs.sum(dim=1) + 2 * torch.randn(128) > 0).long()
        return nn.functional.cross_entropy((model or self.model)(inputs), labels)

    def train(self, steps, model=None):
        for _ in range(steps):
            self.optimizer.zero_grad()
            self.loss(model).backward()
            nn.utils.clip_grad_norm_(self.model.parameters(), 0.01)
            self.optimizer.step()

    def watch(self, **keywords):
        return ringtap.torch.watch(self.model, self.optimizer, **keywords)

    def norm(self):
        return math.hypot(*(each.grad.norm().item() for each in self.model.parameters()))


def fields(events, name):
    return [event.fields for event in events if event.name == f"training.{name}"]


def faults(monitor):
    """A busy machine does slow steps down, or one of their parts."""
    timings = ("training.step_time", "training.parts.")
    return [each for each in monitor.snapshot().anomalies if not each.series.startswith(timings)]


def layer_of(anomaly):
    return [(each.name, bool(each.backward)) for each in anomaly.evidence if each.kind == "layer"]


@pytest.mark.parametrize("has_loader", [True, False])
def test_each_wait_is_put_down_to_its_part(has_loader):
    """A sleep is never short. The least of some steps is also less than the next longer sleep."""

    def spend(units):
        time.sleep(units * 0.004)

    loop = Loop()
    loop.model.head.register_forward_hook(lambda *_: spend(2))
    loop.model.embed.weight.register_hook(lambda _: spend(4))
    loop.optimizer.register_step_post_hook(lambda *_: spend(6))
    with ringtap.Monitor(directory="run"):
        loop.watch()
        load = torch.utils.data.DataLoader(range(12), collate_fn=lambda _: spend(3))
        for _ in load if has_loader else (spend(3) for _ in range(12)):
            for _ in range(2):
                loop.loss().backward()
            spend(5)
            loop.optimizer.step()
            loop.optimizer.zero_grad()
            spend(7)
    steps = fields(ringtap.read("run"), "parts")[1:-1]
    for part, planted in zip(PARTS, [3, 4, 8, 6, 0, 12] if has_loader else [10, 4, 8, 6, 0, 5], strict=True):
        assert planted <= min(step[part] for step in steps) / 0.004 < planted + 3, part


def test_a_collection_is_taken_out_of_the_part_that_it_fell_in():
    loop = Loop()
    loop.model.head.register_forward_hook(lambda *_: [gc.collect(), None][1])
    with ringtap.Monitor(directory="run", time_gc=True):
        loop.watch()
        loop.train(3)
    collections = [each.fields["duration"] for each in ringtap.read("run", "gc.duration")]
    parts = fields(ringtap.read("run"), "parts")
    assert sum(each["gc"] for each in parts) == pytest.approx(sum(collections), rel=0.05)
    assert min(each["forward"] / each["gc"] for each in parts) < 0.5


def test_a_step_has_its_loss_its_rate_and_its_norm_before_clipping(seen):
    loop, losses, norms = Loop(), [], []
    with loop.watch(step=100):
        for _ in range(6):
            loop.optimizer.zero_grad()
            parts = [loop.loss() / 3 for _ in range(3)]
            for part in parts:
                part.backward()
            losses.append(sum(part.item() for part in parts))
            norms.append(loop.norm())
            nn.utils.clip_grad_norm_(loop.model.parameters(), 0.001)
            loop.optimizer.step()
    events = seen()
    assert [(each["step"], each["loss"]) for each in fields(events, "step")] == list(enumerate(losses, 100))
    assert [each["grad_norm"] for each in fields(events, "update")] == pytest.approx(norms, rel=1e-5)
    assert {each["learning_rate"] for each in fields(events, "update")} == {0.01}
    assert len(fields(events, "parts")) == 6 and fields(events, "memory")[0]["host_bytes"] > 1e7
    assert events[-1].name == "training.stop"


def test_a_loop_that_emits_its_own_steps_gets_no_second_set(monitor, seen):
    loop = Loop()
    with loop.watch():
        for step in range(500, 505):
            loop.train(1)
            ringtap.training.step(step=step, loss=1, grad_norm=7)
    assert [each["step"] for each in fields(seen(), "step")] == list(range(500, 505))
    norms = monitor.snapshot().find("training.step.grad_norm")
    assert (norms.count, norms.min) == (5, 7)


def test_under_a_loss_scaler_the_figures_are_unscaled_and_an_overflow_is_no_alarm(monitor, seen):
    loop, losses, norms = Loop(), [], []
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20, growth_interval=20)
    with loop.watch():
        for _ in range(120):
            loop.optimizer.zero_grad()
            with torch.autocast("cpu", torch.float16):
                loss = loop.loss()
            scaler.scale(loss).backward()
            scaler.unscale_(loop.optimizer)
            if math.isfinite(norm := loop.norm()):
                losses.append(loss.item())
                norms.append(norm)
            scaler.step(loop.optimizer)
            scaler.update()
    assert len(losses) < 120
    assert [each["loss"] for each in fields(seen(), "step")] == losses
    assert [each["grad_norm"] for each in fields(seen(), "update")[:8]] == pytest.approx(norms[:8], rel=1e-4)
    assert faults(monitor) == []


@pytest.mark.parametrize("width", [16, 700])  # the wide one's gradients are not read in every step
@pytest.mark.parametrize(
    ("way", "factor", "kind", "layer"),
    [
        ("ahead", math.nan, "nonfinite", ("block.2", False)),
        ("back", math.nan, "nonfinite", ("block.1", True)),
        ("ahead", 1e4, "spike", ("block.2", False)),
        ("back", 1e4, "spike", ("block.1", True)),
    ],
)
def test_a_nan_or_an_explosion_is_told_once_with_its_layer(monitor, width, way, factor, kind, layer):
    loop = Loop(width, lr=0.001)
    loop.watch()
    loop.train(90)
    setattr(loop.tamper, way, factor)
    loop.train(1)
    setattr(loop.tamper, way, 1.0)
    loop.train(40)
    ringtap.log({"eval_loss": loop.loss()})
    (anomaly,) = faults(monitor)
    assert (anomaly.kind, layer_of(anomaly)) == (kind, [layer])
    assert f'the layer "{layer[0]}"' in anomaly.message


def test_a_nan_in_the_batch_is_put_down_to_no_layer_and_the_search_leaves_no_trace(monitor):
    def run(is_watched):
        loop = Loop()
        if is_watched:
            loop.watch()
        loop.train(20)
        loop.model.head.bias.data[0] = math.nan
        loop.loss().backward()
        return loop, torch.rand(1), loop.model.block[0].running_mean

    (_, *plain), (loop, *watched) = run(False), run(True)
    assert all(map(torch.equal, plain, watched))

    loop = Loop()
    loop.watch()
    loop.train(3)
    loop.model(torch.full((4, 8), math.nan)).sum().backward()
    loop.optimizer.step()
    assert faults(monitor)[-1].evidence[0].text == "values were first not finite in the input"


def test_a_spike_says_that_the_learning_rate_has_just_jumped(monitor):
    loop = Loop()
    loop.watch()
    loop.train(150)
    loop.optimizer.param_groups[0]["lr"] = 3.0
    loop.train(10)
    assert "With it, the learning rate had just risen to 3, from 0.01" in faults(monitor)[0].message


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ("no step", "never steps"),
        ("no rate", "learning rate is 0"),
        ("cleared early", "No gradient"),
        ("another model", "this model's parameters"),
    ],
)
def test_weights_that_do_not_change_are_told_once_with_the_likely_mistake(monitor, mistake, advice):
    loop = Loop(lr=0 if mistake == "no rate" else 0.01)
    if mistake == "another model":
        loop.optimizer = torch.optim.Adam(Net().parameters())
    loop.watch()
    for _ in range(1500 if mistake == "no step" else 100):  # long enough for the loss to show no progress
        loop.model.zero_grad()
        loop.loss().backward()
        if mistake == "cleared early":
            loop.optimizer.zero_grad()
        if mistake != "no step":
            loop.optimizer.step()
    (anomaly,) = faults(monitor)
    assert anomaly.kind == "failure" and "have not changed" in anomaly.message and advice in anomaly.message


def test_a_compiled_model_is_timed_and_searched_and_the_wrong_module_is_told_of(monitor, seen, caplog):
    loop = Loop()
    loop.model.block[2] = nn.Identity()
    compiled = torch.compile(loop.model, backend="aot_eager", fullgraph=True)
    with ringtap.torch.watch(compiled, loop.optimizer):
        loop.train(12, compiled)
        loop.model.block[1].weight.data[0, 0] = math.nan
        loop.train(2, compiled)
    assert [layer_of(each) for each in faults(monitor)] == [[("block.1", False)]]
    assert all(each["forward"] > 0 for each in fields(seen(), "parts")) and "watch()" not in caplog.text

    loop = Loop()
    loop.model.block[2] = nn.Identity()
    with loop.watch():
        loop.train(5, torch.compile(loop.model, backend="aot_eager", fullgraph=True))
    assert "forward" not in fields(seen(), "parts")[-1] and "sees no forward pass" in caplog.text


def test_a_watched_model_is_pickled_and_copied_without_ringtap_and_left_as_it_was(seen):
    def wrapped():
        batches = torch.utils.data.dataloader._BaseDataLoaderIter
        return torch.autograd.backward, torch.amp.GradScaler.scale, batches.__next__

    before, loop = wrapped(), Loop()
    loop.model.watch = loop.watch()
    loop.train(2)
    saved = io.BytesIO()
    torch.save((loop.model, loop.optimizer), saved)
    assert b"ringtap" not in saved.getvalue()
    count = len(seen())
    for twin in (copy.deepcopy(loop.model), pickle.loads(pickle.dumps(loop.model))):
        assert twin(torch.randn(4, 8)).shape == (4, 2)
    assert len(seen()) == count

    ringtap.Monitor.current().stop()
    assert wrapped() == before and not loop.model._forward_pre_hooks
    assert not loop.optimizer._optimizer_step_pre_hooks and not loop.optimizer._optimizer_step_post_hooks


def test_it_keeps_no_model_alive_and_makes_a_monitor_if_there_is_none():
    loop = Loop()
    watch = loop.watch()
    loop.train(2)
    weights = weakref.ref(loop.model.head.weight)
    del loop
    gc.collect()
    assert weights() is None and ringtap.Monitor.current() is not None
    watch.close()
    assert ringtap.Monitor.current() is None
    with pytest.raises(TypeError, match="optimizer must be"):
        ringtap.torch.watch(Net(), None)


def test_a_stall_names_the_part_and_the_line(monkeypatch):
    told = []
    with ringtap.Monitor(stall_floor=1) as monitor:
        monitor.on_anomaly(lambda anomaly: anomaly.kind == "stall" and told.append(anomaly))
        loop = Loop()
        loop.watch()

        def fetch(batch):
            while batch == [20] and not told:
                time.sleep(0.01)

        for _ in torch.utils.data.DataLoader(range(21), collate_fn=fetch):
            loop.train(1)
    assert [each.kind for each in told[0].evidence[:2]] == ["scope", "stack"]
    assert told[0].evidence[0].name == "data" and told[0].evidence[1].name.endswith(" in fetch")
    assert 'It is in "data" (for ' in told[0].message and "at test_watch.py:" in told[0].message
