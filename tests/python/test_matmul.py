"""Contractions: their values in every layout and type, what fuses with them, and their plans."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import plait


def integers(dtype, *shape):
    """Small enough that any order of summing is exact."""
    rng = np.random.default_rng(shape)
    values = rng.integers(-3, 4, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-3, 4, shape)
    return values.astype(dtype)


LAYOUTS = [
    ("mk,kn->mn", {"m": 3, "n": 700, "k": 300}),  # streamed
    ("mk,nk->mn", {"m": 4, "n": 701, "k": 301}),  # lanes along the depth
    ("mk,nk->mn", {"m": 32, "n": 1101, "k": 600}),  # turned
    ("km,kn->mn", {"m": 23, "n": 17, "k": 9001}),  # depth cut among tasks
    ("km,kn->mn", {"m": 200, "n": 1100, "k": 530}),  # packed whole
    ("k,kn->n", {"n": 1001, "k": 515}),
    ("bqhd,bkhd->bhqk", {"b": 2, "q": 33, "k": 40, "h": 3, "d": 24}),
    ("aibj,jcia->abc", {"a": 2, "b": 19, "c": 21, "i": 6, "j": 7}),
]


@pytest.mark.parametrize(("formula", "sizes"), LAYOUTS)
def test_any_layout_is_read_where_it_lies(formula, sizes):
    a, b = (
        integers(np.float32, *(sizes[letter] for letter in side))
        for side in formula.split("->")[0].split(",")
    )
    product = jax.jit(lambda a, b: jnp.einsum(formula, a, b))
    np.testing.assert_array_equal(product(a, b), np.einsum(formula, a, b, optimize=True))
    assert "pointwise" not in plait.explain(product, a, b).text
    assert "launch kernel 0: transpose" not in plait.explain(product, a, b).text


@pytest.mark.parametrize("formula", ["mk,kn->mn", "km,nk->mn"])
@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        (np.complex64, np.complex64),
        (jnp.bfloat16, np.float32),
        (np.float16, np.float32),
        (np.int8, np.int32),
        (np.int8, np.int8),
    ],
)
def test_types(formula, dtype, result):
    sizes = {"m": 37, "n": 50, "k": 75}
    a, b = (
        integers(dtype, *(sizes[letter] for letter in side))
        for side in formula.split("->")[0].split(",")
    )
    if dtype is np.int8:
        a, b = a * np.int8(42) - np.int8(2), b * np.int8(42) - np.int8(2)
    product = jax.jit(lambda a, b: jnp.einsum(formula, a, b, preferred_element_type=result))
    expected = np.einsum(formula, a.astype(result), b.astype(result))
    np.testing.assert_array_equal(product(a, b), expected)
    report = plait.explain(product, a, b)
    assert (report.matmul_sites, report.reference_ops) == (1, 0)


def test_producers_and_consumers_join_the_product():
    def layer(m, x, quantized, scale, bias, residual):
        return m.maximum(m.tanh(x) @ (quantized * scale) + bias, 0) + residual

    x, quantized = integers(np.float32, 24, 96), integers(np.int8, 96, 40)
    args = x, quantized, *integers(np.float32, 2, 40), integers(np.float32, 24, 40)
    fused = jax.jit(lambda *args: layer(jnp, *args))
    expected = layer(np, *(arg.astype(np.float64) for arg in args))
    np.testing.assert_allclose(fused(*args), expected, atol=1e-4)
    report = plait.explain(fused, *args)
    assert (report.kernels, report.temporary_bytes) == (1, 0)


def test_a_deep_sum_stays_accurate():
    tenths = np.full((8, 1 << 19), 0.1, np.float32)
    np.testing.assert_allclose(jax.jit(lambda x: x @ x.T)(tenths), 0.01 * (1 << 19), rtol=2e-5)


def gpt2(layers, tokens=24, width=64, heads=4):
    def norm(x):
        centred = x - x.mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)

    def forward(embedding, blocks, ids):
        x = embedding[ids]
        for (qkv, qkv_bias), (out, out_bias), (up, up_bias), (down, down_bias) in blocks:
            q, k, v = (norm(x) @ qkv + qkv_bias).reshape(tokens, 3, heads, -1).transpose(1, 0, 2, 3)
            attended = jax.nn.dot_product_attention(q, k, v, is_causal=True)
            x += attended.reshape(tokens, width) @ out + out_bias
            x += jax.nn.gelu(norm(x) @ up + up_bias) @ down + down_bias
        return norm(x) @ embedding.T

    def array(*shape):
        return jax.ShapeDtypeStruct(shape, np.float32)

    block = [
        (array(i * width, o * width), array(o * width)) for i, o in [(1, 3), (1, 1), (1, 4), (4, 1)]
    ]
    ids = jax.ShapeDtypeStruct((tokens,), np.int32)
    return plait.explain(forward, array(211, width), [block] * layers, ids)


def test_layers_and_programs_share_plans():
    one, twelve, second = gpt2(1), gpt2(12), gpt2(3)
    assert one.matmul_plans_built == one.matmul_plans >= 5
    assert twelve.matmul_sites >= 49
    assert twelve.matmul_plans <= one.matmul_plans
    assert second.matmul_plans_built == 0
