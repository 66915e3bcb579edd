"""Linear algebra on LAPACK, against NumPy and SciPy in f64."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
import scipy.linalg
from support import check, in_fresh_process, normal, on_plait

import plait

SQUARE = normal(7, 7) + 4 * np.eye(7, dtype=np.float32)
POSITIVE = SQUARE @ SQUARE.T
TALL = normal(7, 4)
BATCH = normal(2, 3, 5, 5) + 4 * np.eye(5, dtype=np.float32)

CASES = {
    "cholesky": (jnp.linalg.cholesky, np.linalg.cholesky, POSITIVE),
    "solve": (jnp.linalg.solve, np.linalg.solve, SQUARE, TALL),
    "batched inverse": (jnp.linalg.inv, np.linalg.inv, BATCH),
    "slogdet": (jnp.linalg.slogdet, np.linalg.slogdet, BATCH),
    "qr": (jnp.linalg.qr, np.linalg.qr, TALL),
    "pivoted qr": (
        lambda a: jsl.qr(a, pivoting=True),
        lambda a: scipy.linalg.qr(a, pivoting=True),
        TALL,
    ),
    "eigvalsh": (jnp.linalg.eigvalsh, np.linalg.eigvalsh, POSITIVE),
    "pinv": (jnp.linalg.pinv, np.linalg.pinv, TALL),
    "lu": (jsl.lu, scipy.linalg.lu, TALL),
    "hessenberg": (jsl.hessenberg, scipy.linalg.hessenberg, SQUARE),
    "triangular": (
        lambda a, b: jsl.solve_triangular(a, b, trans=1),
        lambda a, b: scipy.linalg.solve_triangular(a, b, trans=1),
        SQUARE,
        TALL,
    ),
    "gradient": (
        jax.grad(lambda a: jnp.linalg.slogdet(a)[1]),
        lambda a: np.linalg.inv(a).T,
        SQUARE,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_f64(name):
    check(*CASES[name], tolerance=1e-4)


def test_eigenvectors_of_a_general_matrix():
    values, vectors = on_plait(jnp.linalg.eig, SQUARE)
    np.testing.assert_allclose(SQUARE @ vectors, vectors * values, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1, atol=1e-5)


def test_schur_form():
    form, basis = on_plait(jsl.schur, SQUARE)
    np.testing.assert_allclose(basis @ form @ basis.T, SQUARE, atol=1e-4)
    assert not np.tril(form, -2).any()


def test_complex_doubles():
    matrix = TALL.astype(np.float64) + 1j * normal(4, 7).T
    with jax.enable_x64():
        left, values, right = on_plait(lambda a: jnp.linalg.svd(a, full_matrices=False), matrix)
    np.testing.assert_allclose(left * values @ right, matrix, atol=1e-13)


def test_a_batch_large_enough_for_threads():
    matrices = normal(64, 48, 48)
    check(jnp.linalg.svdvals, lambda a: np.linalg.svd(a, compute_uv=False), matrices)


def test_a_failed_factorization_gives_nans():
    assert np.isnan(np.diag(on_plait(jnp.linalg.cholesky, -POSITIVE))).all()


def test_lapack_is_not_the_evaluator():
    assert plait.explain(jnp.linalg.cholesky, POSITIVE).reference_ops == 0


def inverse_iteration():
    def step(vector, _):
        return jnp.linalg.solve(SQUARE, vector), None

    return on_plait(lambda vector: jax.lax.scan(step, vector, length=3)[0], TALL)


@pytest.mark.parametrize(
    "environment",
    [{"PLAIT_ENGINE": "reference"}, {"PLAIT_ENGINE": "auto", "JAX_PLATFORMS": "plait"}],
)
def test_in_a_loop(environment):
    want = np.linalg.matrix_power(np.linalg.inv(SQUARE.astype(np.float64)), 3) @ TALL
    np.testing.assert_allclose(in_fresh_process(inverse_iteration, **environment), want, atol=1e-5)
