"""Tensors: on the host; on a pretended device, which works only when it is told to; and on a GPU, if any."""

import contextlib
import gc
import sys
import time
import types
import weakref

import pytest
import torch

import ringtap
import ringtap.torch
from ringtap._watch import _clock, _norms


class Device:
    """Stands for torch.cuda and for its one stream. Nothing that is queued is done before finish()."""

    type = "pretended"

    def __init__(self):
        self.is_capturing = self.is_broken = False
        self.queued = self.done = self.transfers = 0
        self.module = types.SimpleNamespace(
            current_stream=lambda device: self,
            device=contextlib.nullcontext,
            stream=contextlib.nullcontext,
            is_current_stream_capturing=lambda: self.is_capturing,
            Event=lambda enable_timing: None,
        )
        self.device = self

    def record_event(self, _=None):
        number = self.queued = self.queued + 1

        def query():
            if self.is_broken:
                raise RuntimeError("an illegal memory access")
            return self.done >= number

        return types.SimpleNamespace(query=query, elapsed_time=lambda end: 250.0)

    def finish(self):
        self.done = float("inf")


@pytest.fixture
def device(monkeypatch):
    device = Device()

    class OnDevice(torch.Tensor):
        is_cpu = False

        def item(self):
            raise AssertionError("that would synchronise")

        __float__ = __index__ = item

        def tolist(self):
            assert device.done, "it was read before it had arrived"
            return super().tolist()

        def to(self, where, **keywords):
            if where is device:
                return self
            if where == "cpu":
                assert keywords == {"non_blocking": True}
                device.transfers += 1
            return super().to(where, **keywords)

    OnDevice.device = device
    device.tensor = lambda number: torch.tensor(number).as_subclass(OnDevice)
    monkeypatch.setattr(torch, "pretended", device.module, raising=False)
    yield device
    device.finish()


def test_a_tensor_of_the_host_is_a_number(seen):
    loss = torch.tensor([1.5], requires_grad=True, dtype=torch.bfloat16) * 2
    ringtap.training.step(step=torch.tensor(7), loss=loss)
    assert seen()[0].fields == {"step": 7, "loss": 3}
    with pytest.raises(TypeError, match="loss must be a number, not Tensor: it has 2 elements"):
        ringtap.training.step(loss=torch.zeros(2))
    with pytest.raises(TypeError, match="step must be an integer.*float32"):
        ringtap.training.step(step=torch.tensor(1.5))


def test_every_kind_of_tensor_on_the_host_gives_its_item(seen):
    weights = torch.nn.Parameter(torch.tensor([0.1, 0.2, 0.7]))
    fractions = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.float8_e5m2)
    whole = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.uint32, torch.int64)
    tensors = [
        *(weights.sum().div(3).to(dtype) for dtype in fractions),
        *(torch.tensor(-3).to(dtype) for dtype in whole),
        torch.nn.Parameter(torch.tensor(2.5)),
        torch.tensor(float("-inf")),
        weights[2],
        weights.view(3, 1)[1:2],
        torch.tensor(1 + 2j).conj().imag,  # its memory holds 2, and a bit says to negate that
        torch._efficientzerotensor(3)[1],  # it has no memory
        torch.ones(1).to_sparse(),
    ]
    for tensor in tensors:
        ringtap.value("number", tensor)
    ringtap.training.step(step=torch.tensor(2**62 + 1))
    for transform in (torch.func.grad, torch.func.functionalize):  # their tensors wrap others
        transform(lambda pair: ringtap.value("number", (pair * 2)[1]) or pair.sum())(torch.tensor([1.0, 4.0]))
    *values, step, within_grad, functional = (event.fields for event in seen())
    assert [each["value"] for each in values] == [tensor.item() for tensor in tensors]
    assert (step["step"], within_grad["value"], functional["value"]) == (2**62 + 1, 8, 8)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_numbers_of_sixteen_bits_are_exact_at_every_exponent(seen, dtype):
    patterns = [high << 7 | low for high in range(-256, 256) for low in (0, 1, 127)]
    numbers = torch.tensor(patterns, dtype=torch.int16).view(dtype)
    for number in numbers:
        ringtap.training.skip(loss=number)
    assert [str(event.fields["loss"]) for event in seen()] == [*map(str, numbers.tolist())]


