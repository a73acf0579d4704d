"""These tests are of the installed package, in an installed vLLM. `tests/vllm/run` runs them."""

import os

import pytest

import ringtap

# Before vLLM is imported, here and in the servers that the tests start.
os.environ.update(
    VLLM_NO_USAGE_STATS="1",
    DO_NOT_TRACK="1",
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
    VLLM_COMPUTE_NANS_IN_LOGITS="1",
    OMP_NUM_THREADS="1",
)
for name in [name for name in os.environ if name.startswith("RINGTAP_")]:
    del os.environ[name]


@pytest.fixture(autouse=True)
def own_place(tmp_path, monkeypatch):
    (tmp_path / "shm").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RINGTAP_SHM_DIR", str(tmp_path / "shm"))
    yield
    if monitor := ringtap.Monitor.current():
        monitor.stop()


@pytest.fixture(autouse=True)
def set_fault(tmp_path, monkeypatch):
    """Of the simulated device."""

    def set_fault(word):
        (tmp_path / "next").write_text(word)
        (tmp_path / "next").replace(tmp_path / "fault")

    set_fault("")
    monkeypatch.setenv("SIMULATED_FAULT", str(tmp_path / "fault"))
    return set_fault
