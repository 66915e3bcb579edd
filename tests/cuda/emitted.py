"""The CUDA source of a function, as the command writes it."""

import subprocess
import tempfile
from pathlib import Path

import jax
from test_cli import PROGRAM


def emit(text):
    with tempfile.TemporaryDirectory() as folder:
        command = [PROGRAM, "explain", "program.mlir", "--device", "cuda", "--emit", "."]
        Path(folder, "program.mlir").write_text(text)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return Path(folder, "kernels.cu").read_text()


def source_of(fn, *args):
    return emit(jax.jit(fn).lower(*args).as_text())
