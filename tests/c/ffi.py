"""A program that knows ringtap only through ctypes. It prints what its callbacks were told, as JSON."""

import ctypes
import json
import sys
import threading
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p


class Pair(ctypes.Structure):
    _fields_ = (("key", c_char_p), ("value", c_char_p))


class Evidence(ctypes.Structure):
    _fields_ = (("kind", c_char_p), ("text", c_char_p), ("name", c_char_p))


class Anomaly(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("message", "series", "kind")),
        *((name, c_int32) for name in ("severity", "has_step")),
        *((name, c_int64) for name in ("step", "time")),
        *((name, c_double) for name in ("value", "expected_low", "expected_high", "confidence")),
        ("labels", POINTER(Pair)),
        ("label_count", c_size_t),
        ("evidence", POINTER(POINTER(Evidence))),
        ("evidence_count", c_size_t),
    )


ANOMALY, RECOVERY = 1, 2  # as contexts
told = {ANOMALY: [], RECOVERY: []}
has_recovered = threading.Event()


@ctypes.CFUNCTYPE(None, POINTER(Anomaly), c_void_p)
def note(pointer, context):
    anomaly = pointer.contents
    evidence = [each.contents for each in anomaly.evidence[: anomaly.evidence_count]]
    told[context].append(
        {
            name: getattr(anomaly, name)
            for name in ("message", "series", "kind", "time", "value", "confidence")
        }
        | {
            "severity": ("low", "medium", "high", "critical")[anomaly.severity],
            "step": anomaly.step if anomaly.has_step else None,
            "expected": [anomaly.expected_low, anomaly.expected_high],
            "labels": {pair.key.decode(): pair.value for pair in anomaly.labels[: anomaly.label_count]},
            "evidence": [[each.kind, each.text, each.name] for each in evidence],
        }
    )
    if context == RECOVERY:
        has_recovered.set()


library = ctypes.CDLL(sys.argv[1])
library.ringtap_last_error.restype = c_char_p


def call(name, *arguments):
    assert getattr(library, f"ringtap_{name}")(*arguments) == 0, library.ringtap_last_error()


call("start")
call("on_anomaly", note, c_void_p(ANOMALY))
call("on_recovery", note, c_void_p(RECOVERY))
call("value", b"burst", c_double(1))
buffer = ctypes.create_string_buffer(32)
request = (c_uint64 * 64)()
for step in range(600):
    call("training_step", c_int64(step), c_double(9 if step == 300 else 3 - step / 1000 + step * 7 % 5 / 100))
    for name, value in ((b"readers", 2), (b"workers", 8)):
        buffer.value = name
        call("value", buffer, c_double(value))
    buffer.value = b"req-%d" % step
    call("request_begin", request, b"llama", buffer, ctypes.byref(Pair(b"tenant", b"acme")), c_size_t(1))
    call("request_set_queue_time", request, c_double(5 if step == 400 else 0.01))
    call("request_end", request)
assert has_recovered.wait(60)
call("stop")
json.dump({"anomalies": told[ANOMALY], "recoveries": told[RECOVERY]}, sys.stdout, default=bytes.decode)
