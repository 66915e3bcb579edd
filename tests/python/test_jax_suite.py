"""The script that runs JAX's tests must count every way in which a case can end."""

import subprocess
import sys
from pathlib import Path

RUN = Path(__file__).parents[1] / "jax_suite/run.py"
CASES = """
import os, time, pytest

ON_PLAIT = "plait" in os.environ["JAX_PLATFORMS"]

def test_crashes(): ON_PLAIT and os.kill(os.getpid(), 9)
def test_hangs(): ON_PLAIT and time.sleep(600)
def test_fails(): assert not ON_PLAIT
def test_skips(): ON_PLAIT and pytest.skip()
def test_fails_on_both(): assert False
def test_passes(): pass
"""


def test_outcomes_are_counted(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/sample_test.py").write_text(CASES)
    command = [sys.executable, RUN, tmp_path, "--results", tmp_path / "results"]
    command += ["--files", "sample_test", "--modes", "x32", "--case-seconds", "3"]
    first, second = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))

    assert first.returncode == 1
    assert "| All | 1 / 5 | 20.0% |" in first.stdout, first.stderr
    assert "x32, Plait: 2 failed, 1 crashed, 1 hung, 1 skipped, 1 passed" in first.stdout
    assert (second.stdout, second.stderr) == (first.stdout, ""), "nothing is left to run"
