"""The 29 standard workloads, and their f64 forms."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .registry import Array, Program, integers, normal, with_gradient, workload


def _layer_norm(x: Array, gain: Array, bias: Array) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain + bias


def _attention(q: Array, k: Array, v: Array) -> Any:
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5
    causal = jnp.tril(jnp.ones(scores.shape[-2:], bool))
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(jnp.where(causal, scores, -1e30)), v)


def _token_loss(logits: Array, labels: Array) -> Any:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def _adam(p: Array, g: Array, m: Array, v: Array) -> Any:
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return p - 0.5 * (m / (jnp.sqrt(v) + 1e-8) + 0.01 * p), m, v


def _transformer_weights(layers: int, width: int, vocab: int, length: int) -> dict[str, Any]:
    def dense(n: int, m: int) -> Any:
        return normal(n, m, scale=0.02), normal(m, scale=0.02)

    def norm() -> Any:
        return 1 + normal(width, scale=0.1), normal(width, scale=0.1)

    blocks = [
        {
            "n1": norm(),
            "qkv": dense(width, 3 * width),
            "out": dense(width, width),
            "n2": norm(),
            "up": dense(width, 4 * width),
            "down": dense(4 * width, width),
        }
        for _ in range(layers)
    ]
    return {
        "tokens": normal(vocab, width, scale=0.02),
        "places": normal(length, width, scale=0.02),
        "blocks": blocks,
        "norm": norm(),
    }


def _transformer(weights: Any, ids: Array) -> Any:
    def dense(x: Array, layer: Any) -> Any:
        return x @ layer[0] + layer[1]

    x = weights["tokens"][ids] + weights["places"]
    for block in weights["blocks"]:
        qkv = jnp.split(dense(_layer_norm(x, *block["n1"]), block["qkv"]), 3, -1)
        heads = [part.reshape(*ids.shape, -1, 64) for part in qkv]
        x = x + dense(_attention(*heads).reshape(x.shape), block["out"])
        x = x + dense(jax.nn.gelu(dense(_layer_norm(x, *block["n2"]), block["up"])), block["down"])
    return _layer_norm(x, *weights["norm"]) @ weights["tokens"].T


@workload("fusion", also_f64=True)
def layer_norm() -> Program:
    return _layer_norm, (normal(2048, 768), normal(768), normal(768))


@workload("fusion", also_f64=True)
def layer_norm_grad() -> Program:
    return with_gradient(_layer_norm), (
        normal(2048, 768),
        normal(2048, 768),
        normal(768),
        normal(768),
    )


@workload("fusion")
def residual_rms_norm() -> Program:
    def fn(x: Array, residual: Array, gain: Array) -> Any:
        h = x + residual
        return h, h * lax.rsqrt((h * h).mean(-1, keepdims=True) + 1e-6) * gain

    return fn, (normal(512, 4096), normal(512, 4096), normal(4096))


@workload("fusion", also_f64=True)
def softmax() -> Program:
    return jax.nn.softmax, (normal(12, 384, 384),)


@workload("fusion", also_f64=True)
def cross_entropy_grad() -> Program:
    return jax.value_and_grad(_token_loss), (normal(128, 50257), integers(50257, 128))


@workload("fusion", also_f64=True)
def bias_gelu_grad() -> Program:
    return with_gradient(lambda x, b: jax.nn.gelu(x + b)), (
        normal(512, 3072),
        normal(512, 3072),
        normal(3072),
    )


@workload("fusion", also_f64=True)
def batch_norm_grad() -> Program:
    def fn(x: Array, gain: Array, bias: Array) -> Any:
        return jax.nn.silu(
            (x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5) * gain + bias
        )

    return with_gradient(fn), (
        normal(32, 28, 28, 64),
        normal(32, 28, 28, 64),
        normal(64),
        normal(64),
    )


@workload("fusion")
def rope() -> Program:
    def fn(x: Array, cos: Array, sin: Array) -> Any:
        low, high = jnp.split(x, 2, -1)
        return x * cos + jnp.concatenate([-high, low], -1) * sin

    return fn, (normal(32, 512, 128), normal(512, 128), normal(512, 128))


@workload("fusion", also_f64=True)
def adamw() -> Program:
    n = 2_000_003
    return _adam, (normal(n), normal(n), normal(n), 0.1 + np.abs(normal(n)))


@workload("fusion", also_f64=True)
def transpose_add() -> Program:
    return lambda a, b: a.T + b, (normal(1500, 1024), normal(1024, 1500))


@workload("fusion", also_f64=True)
def pairwise_forces() -> Program:
    def fn(position: Array, mass: Array) -> Any:
        d = position[:, None] - position[None]
        return (d * (mass * lax.rsqrt((d * d).sum(-1) + 0.01) ** 3)[..., None]).sum(1)

    return fn, (normal(1500, 3), np.abs(normal(1500)))


@workload("loop", also_f64=True)
def scalar_recurrence() -> Program:
    return lambda xs: lax.scan(
        lambda c, x: (0.9 * c + 0.1 * x,) * 2, jnp.zeros((), xs.dtype), xs
    ), (normal(200_000),)


def _oscillator(rate: Array, state: Array) -> Any:
    def slope(y: Array) -> Any:
        return jnp.stack([y[1], -rate[0] * jnp.sin(y[0]) - rate[1] * y[1]])

    def step(y: Array, _: Any) -> Any:
        h = 1e-3
        a = slope(y)
        b = slope(y + h / 2 * a)
        c = slope(y + h / 2 * b)
        y = y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c))
        return y, y[0]

    return (lax.scan(step, state, length=5000)[1] ** 2).mean()


@workload("loop", also_f64=True)
def runge_kutta_grad() -> Program:
    return jax.value_and_grad(_oscillator), (
        np.array([2.0, 0.3], np.float32),
        np.array([1.0, 0.0], np.float32),
    )


@workload("loop", also_f64=True)
def gru() -> Program:
    def fn(w: Array, u: Array, xs: Array) -> Any:
        def step(h: Array, x: Array) -> Any:
            (xr, xz, xn), (hr, hz, hn) = jnp.split(x @ w, 3, -1), jnp.split(h @ u, 3, -1)
            z = jax.nn.sigmoid(xz + hz)
            h = (1 - z) * jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn) + z * h
            return h, h

        return lax.scan(step, jnp.zeros((4, 48), xs.dtype), xs)[1]

    return fn, (normal(16, 144, scale=0.2), normal(48, 144, scale=0.1), normal(1000, 4, 16))


@workload("loop", also_f64=True)
def heat_stencil() -> Program:
    def step(_: Any, u: Array) -> Any:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].add(0.2 * (around - 4 * u[1:-1, 1:-1]))

    return lambda u: lax.fori_loop(0, 100, step, u), (normal(400, 400),)


@workload("loop")
def viterbi() -> Program:
    def fn(transition: Array, emissions: Array) -> Any:
        def step(best: Array, emission: Array) -> Any:
            scores = best[:, None] + transition
            return scores.max(0) + emission, scores.argmax(0)

        return lax.scan(step, emissions[0], emissions)

    return fn, (np.round(normal(24, 24) * 64), np.round(normal(5000, 24) * 64))


@workload("index", also_f64=True)
def message_passing() -> Program:
    def fn(nodes: Array, weight: Array, source: Array, target: Array) -> Any:
        return jax.ops.segment_sum(nodes[source] * weight[:, None], target, len(nodes))

    return fn, (
        normal(10_000, 64),
        normal(100_000),
        integers(10_000, 100_000),
        integers(10_000, 100_000),
    )


@workload("index", also_f64=True)
def cumsum() -> Program:
    return lambda x: jnp.cumsum(x, -1), (normal(256, 8000),)


@workload("index", also_f64=True)
def argsort() -> Program:
    return jnp.argsort, (normal(200_000),)


@workload("index")
def top_k() -> Program:
    return lambda x: lax.top_k(x, 40), (normal(32, 50257),)


@workload("index", also_f64=True)
def random_normal() -> Program:
    return lambda seed: jax.random.normal(jax.random.key(seed), (1000, 1000)), (np.int32(7),)


@workload("matmul", also_f64=True)
def square() -> Program:
    return jnp.matmul, (normal(1024, 1024), normal(1024, 1024))


@workload("matmul", also_f64=True)
def vector() -> Program:
    return jnp.matmul, (normal(1, 2048), normal(2048, 8192))


@workload("matmul", also_f64=True)
def many_small() -> Program:
    return jnp.matmul, (normal(20_000, 6, 6), normal(20_000, 6, 6))


@workload("matmul")
def attention() -> Program:
    return _attention, tuple(normal(1, 1024, 12, 64) for _ in range(3))


@workload("matmul")
def convolution_grad() -> Program:
    def fn(x: Array, w: Array) -> Any:
        return jax.nn.relu(
            lax.conv_general_dilated(
                x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
        )

    # Coarse values make the sums exact in any order, so no ReLU flips with rounding.
    x, w = (
        np.round(normal(16, 28, 28, 64) * 16) / 16,
        np.round(normal(3, 3, 64, 64, scale=0.05) * 256) / 256,
    )
    return with_gradient(fn), (normal(16, 28, 28, 64), x, w)


@workload("model")
def gpt2_small_forward() -> Program:
    return _transformer, (_transformer_weights(12, 768, 50257, 64), integers(50257, 1, 64))


@workload("model")
def transformer_train_step() -> Program:
    def fn(weights: Any, ids: Array, labels: Array) -> Any:
        loss, grads = jax.value_and_grad(lambda w: _token_loss(_transformer(w, ids), labels))(
            weights
        )
        return loss, grads

    return fn, (
        _transformer_weights(4, 256, 4096, 256),
        integers(4096, 4, 256),
        integers(4096, 4, 256),
    )


@workload("model", also_f64=True)
def mlp_train_step() -> Program:
    def loss(weights: Any, x: Array, labels: Array) -> Any:
        for w, b in weights[:-1]:
            x = jnp.tanh(x @ w + b)
        return _token_loss(x @ weights[-1][0] + weights[-1][1], labels)

    def fn(weights: Any, x: Array, labels: Array) -> Any:
        return jax.tree.map(lambda p, g: p - 0.1 * g, weights, jax.grad(loss)(weights, x, labels))

    sizes = [784, 128, 128, 10]
    weights = [
        (normal(n, m, scale=n**-0.5), normal(m, scale=0.1)) for n, m in itertools.pairwise(sizes)
    ]
    return fn, (weights, normal(64, 784), integers(10, 64))
