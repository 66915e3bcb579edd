"""Pointwise kernels on narrow integers and bools, whose lanes have 8 or 16 bits."""

import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import in_fresh_process, on_plait

TYPES = [np.uint8, np.int8, np.uint16, np.int16]


def draw(dtype, *shape):
    info, rng = np.iinfo(dtype), np.random.default_rng(shape)
    edges = np.array([info.min, info.max, 0, 1, -1]).astype(dtype)
    anything = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    return np.where(rng.random(shape) < 0.3, rng.choice(edges, shape), anything)


def arithmetic(xp, a, b):
    other = np.dtype({"i": "u", "u": "i"}[a.dtype.kind] + str(a.dtype.itemsize))
    return (
        a + b * a - abs(b),
        xp.maximum(a, b) ^ ~xp.minimum(a, 7),
        xp.where(a < b, a // 7, b % 10),
        (a >> 3) | (b << 5),
        xp.sign(a) * xp.clip(b, 3, 100),
        (a > b) & (a != 0) | (b == 1),
        (a >= b).astype(a.dtype) - a.astype(bool),
        a.astype(other) // 4,
        a.astype(np.uint8) + b.astype(np.int8).astype(np.uint8),
    )


def movement(xp, a):
    return (
        xp.roll(a, 5, 1) + xp.roll(a, (-1, -33), (0, 1)),
        xp.pad(a[:, 3:-6], ((0, 0), (7, 2)), constant_values=9),
        a[:, ::-1] ^ a[:1],
        xp.concatenate([a[:, 1::2], a[:, ::2]], 1) - a[:, :1],
    )


def widened_mean(xp, a, b):
    return ((a.astype(np.int16) + b.astype(np.int16) * 3) >> 2).astype(a.dtype), a > b


def assert_matches(fn, *args):
    for got, want in zip(on_plait(lambda *x: fn(jnp, *x), *args), fn(np, *args), strict=True):
        assert got.dtype == want.dtype
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_wraps_as_in_numpy(dtype):
    assert_matches(arithmetic, *draw(dtype, 2, 1003))


@pytest.mark.parametrize(("dtype", "width"), [(np.uint8, 64), (np.int8, 131), (np.int16, 77)])
def test_shifted_and_strided_rows(dtype, width):
    assert_matches(movement, draw(dtype, 5, width))


@pytest.mark.parametrize("width", [7, 70])
def test_pixels_keep_their_channels(width):
    assert_matches(lambda _, a: [a[:, ::-1] + a[..., ::-1] * a[0, 0]], draw(np.uint8, 5, width, 3))


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_bytes_beside_halves(dtype):
    assert_matches(widened_mean, *draw(dtype, 2, 333))


def test_the_one_quotient_that_overflows_wraps():
    a = np.full(100, -128, np.int8)
    assert (on_plait(lambda a: lax.div(a, np.int8(-1)), a) == -128).all()


def all_on_narrow_vectors():
    assert_matches(lambda xp, a: movement(xp, a)[:2], draw(np.uint8, 3, 70))
    assert_matches(widened_mean, *draw(np.int8, 2, 45))


def test_the_portable_forms_agree():
    in_fresh_process(all_on_narrow_vectors, PLAIT_ISA="generic")


def test_bytes_get_more_lanes_than_floats(tmp_path):
    def schedule_of(dtype):
        x = jax.ShapeDtypeStruct((4096,), dtype)
        program = tmp_path / "program.mlir"
        program.write_text(jax.jit(lambda a: a * a + 1).lower(x).as_text())
        command = [Path(sys.executable).with_name("plait"), "explain", program, "--schedules"]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    bytes_, floats = (
        int(re.search(r"vector (\d+)", schedule_of(t))[1]) for t in (np.uint8, np.float32)
    )
    assert bytes_ == min(4 * floats, 32)
