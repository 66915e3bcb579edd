"""What must fuse. Each program takes the array module, so that NumPy can be its oracle."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
from support import check, normal, on_plait

import plait


def layer_norm(m, x, gain, bias):
    centred = x - x.mean(-1, keepdims=True)
    return centred / m.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain + bias


def residual_rms_norm(m, x, residual, gain):
    total = x + residual
    return total, total / m.sqrt((total * total).mean(-1, keepdims=True) + 1e-6) * gain


def softmax(m, x):
    grown = m.exp(x - x.max(-1, keepdims=True))
    return grown / grown.sum(-1, keepdims=True)


def rope(m, x, cos, sin):
    low, high = m.split(x, 2, -1)
    return x * cos + m.concatenate([-high, low], -1) * sin


def adamw(m, weight, gradient, mean, mean_square):
    mean = 0.9 * mean + 0.1 * gradient
    mean_square = 0.999 * mean_square + 0.001 * gradient * gradient
    return weight - 0.5 * (mean / (m.sqrt(mean_square) + 1e-8) + 0.01 * weight), mean, mean_square


def pairwise_forces(m, position, mass):
    apart = position[:, None] - position[None]
    return (apart * (mass / m.sqrt((apart * apart).sum(-1) + 0.01) ** 3)[..., None]).sum(1)


ONE_KERNEL = {
    layer_norm: (normal(67, 200), *normal(2, 200)),
    residual_rms_norm: (*normal(2, 33, 515), normal(515)),
    softmax: (normal(3, 37, 101),),
    rope: (normal(4, 29, 64), *normal(2, 29, 64)),
    adamw: (*normal(3, 10_007), 0.1 + np.abs(normal(10_007))),
}


def check_and_explain(program, *args):
    on_jax = functools.partial(program, jnp)
    check(on_jax, functools.partial(program, np), *args)
    return plait.explain(on_jax, *args)


@pytest.mark.parametrize("program", ONE_KERNEL)
def test_one_kernel(program):
    report = check_and_explain(program, *ONE_KERNEL[program])
    assert (report.kernels, report.reference_ops) == (1, 0), report


def test_all_pairs_forces_store_no_square_array():
    bodies = 301
    report = check_and_explain(pairwise_forces, normal(bodies, 3), np.abs(normal(bodies)))
    assert report.reference_ops == 0, report
    assert report.peak_bytes < bodies * bodies, report


def test_short_products_are_written_out():
    rotations, points = normal(50, 3, 3), normal(50, 3)

    def twice(rotations, points):
        return jnp.einsum("nij,nj->ni", rotations, points) * 2

    assert plait.explain(twice, rotations, points).kernels == 1
    terms = rotations * points[:, None]
    want = (terms[..., 0] + terms[..., 1] + terms[..., 2]) * 2
    np.testing.assert_array_equal(on_plait(twice, rotations, points), want)


def test_scalars_round_as_written():
    x = np.float32(1 + 2**-12)
    assert on_plait(lambda x: x * x - 1, x) == x * x - 1
