"""Short programs from images, signals, graphs and physics, each with a cost of its own kind."""

import jax
import jax.numpy as jnp
import jax.scipy.signal
import numpy as np
from jax import lax

from .registry import Array, Program, integers, normal, workload


def pixels(*shape: int) -> np.ndarray:
    return integers(256, *shape).astype(np.uint8)


def waves(*shape: int) -> np.ndarray:
    return (normal(*shape) + 1j * normal(*shape)).astype(np.complex64)


@workload("everyday")
def blend_bytes() -> Program:
    shape = 1080, 1920, 3
    return lambda a, b: jnp.maximum(a // 2 + b // 2, a ^ b), (pixels(*shape), pixels(*shape))


@workload("everyday")
def mirror_images() -> Program:
    return lambda images: images[:, :, ::-1], (pixels(32, 128, 128, 3),)


@workload("everyday")
def filter_signal() -> Program:
    return lambda x, taps: jnp.convolve(x, taps, "same"), (normal(200_000), normal(65))


@workload("everyday")
def filter_image() -> Program:
    return lambda x, k: jax.scipy.signal.convolve2d(x, k, "same"), (normal(512, 512), normal(7, 7))


@workload("everyday")
def fourier_round_trip() -> Program:
    return lambda x: jnp.fft.irfft2(jnp.fft.rfft2(x) * 2), (normal(512, 512),)


@workload("everyday")
def complex_quotient() -> Program:
    return lambda a, b: jnp.real(a / b) + jnp.abs(a), (waves(512, 1024), waves(512, 1024))


@workload("everyday")
def deposit_particles() -> Program:
    return lambda at: jnp.zeros((64, 64, 64)).at[tuple(at.T)].add(1), (integers(64, 500_000, 3),)


@workload("everyday")
def segment_softmax() -> Program:
    def fn(x: Array, segments: Array) -> Array:
        weights = jnp.exp(x - jax.ops.segment_max(x, segments, 5000)[segments])
        return weights / jax.ops.segment_sum(weights, segments, 5000)[segments]

    return fn, (normal(100_000, 4), integers(5000, 100_000))


@workload("everyday")
def lorenz_ensemble() -> Program:
    def slope(state: Array) -> Array:
        x, y, z = state.T
        return jnp.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], -1)

    def step(_: int, state: Array) -> Array:
        return state + 0.001 * slope(state + 0.0005 * slope(state))

    return lambda states: lax.fori_loop(0, 50, step, states), (normal(10_000, 3),)


@workload("everyday")
def dense_hessian() -> Program:
    def rosenbrock(x: Array) -> Array:
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    return jax.hessian(rosenbrock), (normal(600),)
