"""`plait doctor`, on a machine that is well and on ones made ill."""

import re
import subprocess

import pytest
from test_cli import PROGRAM, ROOT, plait


@pytest.fixture(autouse=True)
def with_no_gpu_and_a_new_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLAIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PLAIT_OPENCL_LIBRARY", "absent.so")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def verdicts(report):
    lines = re.findall(r"^(ok|unused|warning|PROBLEM) +(C compiler|\w+) ", report, re.MULTILINE)
    return {subject: verdict for verdict, subject in lines}


def test_a_device_that_is_absent_is_no_problem_unless_it_is_chosen(tmp_path, monkeypatch):
    (tmp_path / "trace.json").write_text("precious")
    monkeypatch.setenv("PLAIT_TRACE", "trace.json")
    report = plait("doctor", "--device", "cpu:3")
    fine = dict.fromkeys(["settings", "cpu", "C compiler", "cache", "MPI", "collectives"], "ok")
    assert verdicts(report) == fine | {"opencl": "unused", "cuda": "unused"}
    assert "a sum over 3 cpu devices is right" in report
    assert (tmp_path / "trace.json").read_text() == "precious"

    report = plait("doctor", "--device", "opencl", status=1)
    assert verdicts(report)["opencl"] == "PROBLEM"
    assert "Install a loader" in report


def test_a_missing_compiler_is_no_problem_for_opencl(monkeypatch):
    monkeypatch.delenv("PLAIT_OPENCL_LIBRARY")
    monkeypatch.setenv("PLAIT_CC", "absent")
    found = verdicts(plait("doctor", "--device", "opencl"))
    assert (found["C compiler"], found["opencl"], found["cache"]) == ("unused", "ok", "ok")


@pytest.mark.parametrize(
    ("name", "value", "subject", "cause", "remedy"),
    [
        ("PLAIT_THREADS", "many", "settings", "PLAIT_THREADS must be", "unset it"),
        ("PLAIT_CC", "absent", "C compiler", "cannot find the C compiler", "Install gcc"),
        ("PLAIT_CC", "false", "C compiler", "false failed", "Install gcc"),
        ("PLAIT_CC", "cc -ffinite-math-only", "C compiler", "in place of nan", "Take any flags"),
        ("PLAIT_CACHE_DIR", "/dev/null/x", "cache", "Not a directory", "Set PLAIT_CACHE_DIR"),
        ("PLAIT_CACHE_DIR", "shared", "cache", "only this user can write", "set PLAIT_CACHE_DIR"),
    ],
)
def test_a_problem_comes_with_its_remedy(
    tmp_path, monkeypatch, name, value, subject, cause, remedy
):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o777)
    monkeypatch.setenv(name, value)
    report = plait("doctor", status=1)
    assert [key for key, verdict in verdicts(report).items() if verdict == "PROBLEM"] == [subject]
    assert report.index(cause) < report.index(remedy)
    assert report.endswith("\n1 problem\n")


def test_under_mpirun_the_processes_add_up_and_the_first_reports():
    words = [ROOT / "scripts/mpirun_here.sh", "-n", "2", PROGRAM, "doctor"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout.count("a sum over 2 cpu devices is right") == 1
