"""The libraries' attention layers each become one kernel."""

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import plait

HEADS, WIDTH, LENGTH = 4, 64, 90


def linen_layer():
    layer = nn.MultiHeadDotProductAttention(HEADS, dropout_rate=0.2, deterministic=False)
    shapes = jax.eval_shape(layer.init, jax.random.key(0), np.zeros((2, LENGTH, WIDTH), "f"))

    def apply(parameters, x):
        mask = nn.combine_masks(
            nn.make_causal_mask(x[..., 0]), nn.make_attention_mask(x[..., 0] > -1, x[..., 1] > -1)
        )
        return layer.apply(parameters, x, mask=mask, rngs={"dropout": jax.random.key(1)})

    return apply, shapes


def nnx_layer():
    graph, shapes = nnx.split(
        nnx.eval_shape(lambda: nnx.MultiHeadAttention(HEADS, WIDTH, decode=False, rngs=nnx.Rngs(0)))
    )

    def apply(parameters, x):
        return nnx.merge(graph, parameters)(x, mask=nnx.make_causal_mask(x[..., 0]))

    return apply, shapes


def equinox_layer():
    layer = eqx.filter_eval_shape(eqx.nn.MultiheadAttention, HEADS, WIDTH, key=jax.random.key(0))
    shapes, rest = eqx.partition(layer, lambda leaf: isinstance(leaf, jax.ShapeDtypeStruct))

    def apply(parameters, x):
        mask = jnp.tril(jnp.ones((LENGTH, LENGTH), bool))
        return jax.vmap(lambda x: eqx.combine(parameters, rest)(x, x, x, mask))(x)

    return apply, shapes


@pytest.mark.parametrize("make", [linen_layer, nnx_layer, equinox_layer])
def test_layer(agree, make):
    apply, shapes = make()
    random = np.random.default_rng(0)
    parameters = jax.tree.map(lambda leaf: 0.2 * random.standard_normal(leaf.shape, "f"), shapes)
    x = random.standard_normal((2, LENGTH, WIDTH), "f")
    assert plait.explain(apply, parameters, x).text.count(": attention,") == 1
    agree(lambda: jax.jit(apply)(parameters, x))
