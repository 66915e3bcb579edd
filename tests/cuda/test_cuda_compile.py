"""The standard workloads through the real NVRTC, and what the disassembler makes of them."""

import ctypes
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from emitted import emit
from programs import WORKLOADS, registry
from test_opencl import ROW_SUMS
from test_under_mpirun import PLAIT, ROOT, run

GROUPS = "fusion", "index", "loop", "matmul", "model"
STANDARD = [name for name in WORKLOADS if name.split("/")[0] in GROUPS]
ARCHITECTURES = "sm_80", "sm_90"
ALIGNED = "layer_norm_grad", "bias_gelu_grad", "residual_rms_norm", "rope", "softmax", "layer_norm"


@pytest.fixture(scope="module")
def nvrtc(request):
    if request.config.getoption("gpu"):
        pytest.skip("this needs no GPU")
    folder = ROOT / "build/release/cuda_double/real_compiler"
    if not folder.exists():
        pytest.skip("Plait was built without the CUDA toolkit")
    return ctypes.CDLL(next(folder.glob("libnvrtc.so.*")))


def fetch(nvrtc, program, what):
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    contents = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, contents)
    return contents.raw


def build(nvrtc, source, architecture):
    """With the flags that the file's first line asks for. Gives the cubin and ptxas's report."""
    flags = [
        *re.findall(r"--\S+", source.partition("\n")[0]),
        f"-arch={architecture}",
        "-Xptxas=-v",
    ]
    options = (ctypes.c_char_p * len(flags))(*(flag.encode() for flag in flags))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, len(flags), options)
    log, cubin = fetch(nvrtc, program, "ProgramLog").decode(), fetch(nvrtc, program, "CUBIN")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log
    return cubin, log


def disassemble(cubin, folder):
    program = shutil.which("nvdisasm") or next(ROOT.glob("build/nvdisasm/nvidia/*/bin/nvdisasm"))
    (folder / "kernels.cubin").write_bytes(cubin)
    return subprocess.check_output([program, folder / "kernels.cubin"], text=True)


class Shapes:
    """Stands for the workloads' random generator, since only shapes matter here."""

    bit_generator = np.random.default_rng().bit_generator

    def standard_normal(self, shape):
        return np.zeros(shape, np.float32)

    def integers(self, low, high, shape, dtype):
        return np.zeros(shape, dtype)


def test_there_are_29_standard_workloads():
    assert len(STANDARD) == 29


@pytest.mark.parametrize("name", STANDARD)
def test_a_workload_compiles(name, nvrtc, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_rng", Shapes())
    with jax.default_device(jax.devices("cpu")[0]):
        fn, args = WORKLOADS[name].build()
    source = emit(jax.jit(fn).lower(*args).as_text())
    if "__global__" not in source:
        assert name.startswith("matmul/"), "only the library's work needs no kernel"
        return
    with ThreadPoolExecutor() as pool:
        builds = list(pool.map(lambda target: build(nvrtc, source, target), ARCHITECTURES))
    for cubin, log in builds:
        assert log.count("Compiling entry function") == source.count("__global__")
        if name.startswith("fusion/"):
            assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", log)) == {"0"}
        if name.removeprefix("fusion/") in ALIGNED:
            assembly = disassemble(cubin, tmp_path)
            assert "LDG.E.128" in assembly and "STG.E.128" in assembly


def test_the_back_end_loads_what_the_real_compiler_makes(double, nvrtc, tmp_path):
    (tmp_path / "sums.mlir").write_text(ROW_SUMS)
    np.save(tmp_path / "x.npy", np.ones((9, 500), np.float32))
    folders = "{0}/real_compiler:{0}".format(os.environ["PLAIT_CUDA_PATH"])
    done = run(PLAIT, "run", tmp_path / "sums.mlir", tmp_path / "x.npy", PLAIT_CUDA_PATH=folders)
    assert "in cuLaunchKernel: only a GPU can run a real cubin" in done.stderr
