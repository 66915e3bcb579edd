import os
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np

CHILD = """
import importlib, pickle, sys
function = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
sys.stdout.buffer.write(pickle.dumps(function()))
"""


def in_fresh_process(function, wrapper=(), /, **environment):
    """The result of a module-level function, run with variables changed (None unsets one)."""
    merged = {**os.environ, **environment}
    done = subprocess.run(
        [*wrapper, sys.executable, "-c", CHILD, function.__module__, function.__name__],
        cwd=Path(__file__).parent,
        env={name: value for name, value in merged.items() if value is not None},
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr.decode()
    assert b"plait" not in done.stderr.lower(), "neither Plait nor JAX should have logged about it"
    return pickle.loads(done.stdout)


def normal(*shape):
    """Seeded by the shape; unpack a leading dimension for several arrays of one shape."""
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def on_plait(fn, *args):
    results = jax.jit(fn)(*args)
    for result in jax.tree.leaves(results):
        assert result.device.platform == "plait"
    return jax.tree.map(np.asarray, results)


def check(fn, oracle, *args, tolerance=1e-5):
    """Compare `fn` on Plait with `oracle` on the same arguments widened to f64."""
    widened = [arg.astype(np.float64) if arg.dtype.kind == "f" else arg for arg in args]
    results = jax.tree.leaves(on_plait(fn, *args))
    for got, want in zip(results, jax.tree.leaves(oracle(*widened)), strict=True):
        assert got.shape == np.shape(want)
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want)
        else:
            scale = np.sqrt(np.mean(np.square(want))) if got.size else 0
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)
