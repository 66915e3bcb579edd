"""Complex functions in kernels, against NumPy in extended precision."""

import itertools
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import on_plait
from test_cli import plait as command

import plait


def in_kernels(fn, *args):
    with jax.enable_x64():
        assert plait.explain(fn, *args).reference_ops == 0
        return on_plait(fn, *args)


def from_text(fn, z):
    """JAX expands these functions when it serializes a program, but not when it prints one."""
    with jax.enable_x64():
        Path("fn.mlir").write_text(jax.jit(fn).lower(z).as_text())
    np.save("z.npy", z)
    assert json.loads(command("explain", "fn.mlir", "--json"))["reference_ops"] == 0
    command("run", "fn.mlir", "z.npy", "-o", "out.npy")
    return np.load("out.npy")


def scattered(dtype, seed=0):
    return np.random.default_rng(seed).normal(0, 3, (500, 2)).view(complex)[:, 0].astype(dtype)


def hard_cases(dtype):
    limits = np.finfo(dtype)
    steep = np.log(limits.max) + 0.25
    sizes = [0, limits.smallest_subnormal, limits.tiny, 1e-9, 1, steep, limits.max, np.inf, np.nan]
    parts = sizes + [-size for size in sizes]
    edges = [complex(*pair) for pair in itertools.product(parts, parts)]
    circle = np.exp(1j * np.linspace(0, 6, 50)) * (1 + 1e-6)
    return np.concatenate([edges, circle, scattered(dtype)]).astype(dtype)


def assert_ulps(got, want, most):
    for part in (np.real, np.imag):
        rounded = part(want).astype(part(got).dtype)
        is_finite = np.isfinite(rounded)
        np.testing.assert_array_equal(part(got)[~is_finite], rounded[~is_finite])
        np.testing.assert_array_max_ulp(part(got)[is_finite], rounded[is_finite], most)


@pytest.mark.parametrize("dtype, ulps", [(np.complex64, 1), (np.complex128, 3)])
@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "abs"])
def test_functions(name, dtype, ulps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    z = hard_cases(dtype)
    if name == "exp":
        z = z[~np.isinf(z.imag)]
    with np.errstate(all="ignore"):
        want = getattr(np, name)(z.astype(np.clongdouble))
        assert_ulps(from_text(getattr(jax.lax, name), z), want, ulps)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_quotients_of_hard_cases(dtype):
    z = hard_cases(dtype)[:400]
    x, y = np.repeat(z, len(z)), np.tile(z, len(z))
    got = in_kernels(jax.lax.div, x, y)
    with np.errstate(all="ignore"):
        # NumPy does not recover C's zeros and infinities.
        is_plain = np.isfinite(x) & np.isfinite(y) & (y != 0)
        want = (x.astype(np.clongdouble) / y).astype(dtype)
        is_plain &= np.isfinite(want)
        limits = np.finfo(dtype)
        error = abs(got.astype(np.clongdouble) - want)
        allowed = 4 * limits.eps * abs(want.astype(np.clongdouble)) + 2 * limits.smallest_subnormal
    assert (error <= allowed)[is_plain].all()
    assert (got[np.isfinite(x) & np.isinf(y)] == 0).all()
    assert np.isinf(got[np.isinf(x) & np.isfinite(y)]).all()


def test_power():
    base, exponent = scattered(np.complex64), scattered(np.complex64, 1)
    base[:3], exponent[:3] = [0, 0, 1], [0, 2, np.nan]
    with np.errstate(all="ignore"):
        want = base.astype(np.clongdouble) ** exponent
    want[:3] = [1, 0, 1]
    assert_ulps(in_kernels(jax.lax.pow, base, exponent), want, 1)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_sign(dtype):
    z = hard_cases(dtype)
    z = z[np.isfinite(z)]
    assert_ulps(in_kernels(jax.lax.sign, z), np.sign(z.astype(np.clongdouble)), 2)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_product(axis):
    z = np.sign(scattered(np.complex64)).reshape(20, 25)
    got = in_kernels(lambda z: z.prod(axis), z)
    np.testing.assert_allclose(got, z.astype(complex).prod(axis), rtol=1e-7)


def test_scatter_and_cumulative_sum():
    z = np.round(scattered(np.complex64))
    places = np.arange(500) * 7 % 40
    added, assigned = z[:40].copy(), z.copy()
    np.add.at(added, places, z)
    assigned[places[:40]] = 2j * z[:40]

    def program(z, places):
        return z[:40].at[places].add(z), z.at[places[:40]].set(2j * z[:40]), jnp.cumsum(z)

    results = in_kernels(program, z, places)
    for got, want in zip(results, [added, assigned, np.cumsum(z)], strict=True):
        np.testing.assert_array_equal(got, want)


def test_running_product_is_fused():
    # The square of the real part, 1 + 2^-11 + 2^-24, does not fit f32 by itself.
    z = np.full(2, 1 + 2**-12 + 1j, np.complex64)
    assert on_plait(jnp.cumprod, z)[1].real == 2**-11 + 2**-24
