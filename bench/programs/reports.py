"""Kinds of program that users have reported as slow to run or to compile elsewhere."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .registry import Array, Program, add, integers, normal, workload


@workload("report", wide=True)
def neuron_grad() -> Program:
    """A cable of spiking compartments, with a few dozen small updates in each of 2,000 steps."""
    parents, probes = np.maximum(np.arange(12) - 1, 0) // 2, np.array([0, 5, 11])

    def gate(state: Array, opening: Array, closing: Array) -> Array:
        rate = opening + closing
        return opening / rate + (state - opening / rate) * jnp.exp(-0.025 * rate)

    def loss(conductances: Array, currents: Array) -> Array:
        def step(state: tuple[Array, ...], current: Array) -> tuple[tuple[Array, ...], Array]:
            v, m, h, n = state
            m = gate(
                m, 0.1 * (v + 40.1) / -jnp.expm1(-(v + 40.1) / 10), 4 * jnp.exp(-(v + 65) / 18)
            )
            h = gate(h, 0.07 * jnp.exp(-(v + 65) / 20), jax.nn.sigmoid((v + 35) / 10))
            n = gate(n, 0.1 * jax.nn.softplus((v + 55) / 10), 0.125 * jnp.exp(-(v + 65) / 80))
            sodium, potassium = conductances[0] * m**3 * h, conductances[1] * n**4
            axial = 0.5 * (v[parents] - v)
            inflow = axial.at[parents].add(-axial).at[0].add(current)
            drive = 50 * sodium - 77 * potassium - 16.3 + inflow
            v = (v + 0.025 * drive) / (1 + 0.025 * (sodium + potassium + 0.3))
            return (v, m, h, n), v[probes]

        start = tuple(jnp.full(12, value, currents.dtype) for value in (-65, 0.05, 0.6, 0.3))
        return jnp.mean(lax.scan(step, start, currents)[1] ** 2)

    conductances = np.array([[120], [36]], np.float32) + normal(2, 12)
    return jax.value_and_grad(loss), (conductances, 10 + normal(2000))


def kalman(size: int) -> Program:
    def fn(transition: Array, observation: Array, readings: Array) -> Any:
        eye = jnp.eye(size, dtype=readings.dtype)

        def step(state: tuple[Array, Array], reading: Array) -> tuple[tuple[Array, Array], Array]:
            mean = transition @ state[0]
            covariance = transition @ state[1] @ transition.T + 0.1 * eye
            innovation = observation @ covariance @ observation.T + eye
            gain = jnp.linalg.solve(innovation, observation @ covariance).T
            mean += gain @ (reading - observation @ mean)
            return (mean, (eye - gain @ observation) @ covariance), mean

        return lax.scan(step, (readings[0], eye), readings)

    return fn, (normal(size, size, scale=0.5 / size**0.5), normal(size, size), normal(2000, size))


for _size in (1, 2, 3, 5, 8):
    add(f"report/kalman_{_size}_f32", functools.partial(kalman, _size))
    add(f"report/kalman_{_size}_f64", functools.partial(kalman, _size), wide=True)


@workload("report")
def scalar_carries_grad() -> Program:
    def loss(rates: Array, forcing: Array) -> Array:
        def step(state: list[Array], push: Array) -> tuple[list[Array], None]:
            before = [push, *state[:-1]]
            return [
                s + 0.01 * (b - rates[i] * s * s * s)
                for i, (s, b) in enumerate(zip(state, before, strict=True))
            ], None

        return jnp.stack(lax.scan(step, [jnp.float32(0.1)] * 60, forcing)[0]).sum()

    return jax.value_and_grad(loss), (1 + normal(60, scale=0.1), normal(600))


@workload("report")
def logistic_map() -> Program:
    return lambda x: lax.fori_loop(0, 10_000_000, lambda _, y: 2.8 * y * (1 - y), x), (
        np.float32(0.1),
    )


@workload("report", tolerance=10)
def all_pairs_grad() -> Program:
    def energy(points: Array) -> Array:
        return lax.rsqrt(((points[:, None] - points) ** 2).sum(-1) + 0.1).sum()

    return jax.value_and_grad(energy), (normal(6000, 3),)


def reduction(operation: Any, axes: tuple[int, ...]) -> Program:
    return functools.partial(operation, axis=axes), (normal(128, 128, 128),)


for _operation, _count in itertools.product((jnp.sum, jnp.max), (1, 2, 3)):
    for _axes in itertools.combinations(range(3), _count):
        _name = f"report/{_operation.__name__}_axes_{''.join(map(str, _axes))}"
        add(_name, functools.partial(reduction, _operation, _axes), tolerance=10)


def running_sum(axis: int) -> Program:
    return functools.partial(jnp.cumsum, axis=axis), (integers(100, 500_000, 16),)


for _axis in (0, 1):
    add(f"report/tall_cumsum_{_axis}", functools.partial(running_sum, _axis))


@workload("report")
def argsort_million() -> Program:
    return jnp.argsort, (normal(1_000_000),)


@workload("report")
def argsort_columns() -> Program:
    return functools.partial(jnp.argsort, axis=0), (normal(1000, 300),)


@workload("report")
def unpack_triangles() -> Program:
    def unpack(packed: Array) -> Array:
        return jnp.zeros((20, 20)).at[np.tril_indices(20)].add(packed)

    return jax.vmap(unpack), (normal(5000, 210),)


@workload("report")
def scatter_few_rows() -> Program:
    return lambda rows, at: jnp.zeros((10, 128)).at[at].add(rows), (
        normal(50_000, 128),
        integers(10, 50_000),
    )


def elementary(function: Callable[[Array], Array], is_positive: bool) -> Program:
    x = normal(1_000_000, scale=3)
    return function, (abs(x) if is_positive else x,)


for _function in (
    jnp.exp,
    jnp.log,
    jnp.log1p,
    jnp.tanh,
    jnp.sin,
    jnp.arctan,
    lax.erf,
    lax.logistic,
):
    _build = functools.partial(elementary, _function, _function in (jnp.log, jnp.log1p))
    add(f"report/{_function.__name__}_f32", _build)
    add(f"report/{_function.__name__}_f64", _build, wide=True)


def many_terms(count: int) -> Program:
    def likelihood(weights: Array, data: Array) -> Array:
        terms = [
            jnp.log1p((weights[i % 20] * data[i] - weights[(7 * i + 3) % 20]) ** 2).sum()
            for i in range(count)
        ]
        return functools.reduce(jnp.add, terms)

    return jax.value_and_grad(likelihood), (normal(20), normal(count, 8))


def deep_stack(layers: int) -> Program:
    def fn(weights: list[tuple[Array, Array]], x: Array) -> Array:
        for w, b in weights:
            x = jax.nn.relu(x @ w + b)
        return x

    return fn, ([(normal(32, 32, scale=0.2), normal(32)) for _ in range(layers)], normal(16, 32))


for _count in (30, 300):
    add(f"report/terms_{_count}_grad", functools.partial(many_terms, _count))
for _count in (20, 200):
    add(f"report/layers_{_count}", functools.partial(deep_stack, _count))
