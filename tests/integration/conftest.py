"""Runs programs written with JAX's libraries on Plait, as a user would, and on XLA:CPU."""

import os

import numpy as np
import pytest

os.environ.update(JAX_PLATFORMS="plait,cpu", PLAIT_DEVICES="cpu")


@pytest.fixture
def agree():
    """Runs `program()` on each back end, compares the results, and returns Plait's."""
    import jax

    def run_on(platform, program):
        with jax.default_device(jax.devices(platform)[0]):
            results = program()
            assert {leaf.device.platform for leaf in jax.tree.leaves(results)} == {platform}
            return jax.tree.map(np.asarray, results)

    def compare(program, tolerance=1e-4):
        ours, theirs = run_on("plait", program), run_on("cpu", program)
        pairs = zip(jax.tree.leaves_with_path(ours), jax.tree.leaves(theirs), strict=True)
        for (path, got), want in pairs:
            assert np.isfinite(want).all(), path
            allowed = tolerance * np.abs(want).max() if want.dtype.kind == "f" else 0
            np.testing.assert_allclose(got, want, 0, allowed, err_msg=str(path), strict=True)
        return ours

    return compare
