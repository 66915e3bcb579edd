"""The kernels that stand in for LAPACK on small matrices, against SciPy's LAPACK in f64."""

import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from support import check, normal, on_plait

import plait


def runs_in_kernels(fn, *args):
    return (
        re.search("small (LU|Cholesky|triangular solve)", str(plait.explain(fn, *args))) is not None
    )


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (6, 3), (8, 8), (9, 9)])
def test_lu(shape):
    batch = normal(300, *shape)
    batch[0] = 0
    batch[1, :, 0] = 0
    batch[2, :, 0] = [(-1) ** row for row in range(shape[0])]

    def oracle(matrices):
        factors, pivots, _ = zip(*map(scipy.linalg.lapack.dgetrf, matrices), strict=True)
        return np.stack(factors), np.stack(pivots)

    def lu(a):
        return lax.linalg.lu(a)[:2]

    check(lu, oracle, batch, tolerance=1e-3)
    assert runs_in_kernels(lu, batch) == (max(shape) <= 8)


@pytest.mark.parametrize("size", [1, 3, 8])
def test_cholesky_gives_nan_unless_positive(size):
    with jax.enable_x64():
        roots = normal(4, size, size).astype(np.float64)
        batch = roots @ roots.mT + np.eye(size)
        batch[1, -1, -1] = -1
        batch[2, 0, 0] = np.nan
        factors = on_plait(jnp.linalg.cholesky, batch)
        assert runs_in_kernels(jnp.linalg.cholesky, batch)
    np.testing.assert_allclose(factors[::3], np.linalg.cholesky(batch[::3]), rtol=1e-13)
    assert np.isnan(factors[1:3, *np.tril_indices(size)]).all()


def test_every_form_of_triangular_solve():
    forms = list(itertools.product([False, True], repeat=4))
    a, b = normal(2, 4, 4) + 3 * np.eye(4, dtype=np.float32), normal(2, 4, 3)

    def solve(a, b):
        return [
            lax.linalg.triangular_solve(
                a,
                b if left else b.mT,
                left_side=left,
                lower=lower,
                transpose_a=turned,
                unit_diagonal=unit,
            )
            for left, lower, turned, unit in forms
        ]

    def oracle(a, b):
        for left, lower, turned, unit in forms:
            matrix = np.tril(a) if lower else np.triu(a)
            matrix = np.where(np.eye(4) * unit, 1, matrix)
            inverse = np.linalg.inv(matrix.mT if turned else matrix)
            yield inverse @ b if left else b.mT @ inverse

    check(solve, lambda a, b: list(oracle(a, b)), a, b)
    assert runs_in_kernels(solve, a, b)


def test_a_loop_of_small_solves_is_one_kernel():
    def inverse_iteration(xp, a, x):
        x = xp.linalg.solve(a, x)
        return x / xp.linalg.norm(x)

    def iterate(a, x):
        return lax.fori_loop(0, 7, lambda _, x: inverse_iteration(jnp, a + x[0], x), x)

    def oracle(a, x):
        for _ in range(7):
            x = inverse_iteration(np, a + x[0], x)
        return x

    a, x = normal(3, 3) + 5 * np.eye(3, dtype=np.float32)[::-1], normal(3)
    check(iterate, oracle, a, x, tolerance=1e-4)
    assert plait.explain(iterate, a, x).kernels == 1
