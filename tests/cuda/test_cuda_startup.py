"""What a user is told when something that CUDA needs is not there."""

import os
from pathlib import Path

import numpy as np
import pytest
from test_opencl import ROW_SUMS
from test_under_mpirun import PLAIT, run


@pytest.fixture(autouse=True)
def program(double, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sums.mlir").write_text(ROW_SUMS)
    np.save("x.npy", np.ones((9, 500), np.float32))


def run_sums(**environment):
    return run(PLAIT, "run", "sums.mlir", "x.npy", "-o", "out.npy", **environment)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"CUDA_DOUBLE_DEVICES": "0"}, "there is no NVIDIA GPU here"),
        ({"CUDA_DOUBLE_DEVICES": "2"}, "PLAIT_DEVICES: CUDA has only 2 GPUs here"),
        ({"CUDA_DOUBLE_DRIVER": "11080"}, "NVIDIA's driver is too old: it is for CUDA 11.8"),
        ({"CUDA_DOUBLE_CAPABILITY": "75"}, "compute capability 7.5, and Plait needs 8.0"),
        ({"CUDA_DOUBLE_MEMORY": "10000"}, "out of memory allocating 18000 bytes on the cuda"),
        ({"PLAIT_ISA": "avx2"}, "PLAIT_ISA can only be cooperative"),
        ({"PLAIT_CUDA_GRAPHS": "0"}, "PLAIT_CUDA_GRAPHS must be on or off"),
    ],
)
def test_the_cause_is_named(settings, message):
    done = run_sums(**settings)
    assert done.returncode in (1, 2)
    assert message in done.stderr


def test_a_machine_with_no_driver_says_so_and_can_still_explain():
    if "libcuda.so.1" in run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("this machine has a driver")
    assert "NVIDIA's driver is not installed" in run_sums(PLAIT_CUDA_PATH="").stderr
    done = run(PLAIT, "explain", "sums.mlir", "--emit", "out", PLAIT_CUDA_PATH="")
    assert "Assuming a typical device" in done.stderr
    assert "__global__" in Path("out/kernels.cu").read_text()
    assert "libcu" not in run("ldd", PLAIT).stdout


@pytest.mark.parametrize(
    ("library", "status", "message"),
    [("libnvrtc", 2, "NVRTC, cannot be loaded"), ("libcublasLt", 0, "products will be far slower")],
)
def test_a_broken_library_is_named(library, status, message):
    double = Path(os.environ["PLAIT_CUDA_PATH"])
    Path(next(double.glob(f"{library}.so.*")).name).touch()
    done = run_sums(PLAIT_CUDA_PATH=f"{Path.cwd()}:{double}")
    assert done.returncode == status
    assert message in done.stderr


def test_a_cooperative_launch_that_cannot_fit_is_refused():
    Path("sums.mlir").write_text(ROW_SUMS.replace("9x500", "9x500000"))
    np.save("x.npy", np.ones((9, 500000), np.float32))
    done = run_sums(PLAIT_ISA="cooperative", CUDA_DOUBLE_CROWDED="1")
    assert "a cooperative launch needs its" in done.stderr
