import datetime
import inspect
import json
import math
import random
import subprocess
import sys

import numpy
import pytest

import ringtap

COMMAND = ringtap.prefix / "bin" / "ringtap"
MAKERS = {
    "integer": lambda noise: noise.randrange(-(2**63), 2**63),
    "real": lambda noise: noise.gauss(0, 1e6),
    "duration": lambda noise: noise.randrange(10**6) / 512,
    "flag": lambda noise: noise.random() < 0.5,
    "text": lambda noise: "ü\n" * noise.randrange(100),
    "label": lambda noise: f"größe{noise.randrange(5)}",
    "tags": lambda noise: {f"key{key}": str(noise.randrange(5)) for key in range(noise.randint(1, 8))},
}


def test_every_event_of_the_command_arrives_with_any_of_its_fields(seen):
    listed = json.loads(subprocess.check_output([COMMAND, "events", "--json"]))["events"]
    noise = random.Random(1)
    expected = []
    for event in [each for each in listed if not each["name"].startswith(("user.", "ringtap."))] * 20:
        category, _, rest = event["name"].partition(".")
        fields = {
            each["name"]: MAKERS[each["type"]](noise) for each in event["fields"] if noise.random() < 0.7
        }
        keywords = {name.replace("async", "async_"): value for name, value in fields.items()}
        getattr(getattr(ringtap, category), rest.replace(".", "_"))(**keywords)
        expected.append((event["name"], fields))
    assert len(expected) > 600
    assert [(event.name, event.fields) for event in seen()] == expected


def test_values_series_and_other_kinds_of_number(seen):
    ringtap.value("depth", 3)
    ringtap.value("depth", None)
    ringtap.sample(name="depth", value=numpy.float32(0.5), step=numpy.int64(7))
    ringtap.Series("depth", {"gpu": "0"}).record(-math.inf, step=8)
    ringtap.inference.stop(
        "bad\udcff", duration=datetime.timedelta(seconds=2), queue_time=math.nan, cancelled=numpy.True_
    )
    assert [(event.fields, event.labels) for event in seen()] == [
        ({"series": "depth", "value": 3}, {}),
        ({"series": "depth", "value": 0.5, "step": 7}, {}),
        ({"series": "depth", "value": -math.inf, "step": 8}, {"gpu": "0"}),
        ({"model": "bad\\udcff", "duration": 2, "cancelled": True}, {}),
    ]


@pytest.mark.parametrize("is_on", [False, True])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("training.step(loss='2.5')", "training.step: loss must be a number, not str"),
        ("training.step(step=1.5)", "step must be an integer, not float"),
        ("training.step(step=2**63)", "step must be .* does not fit"),
        ("training.step(loss=numpy.zeros(3))", "loss must be a number, not numpy.ndarray"),
        ("training.step(lss=1)", "has no field 'lss'; it has step, epoch, loss"),
        ("training.step(1, 2.5)", "by name"),
        ("training.step(1, step=1)", "twice"),
        ("inference.stop(model=3)", "model must be a str"),
        ("inference.stop(cancelled=1)", "cancelled must be a bool"),
        ("inference.span(tokens='many')", "tokens must be an integer"),
        ("value(3, 3)", "name must be a str"),
        ("value('depth', [3])", "value must be a number, not list"),
        ("value('depth')", "name, value"),
        ("value('depth', 1, stp=2)", "'stp' is unknown"),
        ("scope(None)", "name must be a str"),
    ],
)
def test_a_wrong_argument_is_named_and_emits_nothing(call, message, is_on):
    monitor = ringtap.Monitor() if is_on else None
    with pytest.raises(TypeError, match=message):
        eval("ringtap." + call)
    assert monitor is None or monitor.counts().emitted == 0


def test_calls_keep_no_reference_to_their_arguments(monitor):
    arguments = ("a reason " * 3, numpy.float32(1), 10**10)
    before = [sys.getrefcount(each) for each in arguments]
    for _ in range(100):
        ringtap.training.exception(reason=arguments[0])
        ringtap.training.step(loss=arguments[1], step=arguments[2])
    assert [sys.getrefcount(each) for each in arguments] == before


def test_own_events_get_series_and_signatures(monitor, seen):
    wide = {f"layer{index}": "real" for index in range(8)}
    fields = {"dataset": "label", "wait": "duration", "rows": ringtap.Field("integer", unit="rows")} | wide
    loaded = ringtap.declare_event("data.shard_loaded", fields)
    loaded("c4", wait=0.25, rows=32, layer7=7.5)
    assert seen()[0].fields == {"dataset": "c4", "wait": 0.25, "rows": 32, "layer7": 7.5}
    rows = monitor.snapshot().find("data.shard_loaded.rows", dataset="c4")
    assert (rows.mean, rows.unit) == (32, "rows")
    assert list(inspect.signature(loaded).parameters) == list(ringtap.known_events()["data.shard_loaded"])


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("undotted", {}, "dotted words"),
        ("training.step", {"loss": "real"}, "already declared"),
        ("a.b", {"x": "float"}, "the type of x is 'float': use one of"),
        ("a.b", {"x y": "real"}, "field names"),
        ("a.b", {"x": ringtap.Field("text", "measurement")}, "a measurement is"),
        ("a.b", {"x": "series"}, "series"),
        ("a.b", {f"x{index}": "real" for index in range(17)}, "at most 16"),
    ],
)
def test_a_bad_declaration_is_refused(name, fields, message):
    with pytest.raises(ValueError, match=message):
        ringtap.declare_event(name, fields)
