"""C code in a Python program."""

import ctypes

import pytest

import ringtap

ALREADY_STARTED, NOT_STARTED = 2, 3
library = ctypes.CDLL("libringtap.so.1")  # the one that the package has loaded


def test_its_emits_reach_pythons_monitor_which_it_cannot_stop(seen):
    assert (library.ringtap_start(), library.ringtap_stop()) == (ALREADY_STARTED, NOT_STARTED)
    assert library.ringtap_value(b"depth", ctypes.c_double(3)) == 0
    assert [event.name for event in seen()] == ["user.value"]


def test_pythons_emits_reach_its_monitor():
    counts = (ctypes.c_uint64 * 4)()
    assert library.ringtap_start() == 0
    try:
        with pytest.raises(RuntimeError, match="already exists"):
            ringtap.Monitor()
        ringtap.value("depth", 3)
    finally:
        assert library.ringtap_stop() == 0
    assert library.ringtap_get_counts(counts, ctypes.c_size_t(ctypes.sizeof(counts))) == 0
    assert list(counts) == [1, 1, 0, 0]
