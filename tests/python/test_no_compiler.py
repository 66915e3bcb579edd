"""JAX on a machine with no usable C compiler."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
from support import check, in_fresh_process, normal

import plait


def layer(x, w):
    return jax.lax.scan(lambda h, row: (jnp.tanh(h @ w + row), None), x[0], x)[0]


def layer_in_numpy(x, w):
    h = x[0]
    for row in x:
        h = np.tanh(h @ w + row)
    return h


def interactive_session():
    for n in 3, 12:
        x = jnp.asarray(np.linspace(0, 1, 7 * n, dtype=np.float32).reshape(7, n))
        y = jnp.where(x > 0.5, jnp.exp(x), x * 2) - x.mean(0)
        np.asarray(jnp.concatenate([y @ y.T, jnp.sort(y, 1)], 1).argmax(1))
    jax.jit(lambda v: v * 0.5 + 1)(jnp.ones(10))


def work_without_kernels():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        interactive_session()
        assert not caught, "tiny programs must not need the compiler"
        report = plait.explain(layer, normal(5, 16), normal(16, 16))
        check(layer, layer_in_numpy, normal(5, 16), normal(16, 16) / 4)
        check(lambda x: x.cumsum(1), lambda x: x.cumsum(1), normal(30, 200))
    assert (report.kernels, report.reference_ops > 0) == (0, True)
    return [(w.category, str(w.message)) for w in caught]


def test_answers_are_right_and_there_is_one_warning(tmp_path):
    ((category, message),) = in_fresh_process(
        work_without_kernels, PLAIT_ENGINE=None, PLAIT_CC="false", PLAIT_CACHE_DIR=str(tmp_path)
    )
    assert category is RuntimeWarning
    assert "install gcc or clang" in message