def test_a_tensor_of_the_host_is_read_with_no_call_in_python(seen):
    loss, calls = torch.ones(2, requires_grad=True).sum(), []
    ringtap.value("first", 0)
    sys.setprofile(lambda frame, event, function: calls.append((event, getattr(function, "__name__", ""))))
    ringtap.training.step(loss=loss)
    sys.setprofile(None)
    assert calls == [("c_call", "step"), ("c_return", "step"), ("c_call", "setprofile")]
    assert seen()[1].fields == {"loss": 2}


def test_a_tensor_with_no_number_is_refused_or_counted(monitor):
    with pytest.raises(TypeError, match="complex64"):
        ringtap.value("loss", torch.tensor(1j))
    with pytest.raises(TypeError, match="cancelled must be a bool"):
        ringtap.inference.stop(cancelled=torch.tensor(True))
    ringtap.value("loss", torch.empty((), device="meta"))
    assert (monitor.flush(), monitor.counts()[:3]) == ("ok", (1, 0, 1))


def test_a_span_reads_its_tensors_when_it_ends_and_waits_behind_them(monitor, seen, device):
    value = torch.tensor(1.0)
    with ringtap.regularizer.span("l2", weight=0.5, value=value, grad_norm=device.tensor(4.0)):
        value += 2
    ringtap.inference.span(request_id="req-" + str(17)).start()
    device.finish()
    _, stop, start = seen()
    assert stop.fields.items() >= {"value": 3, "contribution": 1.5, "grad_norm": 4}.items()
    assert start.fields["request_id"] == "req-17"


def test_values_keep_their_steps_order_times_and_experiments_and_travel_together(monitor, seen, device):
    loss = device.tensor(0.0)
    with ringtap.experiment("mine"):
        for step in range(300):
            ringtap.training.step(step=step, loss=loss, tokens=device.tensor([2**40]))
            loss += 1  # in place
            ringtap.value("depth", step)
    ringtap.training.exception(reason="the last " + "word")
    emitted = time.time()
    assert (monitor.flush(0.3), monitor.counts().emitted) == ("timed_out", 0)
    device.finish()
    *events, last = seen()
    assert [event.fields for event in events[::2]] == [
        {"step": n, "loss": n, "tokens": 2**40} for n in range(300)
    ]
    assert [event.fields["value"] for event in events[1::2]] == [*range(300)]
    assert ({event.experiment for event in events}, last.experiment) == ({"mine"}, "")
    assert (last.fields["reason"], last.time < emitted + 0.1) == ("the last word", True)
    assert device.transfers < 60


def test_the_last_value_arrives_unasked_and_no_graph_is_kept(monitor, device):
    loss = device.tensor(2.0).requires_grad_().exp()
    reference = weakref.ref(loss)
    ringtap.value("loss", loss)
    del loss
    gc.collect()
    assert reference() is None
    assert not any(copy.requires_grad for _, copy, _ in list(ringtap._tensors.reader.copies))
    device.finish()
    deadline = time.monotonic() + 60
    while monitor.counts().delivered == 0:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_what_is_held_is_bounded_and_then_none_of_it_overflows_a_ring(device):
    with ringtap.Monitor() as monitor:
        ringtap.value("loss", device.tensor(1.0))
        for _ in range(70_000):
            ringtap.value("depth", 1)
        ringtap.value("loss", device.tensor(1.0))
        device.finish()
    assert monitor.counts()[:3] == (70_002, 65_536, 70_002 - 65_536)


