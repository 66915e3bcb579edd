"""The comparators that JAX emits get the fast methods, and the results are NumPy's."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import normal, on_plait

import plait


def awkward(*shape):
    """With many ties, zeros of both signs among them, and NaNs of both signs."""
    x = np.round(normal(*shape), 1)
    x.flat[::17] = np.nan
    x.flat[::23] = -np.nan
    return x


def assert_result(fn, args, want, method):
    np.testing.assert_array_equal(on_plait(fn, *args), want)
    report = plait.explain(fn, *args)
    assert report.reference_ops == 0 and method in str(report), report
    return report


@pytest.mark.parametrize(
    ("shape", "axis", "method"),
    [((50, 30), 1, "rank sort"), ((700, 3), 0, "radix sort"), ((4, 131_072), 1, "radix sort")],
)
def test_argsort_is_one_kernel(shape, axis, method):
    x = awkward(*shape)
    want = np.argsort(x, axis, kind="stable")
    assert assert_result(lambda x: jnp.argsort(x, axis), (x,), want, method).kernels == 1


def test_descending_argsort():
    x = np.round(normal(5, 2000), 1)
    want = np.argsort(-x, kind="stable")
    assert_result(lambda x: jnp.argsort(x, descending=True), (x,), want, "radix sort")


def test_lexsort_of_several_long_rows():
    keys = (awkward(5, 131_073), (3 * normal(5, 131_073)).astype(np.int8))
    assert_result(lambda *keys: jnp.lexsort(keys), keys, np.lexsort(keys), "radix sort")


def test_top_k_of_several_long_rows():
    x = np.round(normal(3, 100_003), 1)
    want = np.argsort(-x, kind="stable")[:, :200]
    assert_result(lambda x: lax.top_k(x, 200)[1], (x,), want, "selection")


@pytest.mark.parametrize("length", [40, 700, 40_000])
def test_sort_and_top_k_in_a_loop(length):
    """The short ones become part of a kernel that runs the whole loop."""

    def step(_, x):
        x = x * x[::-1] - x
        return jnp.sort(x) + lax.top_k(x, 3)[0][2]

    def program(x):
        return lax.fori_loop(0, 3, step, x)

    x = want = np.arange(length, dtype=np.int32) - 20
    for _ in range(3):
        want = np.sort(want * want[::-1] - want)
        want = want + want[-3]
    np.testing.assert_array_equal(on_plait(program, x), want)
    assert plait.explain(program, x).reference_ops == 0
