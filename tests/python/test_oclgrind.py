"""Small kernels from every GPU scheduler, run by Oclgrind, which watches each access."""

import os
import re
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import check, in_fresh_process, normal
from test_opencl import PROGRAM, ROW_SUMS

import plait


def softmax(xp, x, axis):
    e = xp.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def norm_gradient(xp, x, g):
    return g - x * (g * x).mean(1, keepdims=True), (g * x).sum(0)


def add_at(xp, x, places, updates):
    if xp is jnp:
        return x.at[places].add(updates)
    np.add.at(x, places, updates)
    return x


def best(xp, x):
    return jax.lax.top_k(x, 5)[1] if xp is jnp else np.argsort(-x, 1, stable=True)[:, :5]


def rotate(xp, x):
    return xp.concatenate([-x[:, 25:], x[:, :25]], 1) * x


def combine(xp, *xs):
    return [x * xs[at - 1] for at, x in enumerate(xs)]


OCLGRIND = ["oclgrind", "--data-races", "--uniform-writes", "--check-api"]
SETTINGS = {
    "PLAIT_DEVICES": "opencl",
    "PLAIT_OPENCL_DEVICE": "Oclgrind",  # so that no other device can stand in
    "PLAIT_ISA": "generic",
}

PLACES = np.random.default_rng(0).integers(0, 20, 300, np.int32)

# The scheduler, a function of jax.numpy or NumPy, and its arguments. No extent suits a block.
CASES = [
    ("pointwise", lambda xp, x, b: xp.tanh(x + b), normal(37, 44), normal(44)),
    ("pointwise", lambda xp, x, places: x[places] * 2, normal(20, 13), PLACES),
    ("resize", rotate, normal(21, 50)),
    ("transpose", lambda xp, x, y: x.T + y, normal(70, 45), normal(45, 70)),
    ("inner reduction", lambda xp, x: (x * x).sum(1), normal(11, 300)),
    ("inner reduction", lambda xp, x: x.argmax(), normal(40_001)),
    ("outer reduction", lambda xp, x: (x * x).sum(0), normal(301, 44)),
    ("inner persistent", lambda xp, x: softmax(xp, x, 1), normal(11, 300)),
    ("outer persistent", lambda xp, x: softmax(xp, x, 0), normal(45, 70)),
    ("inner-outer persistent", norm_gradient, *normal(2, 70, 100)),
    ("inner-outer reduction", lambda xp, x: (x.sum(0), x.sum(1)), normal(70, 100)),
    ("matmul", lambda xp, a, b: xp.maximum(a @ b, 0), normal(37, 50), normal(50, 70)),
    ("scan", lambda xp, x: x.cumsum(1), normal(3, 1100)),
    ("scan", lambda xp, x: x.cumsum(0), normal(50, 37)),
    ("update", add_at, normal(20, 13), PLACES, normal(300, 13)),
    ("tile sort", lambda xp, x: xp.sort(x, 0), normal(21, 9)),
    ("merge sort", lambda xp, x: xp.argsort(x, stable=True), normal(1100)),
    ("selection", best, normal(1, 1100)),
    ("argument copy", combine, *normal(60, 7)),
]


def run_every_case():
    # Oclgrind does not claim to round division correctly, and the user must hear of that.
    with pytest.warns(RuntimeWarning, match="in f32 division and square roots"):
        jax.devices()
    barriers = 0
    for scheduler, fn, *args in CASES:
        report = plait.explain(lambda *xs, fn=fn: fn(jnp, *xs), *args)
        assert scheduler in re.findall(r"launch kernel \d+: ([^,]+),", report.text), report
        assert report.reference_ops == 0
        assert "barrier: " in report.text or not report.barriers
        barriers += report.barriers
        check(lambda *xs, fn=fn: fn(jnp, *xs), lambda *xs, fn=fn: fn(np, *xs), *args)
    return barriers


def test_every_scheduler_is_right_and_free_of_races(tmp_path):
    log = tmp_path / "log"
    barriers = in_fresh_process(run_every_case, [*OCLGRIND, "--log", log], **SETTINGS)
    assert barriers >= 10
    assert log.read_text() == ""


def test_the_same_watch_sees_a_kernel_with_no_barriers(tmp_path):
    (tmp_path / "sums.mlir").write_text(ROW_SUMS)
    np.save(tmp_path / "x.npy", normal(9, 500))
    done = subprocess.run(
        [*OCLGRIND, "--build-options", "-Dbarrier(x)=", PROGRAM, "run", "sums.mlir", "x.npy"],
        cwd=tmp_path,
        env=os.environ | SETTINGS | {"PLAIT_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "data race at local memory" in done.stderr