def test_a_device_that_hangs_costs_only_its_own_events(monitor, device, caplog):
    ringtap.value("loss", device.tensor(1.0))
    ringtap.training.exception(reason="hung")
    monitor.stop(0.5)
    assert monitor.stop() == "ok"
    assert (monitor.counts()[:3], monitor.snapshot().training[0].failure) == ((2, 1, 1), "hung")
    assert "did not arrive in time" in caplog.text


def test_a_broken_device_and_a_capture_are_counted_and_told(monitor, device, caplog):
    device.is_broken = True
    ringtap.value("loss", device.tensor(1.0))
    assert monitor.flush() == "ok"
    device.is_capturing = True
    ringtap.value("loss", device.tensor(1.0))
    assert monitor.counts()[:3] == (2, 0, 2)
    assert "cannot be read" in caplog.text and "after each replay" in caplog.text


def test_an_operator_on_a_device_is_timed_there_and_a_view_is_not(seen, device):
    def queue(kind, is_view):
        function = type("Operator", (), {"is_view": is_view, "__call__": lambda self: kind})()
        result, seconds = ringtap.torch._run(function, (), {}, device)
        ringtap.op.invoke(op=result, dtype="fp32", shapes="1", duration=seconds)

    queue("relu", is_view=False)
    queue("view", is_view=True)
    device.finish()
    assert [(event.fields["op"], event.fields.get("duration")) for event in seen()] == [
        ("relu", 0.25),
        ("view", None),
    ]


def test_with_no_monitor_a_tensor_is_not_touched(device):
    ringtap.value("loss", device.tensor(1.0))
    assert not ringtap._tensors.reader.copies and not ringtap._native.held()


def test_a_scope_on_a_device_takes_its_events_time(seen, device, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(torch, "device", lambda given: given)
        scope = ringtap.scope("forward", device=device)
    scope(lambda: None)()
    with ringtap.scope("load", device="cpu"):
        pass
    device.finish()
    forward, load = seen()
    assert (forward.fields, load.fields["series"]) == ({"series": "forward", "duration": 0.25}, "load")


def test_importing_and_logging_do_not_initialise_cuda(script):
    script("""
        import ringtap, torch
        with ringtap.Monitor(), ringtap.scope("step", device="cpu"):
            ringtap.value("loss", torch.ones(1))
        assert not torch.cuda.is_initialized()
    """)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_is_never_synchronised(seen):
    loss = torch.zeros((), device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        for step in range(1000):
            with ringtap.scope("add", device="cuda"):
                loss += 1
            ringtap.training.step(step=step, loss=loss, grad_norm=loss.half())
        events = seen()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert [event.fields["loss"] for event in events[1::2]] == [*range(1, 1001)]
    assert all(event.fields["duration"] > 0 for event in events[::2])


def test_a_steps_parts_on_a_device_come_once_it_has_passed_them(monitor, seen, device):
    clock = _clock.DeviceClock(device, _clock.OTHER)
    for part in (_clock.FORWARD, _clock.BACKWARD, _clock.FORWARD, _clock.BACKWARD, _clock.OTHER):
        clock.turn(part, _clock.DATA)
    clock.emit(7, 0b111111)
    assert monitor.flush(0.2) == "timed_out"
    device.finish()
    parts = {"data": 0.25, "forward": 0.5, "backward": 0.5, "optimizer": 0, "gc": 0, "other": 0}
    assert [event.fields for event in seen()] == [parts | {"step": 7}]


def test_gradients_on_a_device_are_judged_once_they_have_arrived(monitor, seen, device):
    found = []
    gradients = _norms.Gradients(found.append)
    layers = {"first.weight": [3.0, float("nan")], "last.weight": [4.0]}
    gradients.use(
        [(name, types.SimpleNamespace(grad=device.tensor(each), numel=int)) for name, each in layers.items()]
    )
    gradients.end_pass(True, None, None, [])
    ringtap.training.update(grad_norm=gradients.take_norm())
    assert (monitor.flush(0.2), found) == ("timed_out", [])
    device.finish()
    assert (str(seen()[0].fields["grad_norm"]), found) == ("nan", [("first", True, None)])
