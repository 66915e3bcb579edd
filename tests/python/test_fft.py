"""Fourier transforms, against NumPy's in extended precision."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import on_plait

# Each radix, a large one, primes beyond it, and lines too long to be taken whole.
LENGTHS = [1, 2, 3, 4, 5, 6, 8, 14, 17, 30, 33, 61, 64, 67, 121, 134, 1000, 4099, 6000, 8192]
KINDS = ["fft", "ifft", "rfft", "irfft"]


def signal(kind, real_type, *shape):
    real, imag = np.random.default_rng(shape).standard_normal((2, *shape)).astype(real_type)
    return real if kind.startswith("rfft") else real + 1j * imag


def assert_accurate(got, kind, x, *arguments):
    want = getattr(np.fft, kind)(x.astype(np.result_type(x, np.longdouble)), *arguments)
    assert got.shape == want.shape
    assert np.linalg.norm(got - want) <= 8 * np.finfo(x.dtype).eps * np.linalg.norm(want)


@pytest.mark.parametrize("real_type", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_length(kind, real_type):
    signals = [signal(kind, real_type, 9, n // 2 + 1 if kind == "irfft" else n) for n in LENGTHS]
    with jax.enable_x64():
        transform = getattr(jnp.fft, kind)
        results = on_plait(lambda xs: list(map(transform, xs, LENGTHS)), signals)
    for got, x, length in zip(results, signals, LENGTHS, strict=True):
        assert_accurate(got, kind, x, length)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(3, 10, 7), (67, 5, 6), (4200, 3)])
def test_several_axes(kind, shape):
    x = signal(kind, np.float32, *shape)
    assert_accurate(on_plait(getattr(jnp.fft, kind + "n"), x), kind + "n", x)


@pytest.mark.parametrize("length", [12, 134, 6000])
def test_a_line_does_not_depend_on_its_neighbours(length):
    x = signal("rfft", np.float32, 11, length)
    x[:10] = np.nan
    last = on_plait(jnp.fft.rfft, x)[-1]
    np.testing.assert_array_equal(last, on_plait(jnp.fft.rfft, x[-1]))
    assert last[0].imag == last[-1].imag == 0


@pytest.mark.parametrize("shape", [(301, 250), (5, 6000), (70, 67)])
def test_lines_shared_among_threads_keep_their_bits(shape):
    x = signal("fft", np.float32, *shape)
    together = on_plait(jnp.fft.fft, x)
    assert_accurate(together, "fft", x)
    np.testing.assert_array_equal(together[-1], on_plait(jnp.fft.fft, x[-1]))
