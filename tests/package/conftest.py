"""Plait as its users get it: installed, outside the checkout. `make test-package` runs these."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("package")


@pytest.fixture(scope="session")
def run(scratch):
    """Runs a command with nothing of the checkout's in its environment, and gives its output."""
    unwanted = ("PYTHONPATH", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "MAKE", "JAX_", "PLAIT_")
    environment = {name: x for name, x in os.environ.items() if not name.startswith(unwanted)}
    environment["PLAIT_CACHE_DIR"] = scratch / "kernels"

    def run(*command, **changes):
        done = subprocess.run(
            command, cwd=scratch, env=environment | changes, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
