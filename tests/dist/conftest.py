"""These tests are of build/dist, with the tools that made it: `tools/dev dist && tools/dev test dist`."""

import functools
import subprocess
import time
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build"


class Environment:
    """A new virtual environment with the wheel. Its PATH has nothing else, and so no compiler."""

    def __init__(self, version, folder):
        self.folder = folder
        self.python = folder / "bin" / "python"
        self.run(BUILD / "pythons" / version / "bin" / "python", "-m", "venv", folder)
        began = time.monotonic()
        self.run("pip", "install", "--no-index", "--find-links", BUILD / "dist", "ringtap")
        self.install_seconds = time.monotonic() - began
        (self.package,) = {path.resolve() for path in folder.glob("lib/*/site-packages/ringtap")}

    def variables(self, **more):
        return {"PATH": str(self.folder / "bin"), "RINGTAP_SHM_DIR": str(Path.cwd())} | more

    def run(self, *command, status=0, **variables):
        done = subprocess.run(
            command, env=self.variables(**variables), capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done


@pytest.fixture(autouse=True)
def own_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Gives the environment of a version of Python."""
    return functools.cache(lambda version: Environment(version, tmp_path_factory.mktemp("venv")))


@pytest.fixture
def newest(installed):
    return installed("3.14")
